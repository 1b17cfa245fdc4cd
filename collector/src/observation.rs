//! What an event told of a path, before anything is hashed.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::BString;
use rtrace_model::{AccessKind, Description, GitAnswer, Need};
use rtrace_tracer::Inode;

/// What an event told of a path's state.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Seen {
    Nothing,
    /// Only that it was there, and with `permissions`, whether it may be run.
    Exists {
        permissions: bool,
    },
    Inode(Inode),
    /// A build tool looked at its time, which stands for its content.
    Timestamp,
    /// As `Timestamp`, outside any test: the steps that use the file account for its content.
    Checked,
    /// The run has moved or linked it, which changes its ctime.
    Moved,
    Target(Box<[u8]>),
    /// Only names that match were wanted.
    Listing(Option<Box<[u8]>>),
    Written {
        created: bool,
        need: Option<Need>,
    },
    /// The run made the name, and has not left it behind.
    Scratch,
    Needed(Need),
    /// The folder was removed, so it had held only these names, which the run took out first.
    Emptied(Box<[Box<[u8]>]>),
    Git(GitAnswer),
    /// It was run as code, of which only this matters.
    Code(CodePart),
    /// There is no telling.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum CodePart {
    TopLevel,
    Declarations,
    Bodies,
    /// By a line of it, from 1.
    FunctionAt(u32),
    /// By its name in the outline.
    Function(Box<str>),
    Described(Description, Box<str>),
    /// Where its lines lie, which only its whole text tells.
    Lines,
}

pub struct Observation {
    /// Absolute.
    pub path: BString,
    /// Where the run has moved the file, if it has.
    pub now_at: Option<BString>,
    pub kind: AccessKind,
    pub seen: Seen,
    pub generated: bool,
    /// See [`Touch::is_installed`](crate::Touch::is_installed).
    pub is_installed: bool,
}

impl Observation {
    /// Of a path as the run found it.
    pub fn new(path: &Path, kind: AccessKind, seen: Seen) -> Self {
        Self {
            path: path.as_os_str().as_bytes().into(),
            now_at: None,
            kind,
            seen,
            generated: false,
            is_installed: false,
        }
    }
}
