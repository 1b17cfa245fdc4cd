//! rtrace's own nextest suite as a subject.

use std::path::Path;

use anyhow::Result;

use super::subject::{Run, Subject, tracked};
use crate::shell;
use crate::suites::{self, git, quietly};

/// The crates whose tests need no privilege and rebuild in seconds.
const CRATES: [&str; 3] = ["model", "index", "tracer"];

pub fn fetch(revision: &str, parent: &Path) -> Result<Subject> {
    let commit = git(shell::repository(), &["rev-parse", "--short=7", "--verify", revision])?;
    let title = format!("rtrace-{}", commit.trim());
    let root = parent.join(&title);
    if !root.exists() {
        quietly(shell::command("git").args(["clone", "-q"]).args([shell::repository(), &root]))?;
        git(&root, &["checkout", "-q", commit.trim()])?;
    }
    suites::reset(&root)?;
    let nextest = "cargo nextest run --target-dir target --no-fail-fast --color never \
            --status-level all --final-status-level none --failure-output never";
    let packages = CRATES.map(|name| format!("--package=rtrace-{name}"));
    Ok(Subject {
        title,
        files: tracked(&root, &CRATES)?,
        root,
        forget_build: format!("cargo clean --target-dir=target {}", packages.join(" ")),
        command: nextest.split_whitespace().map(String::from).chain(packages).collect(),
        build: Vec::new(),
        limits: &["--cpu=100", "--data=8000000000"],
        parse: |_, messages| parse_nextest(messages),
        is_python: false,
        has_testmon: false,
    })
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
    fn a_nextest_test_that_dies_has_failed() {
        let run = parse_nextest(
            "  PASS [  0.1s] (1/2) rtrace-index a::b\n  SIGKILL [ 9.0s] (2/2) rtrace-index::store c\n",
        );
        let expected =
            [("rtrace-index a::b".into(), false), ("rtrace-index::store c".into(), true)];
        assert_eq!(run.failed, expected.into());
    }
}
