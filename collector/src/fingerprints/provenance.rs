//! Telling a file that was given from one that some build made.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;

const SYSTEM_FOLDERS: [&str; 11] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/etc", "/nix", "/snap",
    "/var/lib",
];
const PACKAGE_FOLDERS: [&str; 4] = ["site-packages", "dist-packages", "node_modules", "files-2.1"];
/// A folder that holds one of these is an environment of installed packages.
const ENVIRONMENT_SIGNS: [&str; 6] = [
    "pyvenv.cfg",
    "conda-meta",
    "lib/rustlib",
    "lib/jrt-fs.jar",
    "bin/m2.conf",
    "init.d/readme.txt",
];

#[derive(Default)]
pub struct Provenance {
    environments: HashMap<PathBuf, bool>,
}

impl Provenance {
    /// Whether a package manager put the file there, not a build of this project.
    pub fn is_installed(&mut self, stored: &[u8], path: &Path) -> bool {
        let of_system = stored.starts_with(b"/")
            && SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
        // Toolchains live in the home folder's hidden folders. So do some tools' build outputs.
        let of_user = stored.starts_with(b"~/.") && !stored.starts_with(b"~/.cache/");
        let is_package_folder =
            |name: &std::ffi::OsStr| PACKAGE_FOLDERS.iter().any(|folder| name == *folder);
        of_system
            || of_user
            || path.iter().any(is_package_folder)
            || self.is_in_environment(path)
            || is_in_maven_repository(path)
    }

    fn is_in_environment(&mut self, path: &Path) -> bool {
        let Some(folder) = path.parent().filter(|folder| folder.parent().is_some()) else {
            return false;
        };
        if let Some(known) = self.environments.get(folder) {
            return *known;
        }
        let found = ENVIRONMENT_SIGNS.iter().any(|sign| folder.join(sign).exists())
            || self.is_in_environment(folder);
        self.environments.insert(folder.into(), found);
        found
    }
}

/// As in `…/junit/4.13/junit-4.13.jar`, wherever the repository is.
fn is_in_maven_repository(path: &Path) -> bool {
    let mut names = path.iter().rev().map(OsStrExt::as_bytes);
    let (Some(file), Some(version), Some(name)) = (names.next(), names.next(), names.next()) else {
        return false;
    };
    let stem = [name, b"-", version].concat();
    let descriptor = || [&stem, b".pom".as_slice()].concat();
    file.starts_with(&stem)
        && path.with_file_name(std::ffi::OsStr::from_bytes(&descriptor())).exists()
}

/// For a path in the project.
pub fn is_own_program(path: &Path) -> bool {
    is_compiled(path) && !Provenance::default().is_installed(b"", path)
}

/// A program, library, object, class or JAR.
pub fn is_compiled(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().as_bytes();
    let mut start = [0; 4];
    matches!(extension, b"jar" | b"war" | b"class" | b"a" | b"rlib" | b"rmeta" | b"wasm" | b"dll")
        || std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *b"\x7fELF"
}
