use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use rtrace_ecosystems::Outcomes;
use rtrace_model::{Graph, TestEntry, TestName};
use rtrace_selector::json::{Identity, SCHEMA};
use rtrace_selector::order::Ranked;
use rtrace_tracer::{Command, Untraced};
use serde_json::json;

use crate::exit::{self, Exit};
use crate::failure_hook::{FailureHook, OnFailure};
use crate::output::{self, Format, ListStyle, print_json, say, shown};
use crate::plan::flags::{Request, Selecting};
use crate::plan::modules::BuildTool;
use crate::plan::{self, Plan};
use crate::recorder::Outside;
use crate::workspace::Location;
use crate::{context, history};

/// List the tests that the pending changes can affect, or run only those
///
/// With a command, runs the affected and the new tests, untraced, and exits as the command did. If the
/// index cannot be used, it runs every test.
#[derive(Args)]
#[command(mut_arg("on_first_failure", |flag| flag.requires("command")))]
pub struct Select {
    /// Print the tests that are not affected. Hand this list to a runner, since it lets new tests run
    #[arg(long, conflicts_with_all = ["command", "explain"])]
    skipped: bool,
    /// Print each selected test's reasons
    #[arg(long, conflicts_with = "nul")]
    explain: bool,
    /// Print the arguments that limit this tool's build to the modules or targets of the affected tests
    #[arg(long = "for", value_enum, value_name = "TOOL")]
    #[arg(conflicts_with_all = ["command", "explain", "skipped", "format"])]
    build_tool: Option<BuildTool>,
    /// Append what ran and why to this file, as Markdown
    #[arg(long, value_name = "FILE", requires = "command")]
    summary: Option<PathBuf>,
    /// For `replay`: end up as a selected run would, going by this full recording of the same tree
    #[arg(long, hide = true, conflicts_with = "command")]
    as_recorded_in: Option<PathBuf>,
    /// What to do with files outside the root
    #[arg(long, value_enum, default_value = "track")]
    outside: Outside,
    #[command(flatten)]
    style: ListStyle,
    /// The test command and its arguments
    #[arg(last = true, value_name = "CMD", conflicts_with_all = ["format", "nul"])]
    command: Vec<OsString>,
    #[command(flatten)]
    on_failure: OnFailure,
    #[command(flatten)]
    selecting: Selecting,
}

impl Select {
    pub fn wraps(&self) -> bool {
        !self.command.is_empty()
    }

    pub fn execute(self, location: &Location) -> Result<Exit> {
        let workspace = location.open()?;
        let request = Request {
            workspace: &workspace,
            command: &self.command,
            outside: self.outside,
            all_reasons: true,
        };
        if self.wraps() {
            return self.run(request);
        }
        let is_plain = self.build_tool.is_none() && self.as_recorded_in.is_none();
        let mut plan = match is_plain.then(|| self.selecting.plan_from_part(request)).flatten() {
            Some(plan) => plan,
            None => self.selecting.plan(workspace.graph()?, request)?,
        };
        plan.say_causes();
        if let Some(later) = &self.as_recorded_in {
            plan.follow_recording(&workspace.project, &Graph::open(&[later])?);
        }
        if let Some(tool) = self.build_tool {
            self.style.print(plan.build_arguments(tool, &workspace.project)?)?;
        } else if self.style.format == Format::Json {
            print_json(&as_json(&plan))?;
        } else if self.explain {
            explain(&plan, output::stdout())?;
        } else {
            let labels = |selected: bool| -> BTreeSet<_> {
                let tests = plan.tests().filter(|(_, reasons)| reasons.is_empty() != selected);
                tests.map(|(test, _)| test.name.label()).collect()
            };
            // An ID that two suites share is safe to skip only if both can skip it.
            match &plan.ranked {
                _ if self.skipped => self.style.print(&labels(false) - &labels(true))?,
                Some(_) => self.style.print(plan.selected().map(|(test, ..)| test.name.label()))?,
                None => self.style.print(labels(true))?,
            }
        }
        plan.summarise();
        exit::leave(plan);
        Ok(Exit::Success)
    }

    /// The tests' result matters more than their summary.
    fn write_summary(&self, plan: &Plan) {
        if let Some((file, Err(why))) =
            self.summary.as_ref().map(|it| (it, plan::page::append(plan, it)))
        {
            say!("cannot write the summary to {file:?}: {why}");
        }
    }

