//! Telling a file that was given from one that some build made.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_model::Project;

use super::metadata::modified;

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
/// A build folder of CMake, Meson or autoconf has one of these, which names its sources' folder.
const BUILD_SIGNS: [&str; 3] = ["CMakeCache.txt", "meson-info/meson-info.json", "config.status"];

#[derive(Default)]
pub struct Installed {
    project: Option<Project>,
    /// When the root was made. No build of the project is older.
    checked_out: Option<SystemTime>,
    environments: HashMap<PathBuf, bool>,
    builds: HashMap<PathBuf, bool>,
}

impl Installed {
    pub fn new(project: &Project) -> Self {
        let checked_out = project.root.metadata().and_then(|found| found.created()).ok();
        Self { project: Some(project.clone()), checked_out, ..Self::default() }
    }

    /// Whether a package manager put the file there, not a build of this project. What lies around
    /// the root says nothing of the files in it.
    pub fn is_installed(&mut self, path: &Path) -> bool {
        let inner = self.project.as_ref().and_then(|it| path.strip_prefix(&it.root).ok());
        let is_package_folder = |name: &OsStr| PACKAGE_FOLDERS.iter().any(|folder| name == *folder);
        let is_package = inner.unwrap_or(path).iter().any(is_package_folder)
            || self.is_in_environment(path)
            || is_in_maven_repository(path);
        match inner {
            Some(_) => is_package,
            None if is_package => !self.is_in_own_build(path),
            None => self.is_in_store(path) && !self.is_in_own_build(path) && !self.seems_own(path),
        }
    }

    /// Toolchains live in the system's folders, and in the home folder's hidden ones.
    fn is_in_store(&self, path: &Path) -> bool {
        let Some(project) = &self.project else { return false };
        let stored = project.shorten(path.as_os_str().as_bytes());
        stored.starts_with(b"/") && SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
            || stored.starts_with(b"~/.") && !stored.starts_with(b"~/.cache/")
    }

    /// For a file in a store: whether it is younger than the checkout, and lies beside it or is
    /// compiled code that names it.
    fn seems_own(&self, path: &Path) -> bool {
        let Some(Project { root, .. }) = &self.project else { return false };
        let is_beside = |above: &Path| path.starts_with(above) && self.is_in_store(above);
        let name = [b"\0", root.as_os_str().as_bytes()].concat();
        let names_root = |bytes: Vec<u8>| {
            let mut next = bytes.find_iter(&name).map(|at| bytes.get(at + name.len()));
            next.any(|byte| matches!(byte, Some(0 | b'/')))
        };
        let born = self.checked_out.or_else(|| modified(&root.join(".git/description")));
        modified(path) >= born
            && (root.parent().is_some_and(is_beside)
                || born.is_some() && is_compiled(path) && std::fs::read(path).is_ok_and(names_root))
    }

    fn is_in_own_build(&mut self, path: &Path) -> bool {
        let (Some(folder), Some(project)) = (path.parent(), &self.project) else { return false };
        if let Some(known) = self.builds.get(folder) {
            return *known;
        }
        let names_root = |sign: &&str| {
            let text = std::fs::read(folder.join(sign));
            text.is_ok_and(|text| text.contains_str(project.root.as_os_str().as_bytes()))
        };
        let found = BUILD_SIGNS.iter().any(names_root)
            || folder.join(".fingerprint").is_dir()
            || self.is_in_own_build(folder);
        *self.builds.entry(folder.into()).or_insert(found)
    }

    fn is_in_environment(&mut self, path: &Path) -> bool {
        let Some(folder) = path.parent().filter(|folder| folder.parent().is_some()) else {
            return false;
        };
        if let Some(known) = self.environments.get(folder) {
            return *known;
        }
        let is_root = self.project.as_ref().is_some_and(|project| project.root == folder);
        let found = !is_root
            && (ENVIRONMENT_SIGNS.iter().any(|sign| folder.join(sign).exists())
                || self.is_in_environment(folder));
        *self.environments.entry(folder.into()).or_insert(found)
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
    file.starts_with(&stem) && path.with_file_name(OsStr::from_bytes(&descriptor())).exists()
}

/// For a path in the project.
pub fn is_own_program(path: &Path) -> bool {
    is_compiled(path) && !Installed::default().is_installed(path)
}

/// A program, library, object, class or JAR.
pub fn is_compiled(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().as_bytes();
    let mut start = [0; 4];
    matches!(extension, b"jar" | b"war" | b"class" | b"a" | b"rlib" | b"rmeta" | b"wasm" | b"dll")
        || std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *b"\x7fELF"
}
