use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use rtrace_collector::Purpose;
use rtrace_ecosystems::{NewTests, Selection};
use rtrace_model::{Graph, TestEntry, TestName};
use rtrace_selector::config::Config;
use rtrace_selector::select::Reason;
use serde_json::json;

use crate::events::Events;
use crate::exit::Exit;
use crate::failure_hook::OnFailure;
use crate::output::say;
use crate::plan::flags::{Request, Selecting};
use crate::plan::{self, Plan};
use crate::recorder::{self, Job, Outside, Tracing};
use crate::workspace::Location;
use crate::{context, history, summary};

/// Run a test command, and record the files that each test touches
///
/// Exits as the command did. 125 is rtrace's own failure, 126 a command that cannot be run, and 127
/// one that was not found.
#[derive(Args)]
#[command(mut_group("selecting", |group| group.requires("affected")))]
pub struct Run {
    /// Run only the affected and the new tests, and refresh their manifests
    #[arg(long, conflicts_with = "replace")]
    affected: bool,
    /// For `validate`: print no summary, and run only the tests that this file names, if any
    #[arg(long, hide = true)]
    trial: Option<PathBuf>,
    /// For `watch`: add the run's events to this file
    #[arg(long, hide = true)]
    events: Option<PathBuf>,
    /// Also forget the suite's tests that did not run
    #[arg(long)]
    replace: bool,
    /// Exit 125 if the command passed but a test has a gap
    #[arg(long)]
    strict: bool,
    /// How much the runners' plugins watch. More detail selects fewer tests [default: functions, but
    /// for the sources of native code]
    #[arg(long, value_enum)]
    detail: Option<Detail>,
    /// What to do with files outside the root
    #[arg(long, value_enum, default_value = "track")]
    outside: Outside,
    /// The test command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    on_failure: OnFailure,
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    tracing: Tracing,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Detail {
    /// Only where tests begin and end. A test depends on all that its process had touched
    Kernel,
    /// Also which test needs which data file, module or class
    Files,
    /// Also which functions each test runs
    Functions,
}

impl From<Detail> for rtrace_ecosystems::Detail {
    fn from(detail: Detail) -> Self {
        [Self::Kernel, Self::Files, Self::Functions][detail as usize]
    }
}

impl Run {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let tracer = self.tracing.attach()?;
        let workspace = location.open()?;
        let config = match Config::read(&workspace.project.root) {
            // The plan says what is wrong, and runs every test.
            Err(_) if self.affected => Config::default(),
            read => read?,
        };
        let index = workspace.index_to_write()?;
        let id = context::portable(&workspace.project, &context::words(&self.command));
        let request = Request {
            workspace: &workspace,
            command: &self.command,
            outside: self.outside,
            all_reasons: false,
        };
        let mut plan = self.affected.then(|| self.selecting.plan_run(request));
        if let (Some(plan), Some(file)) = (&plan, &self.events) {
            let test = |(test, reasons, _): (&TestEntry, &[Reason], _)| json!({"id": test.name.label().to_string(), "reason": reasons.first().map(Reason::message)});
            let (tests, known) =
                (Vec::from_iter(plan.selected().map(test)), plan.graph.tests.len());
            Events::to(Some(file))
                .send(&json!({"event": "selected", "tests": tests, "known": known}));
        }
        if plan.as_ref().is_some_and(|plan| plan.skips_command(&id)) {
            say!("nothing to run");
            return Ok(Exit::Success);
        }
        let detail = self.detail.map_or(rtrace_ecosystems::Detail::Usual, Detail::into);
        let mut tracer = Some(tracer);
        let (recorded, injection) = loop {
            let selection = match &self.trial {
                Some(list) => only(list)?,
                None => plan.as_ref().map(Plan::selection),
            };
            let injection = plan::inject(&workspace, selection.as_ref(), Some(detail))?;
            // A run whose tests were all skipped is not itself a test.
            let has_tests = |selection: &Selection| {
                selection.new != NewTests::ALL || selection.known.keys().any(|name| name.id != id)
            };
            let whole_command = (self.trial.is_some()
                || !selection.as_ref().is_some_and(has_tests))
            .then(|| id.clone());
            let job = Job {
                workspace: &workspace,
                config: &config,
                command: &self.command,
                injection: &injection,
                index,
                purpose: Purpose::Tests { whole_command },
                outside: self.outside,
                replace: self.replace,
                failure_hook: self.on_failure.failure_hook(),
                events: Events::to(self.events.as_deref()),
                runs_without_index: self.affected,
            };
            let tracer = tracer.take().map_or_else(|| self.tracing.attach(), Ok)?;
            let record = || recorder::record(tracer, job);
            let recorded = match &mut plan {
                Some(plan) => plan.attend(&workspace.project, &injection, record)?,
                None => record()?,
            };
            let plan = plan.as_mut().filter(|_| !recorded.ended.interrupted);
            if !plan.is_some_and(|plan| {
                plan.follow_up(&workspace.project, &injection, recorded.ended.status.success())
            }) {
                break (recorded, injection);
            }
        };
        summary::warn(&recorded.findings);
        if self.trial.is_some() {
            return Ok(Exit::Like(recorded.ended.status));
        }
        if let Some(plan) = plan.as_ref().filter(|_| !recorded.ended.interrupted) {
            plan.report_run(&injection);
        }
        let whole = recorded.id.is_some_and(|id| match Graph::open(&[index]) {
            Ok(graph) => match graph.recordings.iter().find(|recording| recording.id == id) {
                Some(recording) => {
                    let changed = plan.and_then(Plan::changed_files);
                    let changed = changed
                        .or_else(|| history::changed_files(&recorded.previous, &graph, recording));
                    let own = graph.tests.iter().filter(|test| graph.recording(test).id == id);
                    history::keep(&workspace, changed, history::attempts(own));
                    !summary::of_run(&graph, recording, &workspace.project, &config)
                }
                None => {
                    say!(
                        "recorded no tests{}",
                        if recorded.ended.interrupted { ": the run was interrupted" } else { "" }
                    );
                    true
                }
            },
            Err(error) => {
                say!("{error}");
                false
            }
        });
        let status = recorded.ended.status;
        Ok(if self.strict && status.success() && !whole {
            Exit::OwnFailure
        } else {
            Exit::Like(status)
        })
    }
}

fn only(list: &Path) -> Result<Option<Selection>> {
    let names: Option<Vec<TestName>> = serde_json::from_slice(&std::fs::read(list)?)?;
    let known = |names: Vec<TestName>| names.into_iter().map(|name| (name, true)).collect();
    Ok(names.map(|names| Selection::of(known(names), NewTests::NONE)))
}
