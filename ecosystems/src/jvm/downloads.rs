//! Telling a library that a build has fetched from the project's own archives.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Whether an archive is a library, wherever it lies. CI often keeps its downloads in the project.
pub fn is_downloaded(path: &Path) -> bool {
    path.iter().any(|name| name == ".m2" || name == ".gradle" || name == "files-2.1")
        || is_in_maven_repository(path)
}

/// As in `…/junit/4.13/junit-4.13.jar`, wherever the repository is.
pub fn is_in_maven_repository(path: &Path) -> bool {
    let mut names = path.iter().rev().map(OsStrExt::as_bytes);
    let (Some(file), Some(version), Some(name)) = (names.next(), names.next(), names.next()) else {
        return false;
    };
    let stem = [name, b"-", version].concat();
    let descriptor = || [&stem, b".pom".as_slice()].concat();
    file.starts_with(&stem) && path.with_file_name(OsStr::from_bytes(&descriptor())).exists()
}
