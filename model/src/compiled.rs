//! A linked program as it is now, to hold against the parts of it that tests have used.

use std::path::Path;
use std::time::SystemTime;

use hashbrown::{HashMap, HashSet};

use crate::records::Digest;

pub struct CompiledProgram {
    /// By the name of each function and variable.
    pub digests: HashMap<String, Digest>,
    /// Those that would stand in for a library's own of the same name.
    pub exported: HashSet<String>,
}

#[derive(Clone, Copy)]
pub struct ProgramReader {
    /// Takes the program and the project's root.
    pub read: fn(&Path, &Path) -> Option<CompiledProgram>,
    /// When the build last wrote the program.
    pub built_at: fn(&Path) -> Option<SystemTime>,
    /// A part's name for people.
    pub name: fn(&str) -> String,
}
