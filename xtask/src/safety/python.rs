//! pytest suites as subjects, with pytest-testmon as the peer.

use std::path::Path;

use anyhow::{Context, Result};

use super::subject::{Run, Subject, tracked};
use crate::suites::{self, PythonSuite, quietly};

pub fn fetch(suite: &PythonSuite, parent: &Path) -> Result<Subject> {
    let root = suite.unpack(parent)?;
    let mut command = suite.command(suites::PYTHON)?;
    let options = ["--tb=no", "--color=no", "-rE", "--continue-on-collection-errors", "-v"];
    command.extend(options.map(String::from));
    command.push("--override-ini=console_output_style=classic".into());
    Ok(Subject {
        title: format!("{}-{}", suite.name, suite.version),
        files: tracked(&root, &[])?,
        root,
        command,
        forget_build: String::new(),
        build: Vec::new(),
        limits: &["--cpu=40", "--data=2000000000"],
        parse: |output, _| parse_pytest(output),
        is_python: true,
        // It crashes on the code of templates.
        has_testmon: suite.name != suites::JINJA.name,
    })
}

impl Subject {
    fn testmon(&self, data: &Path) -> Result<std::process::Command> {
        let mut command = self.limited();
        command.env("PYTHONPATH", suites::testmon(suites::PYTHON)?).env("TESTMON_DATAFILE", data);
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
}
