//! Where the rows of a large, rewritten index are, so that a question can read only its own.

use std::fs::File;
use std::io;

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::container::{Frames, HEADER_BYTES};
use crate::records::PathId;

/// The stream of the frames that only serve to find rows. They come first, the directory's before all.
pub const LOOKUP: u64 = u64::MAX;

/// Each frame of a table, by its first row. Offsets count from the end of the directory's frame.
#[derive(Default, Serialize, Deserialize)]
pub struct Table {
    pub rows: u32,
    pub frames: Vec<(u32, u64)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Directory {
    /// For each fact, the sets that hold it.
    pub holders: Table,
    pub paths: Table,
    pub facts: Table,
    pub sets: Table,
    /// The first path of each frame of paths, and of facts. Both tables are sorted by path.
    pub first_paths: Vec<BString>,
    pub first_paths_of_facts: Vec<PathId>,
    /// As encoded sets: the facts that any question may need, and the paths that other records name.
    pub constant_facts: BString,
    pub constant_paths: BString,
    /// Where the first frame of stream 0 is, and where its other records begin.
    pub start: u64,
    pub rest: u64,
}

impl Directory {
    /// With the offset at which its own frame ends. `None` if the file has none.
    pub fn read(file: &File) -> io::Result<Option<(Self, u64)>> {
        let mut frames = Frames::from(file, HEADER_BYTES as u64)?;
        if frames.next_stream()? != Some(LOOKUP) {
            return Ok(None);
        }
        let mut frames = Frames::from(file, HEADER_BYTES as u64)?;
        let bytes = frames.next_whole()?.and_then(|it| it.unpacked());
        Ok(bytes.and_then(|it| postcard::from_bytes(&it).ok()).map(|it| (it, frames.end)))
    }
}
