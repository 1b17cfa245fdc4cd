//! What the observers tell the source map.

use std::path::PathBuf;

use bstr::BString;
use rtrace_model::{FactId, ScopeId};

use super::bytecode::Question;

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

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Usage {
    /// The names of an archive's entries.
    Names,
    Data,
    /// All of a class but its code, and the methods that only their callers can notice.
    Shape,
    /// All of a class but its code.
    Members,
    Code,
    /// By its name and descriptor.
    Method(BString),
}

/// A JVM has said which folders and archives its class path has.
pub struct Launched {
    pub jvm: u32,
    pub places: Vec<PathBuf>,
}

/// The answer to this question speaks for the scope.
#[derive(Clone)]
pub struct Asked {
    pub jvm: u32,
    pub scope: ScopeId,
    pub question: Question,
    /// The folder or archive that was used, which must be the one that the class path leads to.
    pub home: Option<PathBuf>,
}
