//! Telling a file that was given from one that some build made.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_model::{AllConventions, Project};

use super::inputs::modified;

const SYSTEM_FOLDERS: [&str; 11] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/etc", "/nix", "/snap",
    "/var/lib",
];
#[derive(Default)]
pub struct Installed {
    conventions: AllConventions,
    project: Option<Project>,
    /// When the root was made. No build of the project is older.
    checked_out: Option<SystemTime>,
    environments: HashMap<PathBuf, bool>,
    builds: HashMap<PathBuf, bool>,
}

impl Installed {
    pub fn new(project: &Project, conventions: AllConventions) -> Self {
        let checked_out = project.root.metadata().and_then(|found| found.created()).ok();
        Self { conventions, project: Some(project.clone()), checked_out, ..Self::default() }
    }

    /// Whether a package manager put the file there, not a build of this project. What lies around
    /// the root says nothing of the files in it.
    pub fn has(&mut self, path: &Path) -> bool {
        let inner = self.project.as_ref().and_then(|it| path.strip_prefix(&it.root).ok());
        let is_package_folder = |name: &OsStr| self.conventions.is_package_folder(name.as_bytes());
        let is_package = inner.unwrap_or(path).iter().any(is_package_folder)
            || self.is_in_environment(path)
            || self.conventions.each().any(|it| (it.is_package)(path));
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
                || born.is_some()
                    && is_compiled(path, self.conventions)
                    && std::fs::read(path).is_ok_and(names_root))
    }

    fn is_in_own_build(&mut self, path: &Path) -> bool {
        let (Some(folder), Some(project)) = (path.parent(), &self.project) else { return false };
        if let Some(known) = self.builds.get(folder) {
            return *known;
        }
        let found = self.conventions.each().any(|it| (it.is_build_of)(folder, &project.root))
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
        let found =
            !is_root && (self.conventions.is_environment(folder) || self.is_in_environment(folder));
        *self.environments.entry(folder.into()).or_insert(found)
    }
}

/// For a path in the project.
pub fn is_own_program(path: &Path, conventions: AllConventions) -> bool {
    is_compiled(path, conventions) && !Installed { conventions, ..Installed::default() }.has(path)
}

/// A program, a library, or what goes into one.
pub fn is_compiled(path: &Path, conventions: AllConventions) -> bool {
    let mut start = [0; 4];
    conventions.names(|it| it.compiled, path.as_os_str().as_bytes())
        || std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *b"\x7fELF"
}
