//! What a file was made from, in terms that do not depend on the build tool.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use super::checkout::Checkout;

#[derive(Default, Clone)]
pub struct Inputs {
    /// They were compiled or linked in. A folder stands for all that is in it.
    pub sources: Vec<PathBuf>,
    /// As `sources`, but every byte counts, also in a function that no test runs.
    pub data: Vec<PathBuf>,
    /// They may change the build, or may do so once they exist.
    pub build_files: Vec<PathBuf>,
    /// The build is older than these.
    pub stale: Vec<PathBuf>,
    /// They may have been read, though nothing shows it.
    pub suspects: Vec<PathBuf>,
    /// It matters only whether these exist.
    pub probes: Vec<PathBuf>,
    pub listings: Vec<Listing>,
    /// Generated files that say how the build was run. They differ between checkouts, so they can
    /// only show that an edit is not all that changed a program.
    pub build_records: Vec<PathBuf>,
    /// Nothing says how the build was run.
    pub has_unknown_flags: bool,
    /// A step ran that does not say what it reads.
    pub is_opaque: bool,
    /// When the sources were last found to be older, if that is after the file's own time.
    pub checked: Option<SystemTime>,
    /// What chose the build's steps. Many files share it.
    pub configuration: Option<Rc<Inputs>>,
}

/// How one input counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum InputKind {
    Plain,
    Source,
    /// A source that is newer than what was built from it, which is therefore out of date.
    Stale,
    /// Its content counts, but nothing shows that it is used.
    Suspect,
    /// Only whether it exists counts.
    Probe,
}

/// The members of a folder that a build would pick up.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Listing {
    pub folder: PathBuf,
    pub pattern: Option<Vec<u8>>,
}

impl Inputs {
    /// All that a step may have read which does not say so.
    pub fn anything(checkout: &Checkout) -> Self {
        let mut inputs = Self::default();
        inputs.suspects.extend(checkout.files().filter(|file| !checkout.is_prose(file)).cloned());
        inputs.list_tree(checkout, checkout.root());
        inputs
    }

    /// Any new name below a folder matters.
    pub fn list_tree(&mut self, checkout: &Checkout, top: &Path) {
        self.search_tree(checkout, top, b"*");
    }

    /// A new name that matches matters, and so does a new folder, which may hold one.
    pub fn search_tree(&mut self, checkout: &Checkout, top: &Path, names: &[u8]) {
        let pattern = (names != b"*").then(|| [names, b"|*/"].concat());
        let above = checkout.files_below(top).flat_map(|file| file.ancestors().skip(1));
        let folders = std::collections::BTreeSet::from_iter(above.filter(|it| it.starts_with(top)));
        self.probes.push(top.into());
        self.listings.extend(
            folders.iter().map(|it| Listing { folder: it.into(), pattern: pattern.clone() }),
        );
    }

    /// For a step that does not say what it reads. Prose counts where the step's text names it.
    pub fn add_opaque_step(&mut self, checkout: &Checkout, text: &str) {
        self.is_opaque = true;
        let is_named = |file: &&PathBuf| {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let extension = file.extension().map(|it| format!(".{}", it.display()));
            text.contains(&*stem) || extension.is_some_and(|it| text.contains(&it))
        };
        self.suspects
            .extend(checkout.files().filter(|it| checkout.is_prose(it)).filter(is_named).cloned());
    }
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
