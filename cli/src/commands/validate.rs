use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use rtrace_model::{Graph, Outcome, TestEntry, TestName};
use rtrace_selector::json::SCHEMA;
use rtrace_selector::select::{Verdicts, bring_writers};
use rtrace_selector::validation::{self, ValidationRun};
use rtrace_tracer::{Command, Ended, Untraced};

use crate::exit::Exit;
use crate::failure_hook::OnFailure;
use crate::history;
use crate::output::{self, Format, count, print_json, say, shown};
use crate::plan::duration;
use crate::plan::flags::{Request, Selecting};
use crate::recorder::{Outside, Tracing};
use crate::workspace::{Location, Workspace};

/// Run every test, and check that selection would have skipped no failure
///
/// A failure that selection would have skipped is run once more, to tell a flaky test from a real miss.
/// Exits 1 only for a real miss. No manifest is changed.
#[derive(Args)]
pub struct Validate {
    /// The file that gets one record for each run [default: .rtrace/validation.jsonl under the root]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Total the records in the log, and run nothing
    #[arg(long, conflicts_with_all = ["command", "selecting"])]
    summary: bool,
    /// The form of the summary
    #[arg(long, value_enum, default_value = "text", conflicts_with = "command")]
    format: Format,
    /// What to do with files outside the root
    #[arg(long, value_enum, default_value = "track")]
    outside: Outside,
    /// The test command and its arguments
    #[arg(
        last = true,
        required_unless_present = "summary",
        value_name = "CMD",
        conflicts_with = "shard"
    )]
    command: Vec<OsString>,
    #[command(flatten)]
    on_failure: OnFailure,
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    tracing: Tracing,
}

impl Validate {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let workspace = location.open()?;
        let path =
            self.log.clone().unwrap_or_else(|| workspace.own_folder().join("validation.jsonl"));
        if self.summary {
            return summarise(&path, self.format);
        }
        let unwritable =
            || format!("cannot write the log {}. Name another with --log", path.display());
        let mut log = std::fs::File::options()
            .create(true)
            .append(true)
            .open(&path)
            .with_context(unwritable)?;
        let request = Request {
            workspace: &workspace,
            command: &self.command,
            outside: self.outside,
            all_reasons: false,
        };
        let mut plan = self.selecting.plan_run(request);
        // Only the plugins' evidence shows what a selected run would have learned.
        let is_watched = rtrace_selector::select::is_watched(&plan.graph);
        let runner = Untraced::new()?;
        let (ended, full) = self.trial(&runner, &workspace, None, is_watched)?;
        if ended.interrupted {
            return Ok(Exit::Like(ended.status));
        }
        if is_watched {
            plan.follow_recording(&workspace.project, &full);
        }
        let selection = plan.selection();
        let is_failure = |test: &&TestEntry| test.outcome >= Outcome::Unknown;
        let skipped = || full.tests.iter().filter(|test| !selection.runs(&test.name));
        let suspects: BTreeSet<&TestName> =
            skipped().filter(is_failure).map(|test| &test.name).collect();
        let mut passed = BTreeSet::new();
        if !suspects.is_empty() {
            say!(
                "running {} again, which selection would have skipped",
                count(suspects.len(), "failed test")
            );
            let (ended, again) =
                self.trial(&runner, &workspace, Some(&with_writers(&full, &suspects)), false)?;
            if ended.interrupted {
                return Ok(Exit::Like(ended.status));
            }
            passed.extend(
                again
                    .tests
                    .into_iter()
                    .filter(|test| test.outcome == Outcome::Passed)
                    .map(|test| test.name),
            );
        }
        let mut attempts = history::attempts(full.tests.iter());
        attempts.extend(passed.iter().map(|name| (name.clone(), false)));
        history::keep(&workspace, plan.changed_files(), attempts);
        let labels = |flaky| {
            suspects
                .iter()
                .filter(|name| passed.contains(**name) == flaky)
                .map(|name| name.label().to_string())
                .collect()
        };
        let record = ValidationRun {
            schema: SCHEMA,
            time: humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string(),
            commit: full.recordings.first().and_then(|recording| recording.commit.clone()),
            suite: workspace.suite_of_run().to_string(),
            command_passed: ended.status.success(),
            tests: full.tests.len(),
            selected: full.tests.len() - skipped().count(),
            failures: full.tests.iter().filter(is_failure).count(),
            misses: labels(false),
            flaky: labels(true),
            seconds: full.tests.iter().fold(0.0, |sum, test| sum + test.duration.as_secs_f64()),
            seconds_saved: skipped().fold(0.0, |sum, test| sum + test.duration.as_secs_f64()),
        };
        // One write, so that records of jobs that run at once do not mix.
        log.write_all(format!("{}\n", serde_json::to_string(&record)?).as_bytes())
            .with_context(unwritable)?;
        report(&record);
        Ok(if record.misses.is_empty() { Exit::Success } else { Exit::CheckFailed })
    }

    /// Records the command into an index of its own, to learn how each test ends.
    fn trial(
        &self,
        runner: &Untraced,
        workspace: &Workspace,
        only: Option<&[TestName]>,
        with_evidence: bool,
    ) -> Result<(Ended, Graph)> {
        let folder = tempfile::Builder::new()
            .prefix(".rtrace-")
            .tempdir()
            .context("cannot make a temporary folder. Check TMPDIR")?;
        let (index, list) = (folder.path().join("index"), folder.path().join("only"));
        std::fs::write(&list, serde_json::to_vec(&only)?)?;
        let mut arguments = vec![std::env::current_exe()?.into(), "run".into()];
        arguments.extend((!with_evidence).then(|| "--detail=kernel".into()));
        for (flag, path) in
            [("--index", &index), ("--root", &workspace.project.root), ("--trial", &list)]
        {
            arguments.extend([flag.into(), path.into()]);
        }
        let failure_hook = self.on_failure.on_first_failure.clone().filter(|_| only.is_none());
        arguments
            .extend(failure_hook.into_iter().flat_map(|line| ["--on-first-failure".into(), line]));
        arguments.extend(
            self.tracing
                .flags()
                .into_iter()
                .chain(["--".into()])
                .chain(self.command.iter().cloned()),
        );
        let ended =
            runner.run(&Command { arguments, environment: std::env::vars_os().collect() })?;
        match Graph::open(&[index]) {
            Ok(graph)
                if ended.interrupted || graph.recordings.iter().any(|run| run.ending.is_some()) =>
            {
                Ok((ended, graph))
            }
            _ => bail!("the tests could not be run and traced, so nothing was validated"),
        }
    }
}