    fn run(&self, request: Request) -> Result<Exit> {
        let mut plan = self.selecting.plan_run(request);
        let is_provisional = plan.asks;
        if self.explain && !is_provisional {
            // Standard output is the command's, and a closed stderr must not stop it.
            let _ = explain(&plan, std::io::stderr().lock());
        }
        let project = &request.workspace.project;
        let id = context::portable(project, &context::words(&self.command));
        if plan.skips_command(&id) {
            say!("nothing to run");
            self.write_summary(&plan);
            return Ok(Exit::Success);
        }
        let (runner, mut failure_hook) = (Untraced::new()?, self.on_failure.failure_hook());
        let (injection, ended, mut attempts) = loop {
            let injection = plan::inject(request.workspace, Some(&plan.selection()), None)
                .inspect_err(|why| say!("running every test: {why:#}"));
            let environment = injection
                .as_ref()
                .map_or_else(|_| std::env::vars_os().collect(), |i| i.environment.clone());
            let outcomes =
                injection.as_ref().ok().and_then(|injection| Outcomes::ask(injection).ok());
            let (ended, attempts) = std::thread::scope(|threads| {
                let ((running, is_over), failure_hook) = (mpsc::channel(), &mut failure_hook);
                let listener = threads.spawn(move || listen(outcomes, is_over, failure_hook));
                let run = || runner.run(&Command { arguments: self.command.clone(), environment });
                let ended = match &injection {
                    Ok(injection) => plan.attend(project, injection, run),
                    Err(_) => run(),
                };
                drop(running);
                (ended, listener.join().unwrap_or_default())
            });
            let ended = ended?;
            let watched = injection.as_ref().ok().filter(|_| !ended.interrupted);
            if !watched.is_some_and(|it| plan.follow_up(project, it, ended.status.success())) {
                break (injection, ended, attempts);
            }
        };
        if self.explain && is_provisional {
            let _ = explain(&plan, std::io::stderr().lock());
        }
        self.write_summary(&plan);
        if let (Ok(injection), false) = (&injection, ended.interrupted) {
            plan.report_run(injection);
            let whole =
                plan.graph.tests.iter().find(|it| it.is_whole_command() && it.name.id == id);
            attempts.extend(whole.map(|test| (test.name.clone(), !ended.status.success())));
        }
        attempts.iter().filter(|(_, failed)| *failed).for_each(|(name, _)| failure_hook.run(name));
        let secrets = rtrace_model::secrets::KnownSecrets::of(&context::words(&self.command));
        attempts.retain(|(name, _)| *secrets.hide(&name.label()) == **name.label());
        history::keep(request.workspace, plan.changed_files(), attempts);
        Ok(Exit::Like(ended.status))
    }
}

/// Gathers the tests' outcomes until the channel closes.
fn listen(
    outcomes: Option<Outcomes>,
    is_over: Receiver<()>,
    failure_hook: &mut FailureHook,
) -> Vec<(TestName, bool)> {
    let (Some(mut outcomes), mut attempts) = (outcomes, Vec::new()) else { return Vec::new() };
    loop {
        let is_last =
            is_over.recv_timeout(Duration::from_millis(50)) != Err(RecvTimeoutError::Timeout);
        let new = outcomes.take();
        new.iter().filter(|(_, failed)| *failed).for_each(|(name, _)| failure_hook.run(name));
        attempts.extend(new);
        if is_last {
            return attempts;
        }
    }
}

fn explain(plan: &Plan, mut out: impl Write) -> std::io::Result<()> {
    for (test, reasons, _) in plan.selected() {
        writeln!(out, "{}", shown(test.name.label()))?;
        reasons.iter().try_for_each(|reason| writeln!(out, "    {}", shown(reason.message())))?;
    }
    out.flush()
}

fn as_json(plan: &Plan) -> serde_json::Value {
    let entry = |test: &TestEntry, ranked: Option<&Ranked>| {
        let mut entry = json!(Identity::of(&plan.graph, test));
        if let Some(Ranked { score, grounds, .. }) = ranked {
            (entry["score"], entry["grounds"]) = (json!(score), json!(grounds));
        }
        entry
    };
    let selected = Vec::from_iter(plan.selected().map(|(test, reasons, ranked)| {
        let mut entry = entry(test, ranked);
        entry["reasons"] = reasons.iter().map(|reason| json!(reason.json())).collect();
        entry
    }));
    let left_out =
        Vec::from_iter(plan.left_out.iter().map(|it| entry(&plan.graph.tests[it.test], Some(it))));
    let affected = BTreeSet::from_iter(plan.left_out.iter().map(|it| it.test));
    let skipped = plan
        .tests()
        .enumerate()
        .filter(|(at, (_, reasons))| reasons.is_empty() && !affected.contains(at));
    let skipped = Vec::from_iter(skipped.map(|(_, (test, _))| entry(test, None)));
    let (seconds, saved) = plan.seconds();
    let mut json = json!({"schema": SCHEMA, "selected": selected, "skipped": skipped, "left_out": left_out,
           "seconds": seconds, "seconds_saved": saved});
    if plan.seconds_repeated > 0.0 {
        json["seconds_repeated"] = json!(plan.seconds_repeated);
    }
    json
}
