//! Breaks real suites at random, and checks that selection keeps every test that then fails.
//!
//! The full runs do not involve rtrace, so they are kept: a second trial only asks rtrace again.

mod change;
mod cmake;
mod commons_csv;
mod name;
pub mod own;
mod python;
mod shapes;
mod subject;
mod trial;
pub mod zod;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::change::Change;
pub use self::name::Name;
pub use self::subject::{Run, Subject, Truth};
use self::trial::Trial;
use crate::shell;
use crate::suites;

const SEED: u32 = 1;
const CHANGES: u64 = 102;

type Changes = Vec<(Change, Truth)>;

/// Change real suites at random, and check that selection keeps every test that then fails
#[derive(Args)]
pub struct Safety {
    /// Try only these suites
    #[arg(long, value_enum, value_delimiter = ',')]
    subject: Vec<Name>,
    /// Record each suite at these details
    #[arg(long, value_delimiter = ',', default_value = "kernel,files,functions")]
    detail: Vec<String>,
    #[arg(long, default_value_t = SEED)]
    seed: u32,
    /// How many changes to make to each suite
    #[arg(long, default_value_t = CHANGES)]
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
    /// Leave out pytest-testmon, which doubles the time
    #[arg(long)]
    no_peer: bool,
}

impl Safety {
    pub fn execute(self) -> Result<()> {
        let rtrace = (!self.prepare).then(|| suites::rtrace_binary(self.rtrace.as_deref()));
        let rtrace = rtrace.transpose()?;
        let (mut table, mut misses) = (String::new(), 0);
        for name in if self.subject.is_empty() { Name::value_variants() } else { &self.subject } {
            let (subject, before, trials) =
                run_in_full(*name, &self.revision, self.seed, self.changes, !self.no_peer)?;
            if let Some(rtrace) = &rtrace {
                let trial = Trial { subject: &subject, before: &before, changes: &trials };
                let mut rows = Vec::new();
                for detail in &self.detail {
                    let (plain, built) = trial.judge(rtrace, detail)?;
                    rows.push((format!("`{detail}`"), plain));
                    rows.extend(built.map(|score| (format!("`{detail}`, `--built`"), score)));
                }
                misses += rows.iter().map(|(_, score)| score.missed_tests).sum::<usize>();
                rows.extend(
                    subject.has_testmon.then(|| ("pytest-testmon".into(), trial.testmon())),
                );
                let mut start = trial.describe();
                for (selector, score) in rows {
                    table.push_str(&format!("{start} | {selector} | {score} |\n"));
                    start = "| | | |".into();
                }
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

    /// The full runs of the usual trial.
    pub fn truth(name: Name) -> Result<(Subject, Run, Changes)> {
        run_in_full(name, "HEAD", SEED, CHANGES, true)
    }
}

fn run_in_full(
    name: Name,
    revision: &str,
    seed: u32,
    count: u64,
    with_peer: bool,
) -> Result<(Subject, Run, Changes)> {
    let folder = shell::target("safety");
    std::fs::create_dir_all(&folder)?;
    let mut subject = name.fetch(revision, &folder)?;
    subject.has_testmon &= with_peer;
    let results = folder.join("results").join(&subject.title);
    let peer = results.join("testmon");
    std::fs::create_dir_all(&peer)?;
    let before = kept(&results.join("unchanged.json"), "unchanged", || {
        let run = subject.run_in_full(&results.join("unchanged.tgz"))?;
        let passes = !run.broken && !run.unbuilt && run.failed.values().all(|failed| !failed);
        let command = subject.command.join(" ");
        ensure!(passes, "`{command}` fails in {} with no change", subject.root.display());
        suites::reset(&subject.root).map(|()| run)
    })?;
    let data = peer.join("data");
    if subject.has_testmon && !data.exists() {
        subject.record_with_testmon(&data)?;
        suites::reset(&subject.root)?;
    }
    let mut trials = Vec::new();
    let changes = Change::series(&subject.root, &subject.files, seed, count)?;
    for (number, change) in changes.into_iter().enumerate() {
        let after = |what: &str, run: &dyn Fn() -> Result<Run>| {
            kept(&results.join(format!("{seed}-{number}-{what}.json")), &change.description, || {
                eprintln!("{} {number}: {what} after {}", subject.title, change.description);
                change.apply(&subject.root)?;
                let run = run()?;
                suites::reset(&subject.root).map(|()| run)
            })
        };
        let archive = results.join(format!("{seed}-{number}-built.tgz"));
        let full = after("tests", &|| subject.run_in_full(&archive))?;
        let built = (!full.unbuilt && archive.exists()).then_some(archive);
        let testmon = subject.has_testmon.then(|| after("testmon", &|| subject.ask_testmon(&data)));
        let truth = Truth { full, testmon: testmon.transpose()?, built };
        trials.push((change, truth));
    }
    Ok((subject, before, trials))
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
