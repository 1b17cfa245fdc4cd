//! From files to the records of each stream, a little at a time.

use std::mem::take;
use std::path::Path;

use indexmap::IndexMap;
use zstd::bulk::Decompressor;

use super::container::{self, Frames, HEADER_BYTES, Packed};
use crate::Error;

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
pub fn unpack(path: &Path, mut sink: impl FnMut(Piece) -> Option<()>) -> Result<(), Error> {
    let failed = |error| Error::Read(path.into(), error);
    let (file, sealed) = container::open(path)?;
    let mut frames = Frames::from(&file, HEADER_BYTES as u64).map_err(failed)?;
    let (mut unpacker, mut batch) = (Decompressor::new().map_err(failed)?, Vec::new());
    let mut pass_on = |frame: Option<Packed>| match frame {
        Some(frame) => {
            frame.unpack(&mut unpacker, &mut batch)?;
            if batch.len() >= BATCH_BYTES {
                sink(Piece::Records(take(&mut batch)))
            } else {
                Some(())
            }
        }
        None => sink(Piece::Records(take(&mut batch))).and_then(|()| sink(Piece::EndOfStream)),
    };
    let mut pass_on = |frame| pass_on(frame).ok_or_else(|| senseless(path));
    // Most of a file is its first stream, which need not wait.
    let mut waiting: IndexMap<u64, Vec<Packed>> = IndexMap::new();
    while let Some(frame) = frames.next_whole().map_err(failed)? {
        let stream = waiting.entry(frame.stream);
        let (is_first, stream) = (stream.index() == 0, stream.or_default());
        if is_first { pass_on(Some(frame))? } else { stream.push(frame) }
    }
    if frames.end < sealed {
        return Err(Error::Damaged(path.into(), "a frame fails its checksum"));
    }
    let streams = waiting.into_values();
    streams.flat_map(|frames| frames.into_iter().map(Some).chain([None])).try_for_each(pass_on)
}
