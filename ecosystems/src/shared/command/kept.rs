//! The words of a command that a recording depends on.

use bstr::BString;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct KeptWords {
    pub words: Vec<BString>,
    /// A flag left some tests out.
    pub filtered: bool,
}

impl KeptWords {
    pub(crate) fn whole(words: &[BString]) -> Self {
        Self { words: words.into(), filtered: false }
    }

    pub(crate) fn then(mut self, more: Self) -> Self {
        self.words.extend(more.words);
        Self { words: self.words, filtered: self.filtered || more.filtered }
    }

    /// For a command whose first `start` words name the runner.
    pub(crate) fn after(
        words: &[BString],
        start: usize,
        rest: impl FnOnce(&[BString]) -> Self,
    ) -> Self {
        Self::whole(&words[..start]).then(rest(&words[start..]))
    }
}
