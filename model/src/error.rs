use std::io;
use std::path::PathBuf;

/// Why an index could not be read or written. Each message names the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(
        "there is no index at {0}. Record one with `rtrace run -- <test command>`, or name one with --index"
    )]
    Missing(PathBuf),
    #[error("{0} is not an rtrace index. Name another file with --index")]
    Foreign(PathBuf),
    #[error(
        "{0} was written by a newer rtrace (index format {1}). Upgrade rtrace, or name another file with --index"
    )]
    Newer(PathBuf, u32),
    #[error(
        "the index {0} is damaged: {1}. Copy it again from where it came from, or delete it and record again"
    )]
    Damaged(PathBuf, &'static str),
    #[error("cannot read the index {0}: {1}. Check the path and its permissions")]
    Read(PathBuf, io::Error),
    #[error(
        "cannot write the index {0}: {1}. Check its permissions and the free space, or name another file with --index"
    )]
    Write(PathBuf, io::Error),
}
