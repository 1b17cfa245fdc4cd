//! Telling a library that a build has fetched from the project's own archives.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::shared::paths::text_of;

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

/// Whether it is a release that Maven has downloaded. Its notes name no repository for one of `mvn install`.
pub fn is_fetched(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let notes = || text_of(&path.with_file_name("_remote.repositories"));
    let is_it =
        |line: &str| line.strip_prefix(&*name).is_some_and(|it| it.starts_with('>') && it != ">=");
    name.ends_with(".jar")
        && !name.contains("SNAPSHOT")
        && notes().is_some_and(|it| it.lines().any(is_it))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_installed_archive_is_not_fetched() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("_remote.repositories"), "a-1.jar>central=\nb-1.jar>=\n")
            .unwrap();
        let fetched =
            ["a-1.jar", "b-1.jar", "c-1.jar"].map(|it| super::is_fetched(&folder.path().join(it)));
        assert_eq!(fetched, [true, false, false]);
    }
}
