//! A table of paths in one block of memory: an index has hundreds of thousands.

use bstr::BStr;

use crate::records::PathId;

#[derive(Debug, Default)]
pub struct Paths {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Paths {
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &BStr> + Clone {
        (0..self.count() as PathId).map(|id| self.get(id))
    }

    pub fn find(&self, path: &[u8]) -> Option<PathId> {
        self.iter().position(|known| known == path).map(|id| id as PathId)
    }

    pub(crate) fn get(&self, id: PathId) -> &BStr {
        let start = id.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        self.bytes[start..self.ends[id as usize]].into()
    }

    pub(crate) fn push(&mut self, path: &[u8]) -> PathId {
        self.bytes.extend_from_slice(path);
        self.ends.push(self.bytes.len());
        (self.count() - 1) as PathId
    }
}
