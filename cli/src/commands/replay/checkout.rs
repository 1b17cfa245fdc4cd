//! The scratch clone, and moving it from commit to commit.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::git::Repository;
use super::range::Range;
use super::scratch::Scratch;

const CONFIGURATION: &str = "rtrace.toml";

/// The top of a repository, the project's root in it, and the working folder.
#[derive(Clone)]
pub struct Places {
    pub top: PathBuf,
    pub root: PathBuf,
    pub here: PathBuf,
}

pub struct ScratchClone {
    pub original: Places,
    pub clone: Places,
    /// When files were last checked out.
    written: SystemTime,
    /// The commit that the files are those of, if that is known.
    pub commit: Option<String>,
}

impl ScratchClone {
    pub fn open(
        original: Repository,
        root: &Path,
        here: &Path,
        scratch: &Scratch,
        range: &Range,
    ) -> Result<Self> {
        let top = scratch.clone_folder();
        let here = if here.starts_with(&original.top) { here } else { root };
        let twin = |path: &Path| -> PathBuf {
            top.components()
                .chain(path.strip_prefix(&original.top).into_iter().flat_map(Path::components))
                .collect()
        };
        let clone = Places { root: twin(root), here: twin(here), top: top.clone() };
        if !top.exists() {
            make_clone(&original, &top, range).context("cannot clone the repository")?;
        }
        // Nothing else works here, so this is from a replay that was killed.
        let _ = fs::remove_file(top.join(".git/index.lock"));
        let original = Places { top: original.top, root: root.into(), here: here.into() };
        Ok(Self { original, clone, written: SystemTime::now(), commit: None })
    }

    /// Git in the clone's root, so that paths are those of the index.
    pub fn git(&self) -> Repository {
        Repository::at(&self.clone.root)
    }

    /// Files that git does not track stay, so builds are incremental.
    pub fn switch_to(&mut self, commit: &str) -> Result<()> {
        self.wait_for_a_new_second();
        let git = Repository::at(&self.clone.top);
        git.run(&["checkout", "-q", "--force", "--detach", commit])
            .with_context(|| format!("cannot check out {commit}"))?;
        follow_submodules(&self.original.top, &git);
        fs::create_dir_all(&self.clone.root)?;
        fs::create_dir_all(&self.clone.here)?;
        let theirs = self.original.root.join(CONFIGURATION);
        if theirs.is_file() && self.git().file(commit, CONFIGURATION.as_bytes()).is_none() {
            fs::copy(theirs, self.clone.root.join(CONFIGURATION))?;
        }
        (self.written, self.commit) = (SystemTime::now(), Some(commit.into()));
        Ok(())
    }

    /// Makes these files as they were in another commit.
    pub fn take_back(&mut self, files: &[BString], commit: &str) -> Result<()> {
        self.wait_for_a_new_second();
        let flags = ["--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul"];
        let arguments = [&["restore", "--source", commit], &flags[..]].concat();
        self.git().run_with(&arguments, &bstr::join("\0", files))?;
        (self.written, self.commit) = (SystemTime::now(), None);
        Ok(())
    }

    /// Some caches of compiled code, such as Python's, know a source by its size and whole second.
    fn wait_for_a_new_second(&self) {
        let second = self.written.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        // Files get their times from a clock that lags by a tick.
        let next = UNIX_EPOCH + Duration::from_millis(second * 1000 + 1020);
        let wait = next.duration_since(SystemTime::now()).unwrap_or_default();
        std::thread::sleep(wait.min(Duration::from_millis(1020)));
    }
}

fn make_clone(original: &Repository, top: &Path, range: &Range) -> Result<()> {
    let flags = ["clone", "-q", "--shared", "--no-checkout", "--origin=origin", "--"];
    let places = [original.top.as_os_str(), top.as_os_str()];
    original.run(&[&flags.map(OsStr::new)[..], &places].concat())?;
    let clone = Repository::at(top);
    // No setup or test may push to the user's branches.
    clone.run(&["config", "remote.origin.pushurl", "/dev/null"])?;
    // A clone of a shallow repository shares nothing, and gets only the branches.
    if let Some(end) = range.commits.last()
        && clone.run(&["cat-file", "-e", end]).is_err()
    {
        clone.run(&["fetch", "-q", "--update-shallow", "origin", end])?;
    }
    fs::create_dir_all(top.join(".git/info"))?;
    let excluded = original.line(&["rev-parse", "--git-path", "info/exclude"])?;
    let excluded = fs::read(original.top.join(excluded)).unwrap_or_default();
    let excluded = bstr::join("\n", [&excluded[..], CONFIGURATION.as_bytes(), b""]);
    Ok(fs::write(top.join(".git/info/exclude"), excluded)?)
}

/// Takes each submodule from the user's checkout of it. One that is not to be had there is left to
/// the setup, and a commit that needs it shows as broken.
fn follow_submodules(original: &Path, clone: &Repository) {
    let question =
        ["config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"];
    let listed = clone.run(&question).unwrap_or_default();
    for (key, path) in listed.split_str("\0").filter_map(|entry| entry.split_once_str("\n")) {
        let path = OsStr::from_bytes(path);
        let theirs = original.join(path);
        if !theirs.join(".git").exists() {
            continue;
        }
        let url = [key.strip_suffix(b"path").unwrap_or(key), b"url"].concat();
        let set = [OsStr::new("config"), OsStr::from_bytes(&url), theirs.as_os_str()];
        let update =
            "-c protocol.file.allow=always submodule -q update --init --force --checkout --";
        let update = Vec::from_iter(update.split(' ').map(OsString::from).chain([path.into()]));
        if clone.run(&set).and_then(|_| clone.run(&update)).is_ok() {
            follow_submodules(&theirs, &Repository::at(clone.top.join(path)));
        }
    }
}