/// The suspects, and the tests whose files they read.
fn with_writers(graph: &Graph, suspects: &BTreeSet<&TestName>) -> Vec<TestName> {
    let failed = |test: &TestEntry| {
        Vec::from_iter(suspects.contains(&test.name).then(rtrace_selector::select::Reason::failed))
    };
    let mut verdicts: Verdicts = graph.tests.iter().map(failed).collect();
    bring_writers(graph, &mut verdicts);
    graph
        .tests
        .iter()
        .zip(verdicts)
        .filter(|(_, reasons)| !reasons.is_empty())
        .map(|(test, _)| test.name.clone())
        .collect()
}

fn misses(number: usize) -> String {
    format!("{number} {}", if number == 1 { "miss" } else { "misses" })
}

fn report(record: &ValidationRun) {
    for test in &record.flaky {
        say!("flaky, not a miss: {} failed and then passed", shown(test));
    }
    for test in &record.misses {
        say!(
            "MISS: selection would have skipped {}, which failed twice. Declare its inputs, or always-run it, in rtrace.toml",
            shown(test)
        );
    }
    if !record.command_passed && record.failures == 0 {
        say!("the command failed outside any test, as it would have under selection");
    }
    say!(
        "validated {}: {} failed, {}. Selection would have run {} and saved {}",
        count(record.tests, "test"),
        record.failures,
        misses(record.misses.len()),
        record.selected,
        duration(record.seconds_saved),
    );
}

fn summarise(path: &Path, format: Format) -> Result<Exit> {
    let name = path.display();
    let log = std::fs::read_to_string(path).with_context(|| {
        format!("cannot read the log {name}. `rtrace validate -- CMD` writes it")
    })?;
    let totals = validation::total(&log).map_err(|(line, why)| {
        anyhow!("line {line} of {name} is not a record ({why}). Remove that line")
    })?;
    if format == Format::Json {
        print_json(&totals)?;
        return Ok(Exit::Success);
    }
    let mut out = output::stdout();
    let period = totals
        .first
        .as_ref()
        .zip(totals.last.as_ref())
        .map(|(first, last)| format!(", from {first} to {last}"));
    writeln!(
        out,
        "{} on {}{}",
        count(totals.runs, "run"),
        count(totals.commits, "commit"),
        shown(period.unwrap_or_default())
    )?;
    writeln!(
        out,
        "{}, {}, {} flaky",
        count(totals.failures, "failure"),
        misses(totals.misses),
        totals.flaky
    )?;
    let (saved, all) = (duration(totals.seconds_saved), duration(totals.seconds));
    writeln!(
        out,
        "Selection would have run {} of {}, and saved {saved} of {all}",
        totals.selected,
        count(totals.tests, "test")
    )?;
    totals.missed.iter().try_for_each(|test| writeln!(out, "missed: {}", shown(test)))?;
    out.flush()?;
    Ok(Exit::Success)
}
