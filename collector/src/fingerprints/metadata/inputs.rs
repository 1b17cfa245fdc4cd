//! What a file was made from, in terms that do not depend on the build tool.

use std::cell::RefCell;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use hashbrown::HashMap;
use rtrace_model::name_matches;

use crate::checkout::Checkout;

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
    pub witnesses: Vec<PathBuf>,
    /// Nothing says how the build was run.
    pub has_unknown_flags: bool,
    /// A step ran that does not say what it reads.
    pub is_opaque: bool,
    /// When the sources were last found to be older, if that is after the file's own time.
    pub checked: Option<SystemTime>,
    /// What chose the build's steps. Many files share it.
    pub configuration: Option<Rc<Inputs>>,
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
        inputs.suspects.extend(checkout.files().filter(|file| !is_prose(checkout, file)).cloned());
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
            .extend(checkout.files().filter(|it| is_prose(checkout, it)).filter(is_named).cloned());
    }
}

pub fn is_prose(checkout: &Checkout, file: &Path) -> bool {
    let inner = file.strip_prefix(checkout.root());
    inner.is_ok_and(|inner| rtrace_model::is_prose(inner.as_os_str().as_bytes()))
}

pub fn is_named(file: &Path, names: &[u8]) -> bool {
    file.file_name().is_some_and(|name| name_matches(name.as_bytes(), Some(names)))
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// The text of a regular file. `None` for a large or binary one.
pub fn text_of(path: &Path) -> Option<String> {
    use std::io::Read;
    path.metadata().ok().filter(|found| found.is_file() && found.len() < 32 << 20)?;
    let (mut file, mut bytes) = (std::fs::File::open(path).ok()?, Vec::new());
    file.by_ref().take(512).read_to_end(&mut bytes).ok()?;
    (!bytes.contains(&0)).then(|| file.read_to_end(&mut bytes).ok())??;
    Some(
        String::from_utf8(bytes).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into()),
    )
}

/// A path without `.` or `..`. Its symlinks in a repository stay, unless a `..` leads out of one.
pub fn join(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut joined = PathBuf::new();
    for part in folder.join(path.as_ref()).components() {
        if part != Component::ParentDir {
            joined.push(part);
            continue;
        }
        if joined.is_symlink() {
            joined = joined.canonicalize().unwrap_or(joined);
        }
        joined.pop();
    }
    if path.as_ref().is_absolute() { past_outer_links(&joined).0 } else { joined }
}

/// A build names the root as its user did, which may be through a symlink. Also says whether the path
/// is in a repository.
fn past_outer_links(path: &Path) -> (PathBuf, bool) {
    thread_local!(static KNOWN: RefCell<HashMap<PathBuf, (PathBuf, bool)>> = RefCell::default());
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        return (path.into(), false);
    };
    if let Some(known) = KNOWN.with_borrow(|known| known.get(path).cloned()) {
        return known;
    }
    let (mut real, mut is_inside) = past_outer_links(folder);
    real.push(name);
    if !is_inside && real.is_dir() {
        real = real.canonicalize().unwrap_or(real);
        is_inside = real.join(".git").exists();
    }
    KNOWN.with_borrow_mut(|known| known.entry(path.into()).or_insert((real, is_inside)).clone())
}
