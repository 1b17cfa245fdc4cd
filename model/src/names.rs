//! A set of names, kept as hashes: a name that is put together at run time may hold any data.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

use crate::records::{Note, Scope};

const DIGITS: usize = 8;

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Names(BTreeSet<u32>);

impl<Name: AsRef<[u8]>> FromIterator<Name> for Names {
    fn from_iter<All: IntoIterator<Item = Name>>(names: All) -> Self {
        Self(names.into_iter().map(|name| crc32fast::hash(name.as_ref())).collect())
    }
}

fn hashes(stored: &[u8]) -> impl Iterator<Item = u32> {
    stored.chunks(DIGITS).filter_map(|it| u32::from_str_radix(it.to_str().ok()?, 16).ok())
}

impl Names {
    /// As the subject of a note.
    pub fn stored(&self) -> BString {
        self.0.iter().flat_map(|hash| format!("{hash:0DIGITS$x}").into_bytes()).collect()
    }

    pub fn add_stored(&mut self, stored: &[u8]) {
        self.0.extend(hashes(stored));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Two names may share a hash, which only ever selects more.
    pub fn contains(&self, name: &str) -> bool {
        self.0.contains(&crc32fast::hash(name.as_bytes()))
    }

    /// Whether the scope looked one of them up at run time.
    pub fn are_looked_up_by(&self, scope: &Scope) -> bool {
        let notes = scope.contents.notes.iter().filter(|note| note.code == Note::NAMED);
        notes.flat_map(|note| hashes(&note.subject)).any(|hash| self.0.contains(&hash))
    }
}
