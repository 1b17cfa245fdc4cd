//! Small helpers for paths, and for the files that builds name.

use std::cell::RefCell;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_model::name_matches;

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit_str("/").next().unwrap_or(path)
}

/// Whether it is a temporary name such as `ccA1b2C3.o`.
pub fn is_scratch_name(name: &[u8], start: &str) -> bool {
    let random = name.strip_prefix(start.as_bytes()).and_then(|rest| rest.split_str(".").next());
    random.is_some_and(|random| random.len() == 6)
}

pub fn has_name(file: &Path, names: &[u8]) -> bool {
    file.file_name().is_some_and(|name| name_matches(name.as_bytes(), Some(names)))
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
        is_inside = rtrace_model::Control::at(&real).is_some();
    }
    KNOWN.with_borrow_mut(|known| known.entry(path.into()).or_insert((real, is_inside)).clone())
}

/// Where a linker looks for a library, after the folders that it is given.
pub fn library_folders() -> [PathBuf; 4] {
    let for_machine = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    ["/usr/local/lib", &for_machine, "/usr/lib64", "/usr/lib"].map(PathBuf::from)
}
