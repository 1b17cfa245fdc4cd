//! What one function or variable holds, with names in the place of addresses.

use std::collections::BTreeSet;

use rtrace_model::{Digest, short_digest};

/// How one part leads to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    Call,
    Address,
    /// It goes into the middle of that function, past any breakpoint.
    Into,
    /// What that holds may matter to it, though it does not lead there.
    Beside,
}

#[derive(Default)]
pub struct Body {
    text: Vec<u8>,
    /// Each with the number of a symbol.
    pub uses: BTreeSet<(usize, Way)>,
    pub imports: BTreeSet<String>,
    /// Those of them that it does not just call, as another library's variables are.
    pub imported_addresses: BTreeSet<String>,
    /// It calls through a pointer.
    pub calls_unknown: bool,
}

impl Body {
    pub fn add(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.text.extend(bytes.as_ref());
        self
    }

    /// Adds a name, or other bytes whose end could be mistaken.
    pub fn add_field(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.add(bytes.as_ref().len().to_le_bytes()).add(bytes)
    }

    pub fn digest(&self) -> Digest {
        short_digest(blake3::Hasher::new().update(&self.text))
    }

    /// Keeps only the digest of what has been added.
    pub fn shrink(mut self) -> Self {
        self.text = self.digest().into();
        self
    }
}
