//! `cargo xtask test`.

mod needs;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use self::needs::Need;
use crate::shell::{Run, WITH_TESTS, cargo, command, target};
use crate::suites::rtrace_binary;
use crate::tools;

/// The folders of `target` that the tests put before the `PATH`.
const PROGRAMS: [&str; 3] = ["debug", "tools/venv/bin", "tools/node/node_modules/.bin"];
const BINARY: &str = "RTRACE_BINARY";
const LEFT_OUT: &str = "left-out.txt";

/// Install the test tools, run each test that this machine can, and name the others.
#[derive(clap::Args)]
pub struct Test {
    /// Test the release build, and fail if a tool cannot be installed or a test would be left out.
    #[arg(long)]
    all: bool,
    /// Run only the tests whose names contain one of these, and no doctests.
    filters: Vec<String>,
}

struct Case {
    name: String,
    /// As [`Need::tests`] matches it.
    path: String,
}

impl Test {
    pub fn execute(self) -> Result<()> {
        self.install_tools()?;
        cargo().args(["build", "--locked"]).args(WITH_TESTS).run()?;
        let cases = self.list()?;
        let (possible, left_out) = sort_out(&cases)?;
        let summary = report(&left_out, cases.len() - possible.len())?;
        ensure!(
            !self.all || left_out.is_empty(),
            "--all allows no test to be left out.\n{summary}"
        );
        if self.filters.is_empty() {
            check_needs_are_current(&cases)?;
            cargo().args(["test", "--locked", "--workspace", "--doc", "--quiet"]).run()?;
        }
        ensure!(!possible.is_empty(), "no test is left to run.\n{summary}");
        let mut nextest = cargo();
        nextest.args(["nextest", "run", "--locked", "--workspace", "--no-fail-fast"]);
        if self.all {
            let named = std::env::var_os(BINARY).map(PathBuf::from);
            nextest.env(BINARY, rtrace_binary(named.as_deref())?);
        }
        let status = nextest.args(["--", "--exact"]).args(possible).status()?;
        eprintln!("{summary}");
        ensure!(status.success(), "some tests failed");
        Ok(())
    }

    fn install_tools(&self) -> Result<()> {
        for install in tools::FOR_TESTS {
            match install() {
                Err(error) if self.all => return Err(error),
                Err(error) => eprintln!("xtask: going on without some tools: {error:#}"),
                Ok(()) => {}
            }
        }
        tools::NEXTEST.install_if_missing()
    }

    fn list(&self) -> Result<Vec<Case>> {
        let list = ["nextest", "list", "--locked", "--workspace", "--message-format", "json"];
        let listing = cargo().args(list).arg("--run-ignored=all").args(&self.filters).read()?;
        let listing: Value = serde_json::from_str(&listing)?;
        let suites = listing["rust-suites"].as_object().context("nextest listed no suites")?;
        let mut cases = Vec::new();
        for (binary, suite) in suites {
            for (name, case) in suite["testcases"].as_object().into_iter().flatten() {
                ensure!(case["ignored"] == false, "no test may be ignored, and {name} is");
                if case["filter-match"]["status"] == "matches" {
                    cases.push(Case { name: name.clone(), path: format!("{binary}::{name}::") });
                }
            }
        }
        Ok(cases)
    }
}

/// The names of the tests that cannot run, by what they lack.
type LeftOut<'a> = BTreeMap<&'static str, Vec<&'a str>>;

/// The tests that this machine can run, and the others.
fn sort_out(cases: &[Case]) -> Result<(Vec<&str>, LeftOut<'_>)> {
    let (mut possible, mut left_out, mut met) = (Vec::new(), LeftOut::new(), BTreeMap::new());
    for case in cases {
        let mut can_run = true;
        for need in needs::of(&case.path) {
            if !met.contains_key(need.what) {
                met.insert(need.what, is_met(need)?);
            }
            if !met[need.what] {
                left_out.entry(need.what).or_default().push(&case.name);
                can_run = false;
            }
        }
        possible.extend(can_run.then_some(case.name.as_str()));
    }
    Ok((possible, left_out))
}

fn is_met(need: &Need) -> Result<bool> {
    let (folder, path) = (tempfile::tempdir()?, std::env::var_os("PATH").unwrap_or_default());
    let path = PROGRAMS.into_iter().map(target).chain(std::env::split_paths(&path));
    let mut check = command("sh");
    check.args(["-ec", need.check]).current_dir(&folder);
    check.env("PATH", std::env::join_paths(path)?).env("TOOLS", target("tools"));
    // Under sudo, rtrace would become a user who cannot enter the folder.
    Ok(check.env_remove("SUDO_UID").succeeds())
}

/// Writes the names to a file, and gives the summary.
fn report(left_out: &LeftOut, count: usize) -> Result<String> {
    let (mut names, mut reasons) = (String::new(), String::new());
    for (what, tests) in left_out {
        names += &format!("These need {what}:\n  {}\n", tests.join("\n  "));
        reasons += &format!("\n{:>5} need {what}", tests.len());
    }
    fs::write(target(LEFT_OUT), names)?;
    Ok(match count {
        0 => "No test was left out.".into(),
        _ => format!("Tests left out: {count}. target/{LEFT_OUT} names each.{reasons}"),
    })
}

/// A test that has been renamed would else lose its need unnoticed.
fn check_needs_are_current(cases: &[Case]) -> Result<()> {
    let parts = needs::all().flat_map(Need::parts).map(|part| part.trim_start_matches('!'));
    let stale = Vec::from_iter(parts.filter(|part| !cases.iter().any(|it| it.path.contains(part))));
    ensure!(stale.is_empty(), "xtask/src/test/needs.rs has {stale:?}, which is in no test's name");
    Ok(())
}
