//! From files to the records of each stream, a little at a time.

use std::fs::File;
use std::mem::take;
use std::path::Path;

use indexmap::IndexMap;
use zstd::bulk::Decompressor;

use super::container::{Frames, Packed};
use super::directory::LOOKUP;
use crate::error::Error;

/// Small frames are handed on together, up to about this size.
const BATCH_BYTES: usize = 128 << 10;

pub enum Piece {
    /// Whole records, encoded.
    Records(Vec<u8>),
    EndOfStream,
}

pub fn senseless(path: &Path) -> Error {
    Error::Damaged(path.into(), "a record makes no sense")
}

/// Gives `sink` one stream after the other, in the order in which they began.
/// It answers `None` to a piece that makes no sense.
pub fn unpack(
    path: &Path,
    (file, sealed): (&File, u64),
    start: u64,
    sink: impl FnMut(Piece) -> Option<()>,
) -> Result<(), Error> {
    let failed = |error| Error::Read(path.into(), error);
    let mut frames = Frames::from(file, start).map_err(failed)?;
    let unpacker = Decompressor::new().map_err(failed)?;
    let mut batcher = Batcher { unpacker, batch: Vec::new(), sink };
    let mut waiting: IndexMap<u64, Vec<Packed>> = IndexMap::new();
    while let Some(frame) = frames.next_whole().map_err(failed)? {
        if frame.stream == LOOKUP {
            continue;
        }
        let stream = waiting.entry(frame.stream);
        // Most of a file is its first stream, which need not wait.
        if stream.index() == 0 {
            stream.or_default();
            batcher.add(&frame).ok_or_else(|| senseless(path))?;
        } else {
            stream.or_default().push(frame);
        }
    }
    if frames.end < sealed {
        return Err(Error::Damaged(path.into(), "a frame fails its checksum"));
    }
    let ended = waiting.into_values().try_for_each(|rest| batcher.end_stream(rest));
    ended.ok_or_else(|| senseless(path))
}

struct Batcher<Sink> {
    unpacker: Decompressor<'static>,
    batch: Vec<u8>,
    sink: Sink,
}

impl<Sink: FnMut(Piece) -> Option<()>> Batcher<Sink> {
    fn add(&mut self, frame: &Packed) -> Option<()> {
        frame.unpack(&mut self.unpacker, &mut self.batch)?;
        if self.batch.len() >= BATCH_BYTES {
            self.flush()?;
        }
        Some(())
    }

    fn end_stream(&mut self, rest: Vec<Packed>) -> Option<()> {
        rest.into_iter().try_for_each(|frame| self.add(&frame))?;
        self.flush()?;
        (self.sink)(Piece::EndOfStream)
    }

    fn flush(&mut self) -> Option<()> {
        (self.sink)(Piece::Records(take(&mut self.batch)))
    }
}
