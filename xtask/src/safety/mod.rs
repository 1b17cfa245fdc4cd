//! Breaks real suites at random, and checks that selection keeps every test that then fails.
//!
//! The full runs do not involve rtrace, so they are kept: a second trial only asks rtrace again.

mod change;
mod own;
mod python;
mod subject;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::change::Change;
use self::subject::{Name, Run, Subject};
use crate::shell;
use crate::suites::{self, quietly};

/// Change real suites at random, and check that selection keeps every test that then fails
#[derive(Args)]
pub struct Safety {
    /// The suites to try
    #[arg(long, value_enum, value_delimiter = ',', default_value = "tomlkit,sqlparse,rtrace")]
    subject: Vec<Name>,
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// How many changes to make to each suite
    #[arg(long, default_value_t = 36)]
    changes: u64,
    /// The commit of rtrace whose suite is a subject
    #[arg(long, default_value = "HEAD")]
    revision: String,
    /// Try this binary instead of a fresh release build
    #[arg(long, value_name = "FILE")]
    rtrace: Option<PathBuf>,
    /// Only make and keep the full runs
    #[arg(long)]
    prepare: bool,
}

/// What happens after one change, found without rtrace.
#[derive(Serialize, Deserialize)]
struct Truth {
    full: Run,
    testmon: Option<Run>,
}

/// How one selector did over all the changes to a suite.
#[derive(Default)]
struct Score {
    changes_with_a_miss: usize,
    missed_tests: usize,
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

impl Safety {
    pub fn execute(self) -> Result<()> {
        let folder = shell::target("safety");
        std::fs::create_dir_all(&folder)?;
        let rtrace = (!self.prepare).then(|| suites::rtrace_binary(self.rtrace.as_deref()));
        let rtrace = rtrace.transpose()?;
        let (mut table, mut misses) = (String::new(), 0);
        for name in &self.subject {
            let subject = name.fetch(&self.revision, &folder)?;
            let results = folder.join("results").join(&subject.title);
            let (before, trials) = self.run_in_full(&subject, &results)?;
            if let Some(rtrace) = &rtrace {
                misses += judge(rtrace, &subject, &before, &trials, &mut table)?;
            }
        }
        if rtrace.is_some() {
            println!(
                "\n| Suite | Tests | Changes | Breaking | Selector | Changes with a miss \
                 | Tests missed | Mean share selected |\n{}|\n{table}",
                "|---".repeat(8)
            );
        }
        ensure!(misses == 0, "rtrace would have skipped {misses} failing or new tests");
        Ok(())
    }

    fn run_in_full(
        &self,
        subject: &Subject,
        results: &Path,
    ) -> Result<(Run, Vec<(Change, Truth)>)> {
        let testmon = results.join("testmon/data");
        std::fs::create_dir_all(results.join("testmon"))?;
        let before = kept(&results.join("unchanged.json"), "unchanged", || {
            let run = subject.run_in_full()?;
            let passes = !run.broken && run.failed.values().all(|failed| !failed);
            let command = subject.command.join(" ");
            ensure!(passes, "`{command}` fails in {} with no change", subject.root.display());
            if subject.is_python {
                subject.record_with_testmon(&testmon)?;
            }
            suites::reset(&subject.root)?;
            Ok(run)
        })?;
        let mut trials = Vec::new();
        let changes = Change::series(&subject.root, &subject.files, self.seed, self.changes)?;
        for (number, change) in changes.into_iter().enumerate() {
            let file = results.join(format!("{}-{number}.json", self.seed));
            let truth = kept(&file, &change.description, || {
                eprintln!("{} {number}: running after {}", subject.title, change.description);
                change.apply(&subject.root)?;
                let testmon =
                    subject.is_python.then(|| subject.ask_testmon(&testmon)).transpose()?;
                let full = subject.run_in_full()?;
                suites::reset(&subject.root)?;
                Ok(Truth { full, testmon })
            })?;
            trials.push((change, truth));
        }
        Ok((before, trials))
    }
}

/// Reads a result from `file` if it is there under this key, and otherwise makes and stores it.
fn kept<T: Serialize + DeserializeOwned>(
    file: &Path,
    key: &str,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let stored = std::fs::read(file).unwrap_or_default();
    if let Ok((stored_key, result)) = serde_json::from_slice::<(String, T)>(&stored)
        && stored_key == key
    {
        return Ok(result);
    }
    let result = make()?;
    std::fs::write(file, serde_json::to_vec(&(key, &result))?)?;
    Ok(result)
}

/// Records the suite once and selects after each change. Returns how many tests rtrace missed.
fn judge(
    rtrace: &Path,
    subject: &Subject,
    before: &Run,
    trials: &[(Change, Truth)],
    table: &mut String,
) -> Result<usize> {
    let scratch = tempfile::tempdir()?;
    let rtrace = || {
        let mut command = shell::command(rtrace);
        command.current_dir(&subject.root).env("RTRACE_INDEX", scratch.path().join("index"));
        command
    };
    quietly(shell::command("sh").current_dir(&subject.root).args(["-ec", &subject.forget_build]))?;
    quietly(rtrace().args(["run", "--"]).args(&subject.command))?;
    suites::reset(&subject.root)?;
    // If the two sides named tests differently, no miss could ever show.
    let idle = skipped(&mut rtrace())?;
    ensure!(!idle.is_empty(), "rtrace skips no test of {} with no change", subject.title);
    let stranger = idle.iter().find(|test| !before.failed.contains_key(*test));
    ensure!(stranger.is_none(), "rtrace names a test that the runner does not: {stranger:?}");
    println!(
        "{}: with no change, rtrace skips {} of {}",
        subject.title,
        idle.len(),
        before.failed.len()
    );

    let (mut ours, mut theirs, mut breaking) = (Score::default(), Score::default(), 0);
    for (change, truth) in trials {
        change.apply(&subject.root)?;
        let skipped = skipped(&mut rtrace())?;
        let mut tests = Tests::compare(before, &truth.full);
        breaking += usize::from(!tests.needed.is_empty());
        // A failed build stops unrelated tests too. Selection must name some test, and fail as well.
        if truth.full.broken && !subject.is_python && skipped.len() < tests.all.len() {
            let selective =
                subject.observe(rtrace().args(["select", "--"]).args(&subject.command))?;
            tests.needed.retain(|test| !(selective.broken && skipped.contains(*test)));
        }
        suites::reset(&subject.root)?;
        let missed = ours.add(&tests, |test| skipped.contains(test));
        let selected = tests.all.iter().filter(|test| !skipped.contains(**test)).count();
        println!("{:5} needed {selected:5} selected  {}", tests.needed.len(), change.description);
        missed.iter().for_each(|test| println!("      MISSED {test}"));
        if let Some(testmon) = &truth.testmon {
            theirs.add(&tests, |test| !testmon.failed.contains_key(test) && !testmon.blocks(test));
        }
    }
    let start =
        format!("| {} | {} | {} | {breaking}", subject.title, before.failed.len(), trials.len());
    table.push_str(&format!("{start} | rtrace | {ours} |\n"));
    if subject.is_python {
        table.push_str(&format!("| | | | | pytest-testmon | {theirs} |\n"));
    }
    Ok(ours.missed_tests)
}

/// The tests that `rtrace select` would skip, named as their runner prints them.
fn skipped(rtrace: &mut Command) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Selection {
        skipped: Vec<Test>,
    }
    #[derive(Deserialize)]
    struct Test {
        id: String,
        unit: Option<String>,
    }
    let answer = quietly(rtrace.args(["select", "--format", "json"]))?;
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
