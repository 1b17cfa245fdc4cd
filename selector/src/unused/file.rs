//! One file of an audit: its status, and the folders that it lies in.

use std::collections::BTreeSet;

use bstr::{BStr, BString};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Used,
    /// A recorded run used it, but no test depends on that: a harness that compares the last
    /// test's output, or a build step.
    OutsideTests,
    /// Unused, and in the keep list.
    Kept,
    Unused,
}

pub struct File<'a> {
    pub path: BString,
    pub bytes: u64,
    pub status: Status,
    /// The suites that used it, sorted.
    pub suites: Vec<&'a BStr>,
    /// A test saw that it is there.
    pub looked_at: bool,
    /// It is unused, and was made or changed after the oldest recording.
    pub newer: bool,
    /// If it is unused, the skipped tests that looked at it, as positions in
    /// [`rtrace_model::Graph::tests`].
    pub skipped_tests: BTreeSet<usize>,
}

/// The folders above a path, innermost first, without the root.
pub fn folders_of(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..path.len())
        .rev()
        .filter(|at| path[*at] == b'/')
        .map(|end| &path[..end])
        .filter(|folder| *folder != b".")
}
