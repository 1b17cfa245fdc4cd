//! A suite under trial: how to run it, and what its runner says without rtrace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::shell::{self, Run as _};
use crate::suites::{git, quietly};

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
    /// An archive of what the build made, if there is a build and it passed.
    pub built: Option<PathBuf>,
}

impl Subject {
    pub fn limited(&self) -> Command {
        self.limit(Command::new(&self.command[0]).args(&self.command[1..]))
    }

    /// Another command, under the same limits.
    pub fn limit(&self, other: &Command) -> Command {
        let mut command = shell::command("prlimit");
        command.current_dir(&self.root).args(self.limits);
        command.arg(other.get_program()).args(other.get_args());
        command.envs(other.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    /// Keeps what the build makes in `archive`.
    pub fn run_in_full(&self, archive: &Path) -> Result<Run> {
        if !self.builds() {
            return Ok(Run { unbuilt: true, ..Run::default() });
        }
        if !self.build.is_empty() {
            let made = git(&self.root, &["ls-files", "-oi", "--exclude-standard", "--directory"])?;
            quietly(self.tar().arg("-czf").arg(archive).args(made.lines()))?;
        }
        let mut run = self.observe(&mut self.limited())?;
        // A test that fails by chance is no test that the change has broken.
        if run.failed.values().any(|failed| *failed) {
            let again = self.observe(&mut self.limited())?.failed;
            run.failed.iter_mut().for_each(|(test, it)| *it &= again.get(test) != Some(&false));
        }
        Ok(run)
    }

    /// As if it had just been built.
    pub fn restore_build(&self, archive: &Path) -> Result<()> {
        git(&self.root, &["clean", "-fdqX"])?;
        quietly(self.tar().arg("-xf").arg(archive))?;
        // Else a program could be older than its objects.
        let touch = "git ls-files -zoi --exclude-standard | xargs -0 touch -d \"$(date -Ins)\"";
        quietly(shell::command("sh").current_dir(&self.root).args(["-c", touch])).map(drop)
    }

    fn tar(&self) -> Command {
        let mut tar = shell::command("tar");
        tar.current_dir(&self.root);
        tar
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
