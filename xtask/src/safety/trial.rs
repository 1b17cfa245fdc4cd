//! Asks a selector about each change, and scores its answers against the full runs.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::change::Change;
use super::subject::{Run, Subject, Truth};
use crate::shell;
use crate::suites::{self, quietly};

/// How one selector did over all the changes to a suite.
#[derive(Default)]
pub struct Score {
    changes_with_a_miss: usize,
    pub missed_tests: usize,
    shares: Vec<f64>,
}

impl Score {
    /// Returns the missed tests.
    fn add<'a>(&mut self, tests: &Tests<'a>, skips: impl Fn(&str) -> bool) -> Vec<&'a str> {
        let missed: Vec<&str> = tests.needed.iter().copied().filter(|test| skips(test)).collect();
        self.changes_with_a_miss += usize::from(!missed.is_empty());
        self.missed_tests += missed.len();
        let selected = tests.all.iter().filter(|test| !skips(test)).count();
        self.shares.push(100.0 * selected as f64 / tests.all.len() as f64);
        missed
    }

    fn report(&mut self, tests: &Tests, skipped: &BTreeSet<String>, what: &str) {
        let selected = tests.all.iter().filter(|test| !skipped.contains(**test)).count();
        println!("{:5} needed {selected:5} selected  {what}", tests.needed.len());
        let missed = self.add(tests, |test| skipped.contains(test));
        missed.iter().for_each(|test| println!("      MISSED {test}"));
    }
}

impl fmt::Display for Score {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mean = self.shares.iter().sum::<f64>() / self.shares.len() as f64;
        write!(out, "{} | {} | {mean:.1}%", self.changes_with_a_miss, self.missed_tests)
    }
}

struct Tests<'a> {
    all: BTreeSet<&'a str>,
    /// Those that fail or are new.
    needed: BTreeSet<&'a str>,
}

impl<'a> Tests<'a> {
    fn compare(before: &'a Run, after: &'a Run) -> Self {
        let all: BTreeSet<&str> =
            before.failed.keys().chain(after.failed.keys()).map(String::as_str).collect();
        let is_needed = |test: &&str| {
            !before.failed.contains_key(*test)
                || after.failed.get(*test).copied().unwrap_or_else(|| after.blocks(test))
        };
        Self { needed: all.iter().copied().filter(is_needed).collect(), all }
    }
}

pub struct Trial<'a> {
    pub subject: &'a Subject,
    pub before: &'a Run,
    pub changes: &'a [(Change, Truth)],
}

impl Trial<'_> {
    /// The first cells of its row.
    pub fn describe(&self) -> String {
        let needs = |truth: &Truth| !Tests::compare(self.before, &truth.full).needed.is_empty();
        let breaking = self.changes.iter().filter(|(_, truth)| needs(truth)).count();
        let (title, tests) = (&self.subject.title, self.before.failed.len());
        format!("| {title} | {tests} | {} | {breaking}", self.changes.len())
    }

    pub fn testmon(&self) -> Score {
        let mut score = Score::default();
        for (_, truth) in self.changes {
            if let Some(run) = &truth.testmon {
                let tests = Tests::compare(self.before, &truth.full);
                score.add(&tests, |test| !run.failed.contains_key(test) && !run.blocks(test));
            }
        }
        score
    }

    /// Records the suite once, and selects after each change. With a build, it also selects after that.
    pub fn judge(&self, rtrace: &Path, detail: &str) -> Result<(Score, Option<Score>)> {
        let (Self { subject, before, changes }, scratch) = (self, tempfile::tempdir()?);
        let rtrace = || {
            let mut command = shell::command(rtrace);
            command.current_dir(&subject.root).env("RTRACE_INDEX", scratch.path().join("index"));
            command
        };
        let forget = ["-ec", &subject.forget_build];
        quietly(shell::command("sh").current_dir(&subject.root).args(forget))?;
        ensure!(subject.builds(), "{} does not build", subject.title);
        quietly(rtrace().args(["run", "--detail", detail, "--"]).args(&subject.command))?;
        suites::reset(&subject.root)?;
        // If the two sides named tests differently, no miss could ever show.
        let idle = skipped(&mut rtrace(), &[])?;
        ensure!(!idle.is_empty(), "rtrace skips no test of {} with no change", subject.title);
        let stranger = idle.iter().find(|test| !before.failed.contains_key(*test));
        ensure!(stranger.is_none(), "rtrace names a test that the runner does not: {stranger:?}");
        let (title, all) = (&subject.title, before.failed.len());
        println!("{title} at {detail}: with no change, rtrace skips {} of {all}", idle.len());

        // A build changes what later selections see, so none is made until all are in.
        let mut answers = Vec::new();
        for (change, _) in *changes {
            change.apply(&subject.root)?;
            answers.push(skipped(&mut rtrace(), &[])?);
            suites::reset(&subject.root)?;
        }
        let (mut score, mut built) = (Score::default(), None);
        for ((change, truth), unbuilt) in changes.iter().zip(answers) {
            change.apply(&subject.root)?;
            let once_built = truth.built.as_ref().map(|archive| {
                subject.restore_build(archive).and_then(|()| skipped(&mut rtrace(), &["--built"]))
            });
            // A failed build or a dead runner stops unrelated tests too. The selected run must end so too.
            let dies_too = truth.full.broken && !subject.is_python && !unbuilt.is_empty() && {
                let mut run = rtrace();
                run.args(["select", "--"]).args(&subject.command);
                subject.observe(&mut subject.limit(&run))?.broken
            };
            let report = |score: &mut Score, skipped: &BTreeSet<String>, what: &str| {
                let mut tests = Tests::compare(before, &truth.full);
                tests.needed.retain(|test| !(dies_too && skipped.contains(*test)));
                score.report(&tests, skipped, what);
            };
            report(&mut score, &unbuilt, &change.description);
            if let Some(skipped) = once_built.transpose()? {
                let what = format!("built, {}", change.description);
                report(built.get_or_insert_with(Score::default), &skipped, &what);
            }
            suites::reset(&subject.root)?;
        }
        if built.is_some() {
            suites::git(&subject.root, &["clean", "-fdqX"])?;
        }
        Ok((score, built))
    }
}

/// The tests that `rtrace select` would skip, named as their runner prints them.
fn skipped(rtrace: &mut Command, flags: &[&str]) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Selection {
        skipped: Vec<Test>,
    }
    #[derive(Deserialize)]
    struct Test {
        id: String,
        unit: Option<String>,
    }
    let answer = quietly(rtrace.args(["select", "--format", "json"]).args(flags))?;
    let selection: Selection =
        serde_json::from_str(&answer).context("cannot read the selection")?;
    let name =
        |test: Test| format!("{} {}", test.unit.unwrap_or_default(), test.id).trim_start().into();
    Ok(selection.skipped.into_iter().map(name).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipping_a_failing_new_or_uncollectable_test_is_a_miss() {
        let run = |tests: &[(&str, bool)]| Run {
            failed: tests.iter().map(|(id, failed)| (id.to_string(), *failed)).collect(),
            ..Run::default()
        };
        let before =
            run(&[("a::fails", false), ("a::fine", false), ("a::gone", false), ("b::t", false)]);
        let mut after = run(&[("a::fails", true), ("a::fine", false), ("a::new", false)]);
        after.broken_files.insert("b".into());
        let tests = Tests::compare(&before, &after);
        assert_eq!(Score::default().add(&tests, |_| true), ["a::fails", "a::new", "b::t"]);
        assert!(Score::default().add(&tests, |test| test == "a::fine").is_empty());
    }
}
