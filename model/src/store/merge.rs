//! Joining several indexes into one.

use std::io;
use std::path::{Path, PathBuf};

use super::container::{Byte, Lock};
use super::journal::Journal;
use crate::error::Error;
use crate::graph::Graph;

/// Replaces `output`, which may be one of the inputs, with their union.
pub fn merge(inputs: &[PathBuf], output: &Path) -> Result<Graph, Error> {
    let mut graph = Graph::open(inputs)?;
    let journal = Journal::open(output, 0)?;
    let failed = |error| Error::Write(output.into(), error);
    let _alone = Lock::try_alone(&journal.file, Byte::Writers)
        .ok_or_else(|| failed(io::Error::other("a run is writing to it")))?;
    // A run may have added to it since it was read.
    if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == journal.path)) {
        graph = Graph::open(inputs)?;
    }
    journal.replace(&graph).map_err(failed)?;
    Ok(graph)
}
