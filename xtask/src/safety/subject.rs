//! A suite under trial: how to get it, and what its runner says without rtrace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::shell;
use crate::suites::{self, PythonSuite, git, quietly};

/// The crates of rtrace whose tests need no privilege and rebuild in seconds.
const OWN_CRATES: [&str; 3] = ["index", "runners", "tracer"];

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    Tomlkit,
    Sqlparse,
    Rtrace,
}

pub struct Subject {
    /// With its version.
    pub title: String,
    pub root: PathBuf,
    pub command: Vec<String>,
    /// The files that may be changed.
    pub files: Vec<String>,
    pub is_python: bool,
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
}

impl Run {
    /// Whether the run got no further than an error in the way of this test.
    pub fn blocks(&self, test: &str) -> bool {
        self.broken || self.broken_files.contains(test.split("::").next().unwrap_or(test))
    }
}

impl Subject {
    pub fn fetch(name: Name, revision: &str, parent: &Path) -> Result<Self> {
        match name {
            Name::Tomlkit => Self::python(&suites::TOMLKIT, parent),
            Name::Sqlparse => Self::python(&suites::SQLPARSE, parent),
            Name::Rtrace => Self::own(revision, parent),
        }
    }

    fn python(suite: &PythonSuite, parent: &Path) -> Result<Self> {
        let root = suite.unpack(parent)?;
        let mut command = suite.command()?;
        let options = ["--tb=no", "--color=no", "-rE", "--continue-on-collection-errors", "-v"];
        command.extend(options.map(String::from));
        command.push("--override-ini=console_output_style=classic".into());
        let title = format!("{}-{}", suite.name, suite.version);
        Ok(Self { title, files: tracked(&root, &[])?, root, command, is_python: true })
    }

    fn own(revision: &str, parent: &Path) -> Result<Self> {
        let commit = git(shell::repository(), &["rev-parse", "--short=7", "--verify", revision])?;
        let title = format!("rtrace-{}", commit.trim());
        let root = parent.join(&title);
        if !root.exists() {
            quietly(
                shell::command("git").args(["clone", "-q"]).args([shell::repository(), &root]),
            )?;
            git(&root, &["checkout", "-q", commit.trim()])?;
        }
        suites::reset(&root)?;
        let nextest = "cargo nextest run --target-dir target --no-fail-fast --color never \
            --status-level all --final-status-level none --failure-output never";
        let packages = OWN_CRATES.map(|name| format!("--package=rtrace-{name}"));
        let command = nextest.split_whitespace().map(String::from).chain(packages).collect();
        Ok(Self { title, files: tracked(&root, &OWN_CRATES)?, root, command, is_python: false })
    }

    /// Makes the next run build the suite's own code again.
    pub fn forget_build(&self) -> Result<()> {
        if !self.is_python {
            let packages = OWN_CRATES.map(|name| format!("--package=rtrace-{name}"));
            let mut cargo = shell::command("cargo");
            quietly(
                cargo.current_dir(&self.root).args(["clean", "--target-dir=target"]).args(packages),
            )?;
        }
        Ok(())
    }

    /// A change may cause an endless loop, so each process has limited CPU time and memory.
    fn limited(&self) -> Command {
        let limits = if self.is_python {
            ["--cpu=40", "--data=2000000000"]
        } else {
            ["--cpu=100", "--data=8000000000"]
        };
        let mut command = shell::command("prlimit");
        command.current_dir(&self.root).args(limits).args(&self.command);
        command
    }

    pub fn run_in_full(&self) -> Result<Run> {
        self.observe(&mut self.limited())
    }

    fn testmon(&self, data: &Path) -> Result<Command> {
        let plugin = suites::downloads().join("testmon");
        if !plugin.exists() {
            let mut pip = shell::command(suites::python()?);
            pip.args(["-m", "pip", "install", "--no-deps", "pytest-testmon==2.4.2", "coverage"]);
            quietly(pip.arg("--target").arg(&plugin))?;
        }
        let mut command = self.limited();
        command.env("PYTHONPATH", plugin).env("TESTMON_DATAFILE", data);
        command.arg("--testmon-forceselect");
        Ok(command)
    }

    pub fn record_with_testmon(&self, data: &Path) -> Result<()> {
        quietly(&mut self.testmon(data)?).map(drop)
    }

