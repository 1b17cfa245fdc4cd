//! Helpers for saying where a tool puts its cache.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rtrace_model::is_named;

/// A [`Cache`](rtrace_model::Cache) whose names match a pattern.
macro_rules! cache {
    ($names:expr, $is_at:expr) => {
        rtrace_model::Cache { has_name: |name| rtrace_model::is_named(name, $names), is_at: $is_at }
    };
}
pub(crate) use cache;

/// In a folder that holds a name that matches.
pub fn is_beside(path: &Path, names: &str) -> bool {
    let mut entries = path.parent().into_iter().flat_map(Path::read_dir).flatten().flatten();
    entries.any(|entry| is_named(entry.file_name().as_bytes(), names))
}

/// In a folder whose own name matches.
pub fn is_in(path: &Path, names: &str) -> bool {
    path.parent().and_then(Path::file_name).is_some_and(|name| is_named(name.as_bytes(), names))
}

pub fn is_directly_in(path: &Path, folder: &Path) -> bool {
    folder.canonicalize().is_ok_and(|folder| Some(&*folder) == path.parent())
}

pub fn is_in_temporary_folder(path: &Path) -> bool {
    is_directly_in(path, &std::env::temp_dir()) || is_directly_in(path, "/tmp".as_ref())
}
