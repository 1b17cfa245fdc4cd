//! What must stay the same in a command for a recording to speak for it.
//!
//! Every word does, but for the filter, shard and reporting flags of the runner that receives them.

pub(crate) mod cargo;
mod ctest;
pub(crate) mod flags;
mod go;
mod gtest;
mod java;
mod jest;
mod launchers;
mod node;
mod programs;
mod pytest;
#[cfg(test)]
mod tests;
mod unittest;

use bstr::BString;

pub(crate) use self::ctest::essence as of_ctest;
use self::programs::Place;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Essence {
    pub words: Vec<BString>,
    /// A flag left some tests out.
    pub filtered: bool,
}

impl Essence {
    fn whole(words: &[BString]) -> Self {
        Self { words: words.into(), filtered: false }
    }

    fn then(mut self, more: Self) -> Self {
        self.words.extend(more.words);
        Self { words: self.words, filtered: self.filtered || more.filtered }
    }

    /// For a command whose first `start` words name the runner.
    fn after(words: &[BString], start: usize, rest: impl FnOnce(&[BString]) -> Self) -> Self {
        Self::whole(&words[..start]).then(rest(&words[start..]))
    }
}

/// The command less its runner's filter, shard and reporting flags. It is taken to start in this
/// process's folder, with its `PATH`.
pub fn essence(command: &[BString]) -> Essence {
    let known = Place::of_this_process().and_then(|place| launchers::follow(command, &place));
    known.unwrap_or_else(|| Essence::whole(command))
}
