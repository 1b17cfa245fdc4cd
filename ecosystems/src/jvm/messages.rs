//! What the observers tell the source map.

use std::path::PathBuf;

use bstr::BString;
use rtrace_model::{FactId, ScopeId};

/// Maven or Gradle has seen to this source set or archive.
pub struct UpToDate(pub PathBuf);

/// The scope is for this entry. `whole` has all of its file.
pub struct ScopeOfEntry {
    pub scope: ScopeId,
    pub whole: ScopeId,
    pub used: UsedEntry,
}

/// A class or another entry in a file of JVM code, used in one way.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct UsedEntry {
    /// The read of the whole file.
    pub file: FactId,
    pub entry: Option<BString>,
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Usage {
    /// The names of an archive's entries.
    Names,
    Data,
    /// All of a class but its code.
    Members,
    Code,
    /// The code of a class that may remember what other code did for it.
    Memory,
}
