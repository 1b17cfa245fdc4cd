//! A suite under trial: how to run it, and what its runner says without rtrace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::shell::{self, Run as _};
use crate::suites::git;

pub struct Subject {
    /// With its version.
    pub title: String,
    /// A git repository that ignores what the build makes.
    pub root: PathBuf,
    /// Runs untraced before the command, if it has any words.
    pub build: Vec<String>,
    /// Runs every test.
    pub command: Vec<String>,
    /// The files that may be changed.
    pub files: Vec<String>,
    /// A shell line that makes the next run build the suite's own code again.
    pub forget_build: String,
    /// prlimit's flags, since a change may cause an endless loop.
    pub limits: &'static [&'static str],
    /// Reads the standard output and error of the command.
    pub parse: fn(&str, &str) -> Run,
    pub is_python: bool,
    pub has_testmon: bool,
}

/// What a runner printed.
#[derive(Default, Serialize, Deserialize)]
pub struct Run {
    /// Whether each test failed. One that was only collected, or never ended, counts as failed.
    pub failed: BTreeMap<String, bool>,
    /// Test files that could not be collected.
    pub broken_files: BTreeSet<String>,
    /// The runner failed before it came to any test.
    pub broken: bool,
    /// The build before it failed, so there was nothing to select from.
    pub unbuilt: bool,
}

impl Run {
    /// Whether the run got no further than an error in the way of this test.
    pub fn blocks(&self, test: &str) -> bool {
        self.broken || self.broken_files.contains(test.split("::").next().unwrap_or(test))
    }
}

/// What happens after one change, found without rtrace.
pub struct Truth {
    pub full: Run,
    pub testmon: Option<Run>,
}

impl Subject {
    pub fn limited(&self) -> Command {
        let mut command = shell::command("prlimit");
        command.current_dir(&self.root).args(self.limits).args(&self.command);
        command
    }

    pub fn run_in_full(&self) -> Result<Run> {
        match self.builds() {
            true => self.observe(&mut self.limited()),
            false => Ok(Run { unbuilt: true, ..Run::default() }),
        }
    }

    pub fn builds(&self) -> bool {
        let Some((program, words)) = self.build.split_first() else { return true };
        shell::command(program).current_dir(&self.root).args(words).succeeds()
    }

    pub fn observe(&self, command: &mut Command) -> Result<Run> {
        let output = command.stdin(Stdio::null()).output().context("cannot run prlimit")?;
        let text = String::from_utf8_lossy;
        let mut run = (self.parse)(&text(&output.stdout), &text(&output.stderr));
        const NOTHING_TO_RUN: i32 = 5;
        run.broken = run.failed.is_empty()
            && run.broken_files.is_empty()
            && !matches!(output.status.code(), Some(0 | NOTHING_TO_RUN));
        Ok(run)
    }
}

pub fn tracked(root: &Path, folders: &[&str]) -> Result<Vec<String>> {
    let listing = git(root, &[&["ls-files", "-z", "--"], folders].concat())?;
    let files = listing.split_terminator('\0').map(String::from);
    Ok(files
        .filter(|file| root.join(file).symlink_metadata().is_ok_and(|it| it.is_file()))
        .collect())
}