    /// The tests that pytest-testmon would run. It gets a copy of its data, which it would update.
    pub fn ask_testmon(&self, data: &Path) -> Result<Run> {
        let scratch = tempfile::tempdir()?;
        for entry in std::fs::read_dir(data.parent().context("the data has no folder")?)? {
            let entry = entry?;
            std::fs::copy(entry.path(), scratch.path().join(entry.file_name()))?;
        }
        let copy = scratch.path().join(data.file_name().unwrap_or_default());
        self.observe(self.testmon(&copy)?.args(["--collect-only", "-qq"]))
    }

    fn observe(&self, command: &mut Command) -> Result<Run> {
        let output = command.stdin(Stdio::null()).output().context("cannot run prlimit")?;
        let mut run = if self.is_python {
            parse_pytest(&String::from_utf8_lossy(&output.stdout))
        } else {
            parse_nextest(&String::from_utf8_lossy(&output.stderr))
        };
        const NOTHING_TO_RUN: i32 = 5;
        run.broken = run.failed.is_empty()
            && run.broken_files.is_empty()
            && !matches!(output.status.code(), Some(0 | NOTHING_TO_RUN));
        Ok(run)
    }
}

fn tracked(root: &Path, folders: &[&str]) -> Result<Vec<String>> {
    let listing = git(root, &[&["ls-files", "-z", "--"], folders].concat())?;
    let files = listing.split_terminator('\0').map(String::from);
    Ok(files
        .filter(|file| root.join(file).symlink_metadata().is_ok_and(|it| it.is_file()))
        .collect())
}

fn parse_pytest(output: &str) -> Run {
    const VERDICTS: [&str; 6] = [" PASSED", " FAILED", " ERROR", " SKIPPED", " XFAIL", " XPASS"];
    let mut run = Run::default();
    for line in output.lines() {
        if let Some(error) = line.strip_prefix("ERROR ") {
            let file = error.split(' ').next().filter(|file| file.ends_with(".py"));
            run.broken_files.extend(file.map(String::from));
        } else if line.split(' ').next().is_some_and(|start| start.contains(".py::")) {
            let end = VERDICTS.iter().filter_map(|verdict| line.rfind(verdict)).max();
            let (test, verdict) = line.split_at(end.unwrap_or(line.trim_end().len()));
            *run.failed.entry(test.into()).or_default() |=
                matches!(verdict.trim(), "FAILED" | "ERROR" | "");
        }
    }
    run
}

/// A line is a verdict, a time in brackets, a count, the binary and the test.
fn parse_nextest(output: &str) -> Run {
    let mut run = Run::default();
    for (verdict, rest) in output.lines().filter_map(|line| line.trim().split_once(" [")) {
        let words: Vec<&str> = rest.split_whitespace().collect();
        if let [.., binary, test] = words[..]
            && binary.starts_with("rtrace")
            && verdict.chars().all(|letter| letter.is_ascii_uppercase())
            && !matches!(verdict, "START" | "SLOW")
        {
            let failed = !matches!(verdict, "PASS" | "LEAK" | "SKIP");
            *run.failed.entry(format!("{binary} {test}")).or_default() |= failed;
        }
    }
    run
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pytest_failures_hangs_and_collection_errors_all_count() {
        let run = parse_pytest(
            "t.py::a[x y] PASSED\nt.py::b FAILED\nt.py::c PASSED\nt.py::c ERROR\n\
             t.py::d XFAIL (known)\nERROR u.py - ImportError\nt.py::e ",
        );
        let failed: Vec<_> = run.failed.iter().map(|(id, failed)| (&id[6..], *failed)).collect();
        let expected = [("a[x y]", false), ("b", true), ("c", true), ("d", false), ("e", true)];
        assert_eq!(failed, expected);
        assert!(run.blocks("u.py::f") && !run.blocks("t.py::d"));
    }

    #[test]
    fn a_nextest_test_that_dies_has_failed() {
        let run = parse_nextest(
            "  PASS [  0.1s] (1/2) rtrace-index a::b\n  SIGKILL [ 9.0s] (2/2) rtrace-index::store c\n",
        );
        let expected =
            [("rtrace-index a::b".into(), false), ("rtrace-index::store c".into(), true)];
        assert_eq!(run.failed, expected.into());
    }
}
