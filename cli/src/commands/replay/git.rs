//! Git, in the user's repository or in the clone.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bstr::{BString, ByteSlice};
use rtrace_selector::replay::Edit;

/// In a git hook these are set, and would lead a command in the clone to the user's repository.
pub const REPOSITORY_VARIABLES: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_SHALLOW_FILE",
    "GIT_PREFIX",
];

/// Git, as it runs in one folder.
#[derive(Clone)]
pub struct Repository {
    pub top: PathBuf,
}

impl Repository {
    pub fn at(top: impl Into<PathBuf>) -> Self {
        Self { top: top.into() }
    }

    pub fn around(folder: &Path) -> Result<Self> {
        let top = Self::at(folder).run(&["rev-parse", "--show-toplevel"]).with_context(|| {
            format!("replay needs a git repository around {}. Check --root", folder.display())
        })?;
        Ok(Self::at(OsStr::from_bytes(top.strip_suffix(b"\n").unwrap_or(&top))))
    }

    pub fn run<S: AsRef<OsStr>>(&self, arguments: &[S]) -> Result<Vec<u8>> {
        self.run_with(arguments, b"")
    }

    pub fn run_with<S: AsRef<OsStr>>(&self, arguments: &[S], input: &[u8]) -> Result<Vec<u8>> {
        let mut stdin = tempfile::tempfile().context("cannot make a file. Check TMPDIR")?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        let mut git = Command::new("git");
        git.args(["-c", "core.hooksPath=/dev/null", "--literal-pathspecs"]).args(arguments);
        REPOSITORY_VARIABLES.iter().for_each(|name| _ = git.env_remove(name));
        git.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0");
        // Ctrl-C must not leave half a checkout.
        git.current_dir(&self.top).stdin(stdin).process_group(0);
        let ended = git.output().context("cannot run git. Install it")?;
        ensure!(ended.status.success(), "git said: {}", ended.stderr.trim_ascii().as_bstr());
        Ok(ended.stdout)
    }

    pub fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.run(arguments)?.trim_ascii().to_str_lossy().into())
    }

    /// The paths that differ, from this folder.
    pub fn changes(&self, from: &str, to: &str) -> Result<BTreeMap<BString, Edit>> {
        let flags = ["diff-tree", "-r", "-z", "--name-status", "--no-renames", "--relative"];
        let listed = self.run(&[&flags[..], &[from, to]].concat())?;
        let change = |[status, path]: &[&[u8]; 2]| match *status {
            b"A" => ((*path).into(), Edit::Added),
            b"D" => ((*path).into(), Edit::Removed),
            _ => ((*path).into(), Edit::Changed),
        };
        Ok(Vec::from_iter(listed.split_str("\0")).as_chunks().0.iter().map(change).collect())
    }

    /// A file as a commit has it.
    pub fn file(&self, commit: &str, path: &[u8]) -> Option<Vec<u8>> {
        let name = [commit.as_bytes(), b":./", path].concat();
        self.run(&["cat-file".as_ref(), "blob".as_ref(), OsStr::from_bytes(&name)]).ok()
    }
}
