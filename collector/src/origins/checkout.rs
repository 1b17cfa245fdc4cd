//! The project's own files, for the rules that must not leave one out.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rtrace_model::{AllConventions, Project};

/// All paths are absolute. Git is not asked until an answer is needed.
pub struct Checkout {
    project: Project,
    conventions: AllConventions,
    tracked: OnceCell<Option<BTreeSet<PathBuf>>>,
    files: OnceCell<BTreeSet<PathBuf>>,
}

impl Checkout {
    pub fn at(root: PathBuf, conventions: AllConventions) -> Self {
        let project = Project::bare(root);
        Self { project, conventions, tracked: OnceCell::new(), files: OnceCell::new() }
    }

    pub fn root(&self) -> &Path {
        &self.project.root
    }

    fn tracked(&self) -> Option<&BTreeSet<PathBuf>> {
        let read = || {
            let stored = self.project.tracked()?.ok()?;
            Some(stored.iter().map(|path| self.project.locate(path)).collect())
        };
        self.tracked.get_or_init(read).as_ref()
    }

    /// The tracked files at or below a path.
    pub fn tracked_below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let tracked = path.starts_with(self.root()).then(|| self.tracked()).flatten();
        tracked.into_iter().flat_map(move |all| below(all, path))
    }

    /// Whether git tracks this file, or one in this folder.
    pub fn tracks(&self, path: &Path) -> bool {
        self.tracked_below(path).next().is_some()
    }

    /// The files at or below a path that no build made: the tracked ones, and the new ones that git
    /// does not ignore. Without git, all that a walk finds outside build folders.
    pub fn files_below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        below(self.files.get_or_init(|| self.find_files()), path)
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.files_below(self.root())
    }

    /// Whether one of `files` is at or below this path.
    pub fn owns(&self, path: &Path) -> bool {
        self.files_below(path).next().is_some()
    }

    /// Whether the file is only for people to read.
    pub fn is_prose(&self, file: &Path) -> bool {
        let inner = file.strip_prefix(self.root());
        inner.is_ok_and(|inner| rtrace_model::is_prose(inner.as_os_str().as_bytes()))
    }

    fn find_files(&self) -> BTreeSet<PathBuf> {
        let others: Vec<PathBuf> = match self.tracked() {
            Some(_) => {
                let stored = self.project.untracked().unwrap_or_default();
                stored.iter().map(|path| self.project.locate(path)).collect()
            }
            None => {
                let files = self.walk(self.root()).filter(|entry| !entry.file_type().is_dir());
                files.map(walkdir::DirEntry::into_path).collect()
            }
        };
        let is_sign = |file: &&PathBuf| {
            file.ends_with("CACHEDIR.TAG")
                || self.conventions.names(|it| it.build_signs, file.as_os_str().as_bytes())
        };
        let signs = others.iter().filter(is_sign);
        let folders = signs.filter_map(|file| file.parent());
        let builds = Vec::from_iter(folders.filter(|folder| *folder != self.root()));
        let is_given = |file: &&PathBuf| {
            !builds.iter().any(|build| file.starts_with(build))
                && !file.ancestors().any(|it| self.conventions.is_cache(it))
                && !file.starts_with(self.root().join(".rtrace"))
        };
        let tracked = self.tracked().into_iter().flatten();
        others.iter().filter(is_given).chain(tracked).cloned().collect()
    }

    /// Everything below `start`, less the caches and installed packages that git does not track.
    pub fn walk<'a>(&'a self, start: &Path) -> impl Iterator<Item = walkdir::DirEntry> + use<'a> {
        let is_foreign = |entry: &walkdir::DirEntry| {
            let is_store = || {
                rtrace_model::is_records_folder(entry.file_name().as_bytes())
                    || self.conventions.is_tools_folder(entry.path())
            };
            (self.conventions.is_cache(entry.path()) || entry.file_type().is_dir() && is_store())
                && !self.tracks(entry.path())
        };
        let walk = walkdir::WalkDir::new(start).into_iter();
        walk.filter_entry(move |entry| entry.depth() == 0 || !is_foreign(entry)).flatten()
    }
}

fn below<'a>(all: &'a BTreeSet<PathBuf>, path: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
    all.range(path.to_owned()..).take_while(move |file| file.starts_with(path))
}
