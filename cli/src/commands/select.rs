use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;
use clap::Args;
use rtrace_selector::json::{Identity, SCHEMA};
use rtrace_tracer::{Command, Untraced};
use serde_json::json;

use crate::context;
use crate::exit::Exit;
use crate::output::{self, Format, ListStyle, print_json, say, shown};
use crate::plan::{self, Occasion, Plan, Selecting};
use crate::recorder::Outside;
use crate::workspace::Location;

/// List the tests that the pending changes can affect, or run only those
///
/// With a command, runs the affected and the new tests, untraced, and exits as the command did. If the
/// index cannot be used, it runs every test.
#[derive(Args)]
pub struct Select {
    /// Print the tests that are not affected. Hand this list to a runner, since it lets new tests run
    #[arg(long, conflicts_with_all = ["command", "explain"])]
    skipped: bool,
    /// Print each selected test's reasons
    #[arg(long, conflicts_with = "nul")]
    explain: bool,
    /// What to do with files outside the root
    #[arg(long, value_enum, default_value = "track")]
    outside: Outside,
    #[command(flatten)]
    style: ListStyle,
    /// The test command and its arguments
    #[arg(last = true, value_name = "CMD", conflicts_with_all = ["format", "nul"])]
    command: Vec<OsString>,
    #[command(flatten)]
    selecting: Selecting,
}

impl Select {
    pub fn wraps(&self) -> bool {
        !self.command.is_empty()
    }

    pub fn execute(self, location: &Location) -> Result<Exit> {
        let workspace = location.open()?;
        let all_reasons = self.explain || self.style.format == Format::Json;
        let occasion = Occasion {
            workspace: &workspace,
            command: &self.command,
            outside: self.outside,
            all_reasons,
        };
        if self.wraps() {
            return self.run(occasion);
        }
        let plan = self.selecting.plan(workspace.graph()?, occasion)?;
        if self.style.format == Format::Json {
            print_json(&as_json(&plan))?;
        } else if self.explain {
            explain(&plan, output::stdout())?;
        } else {
            let labels = |selected: bool| -> BTreeSet<_> {
                let tests = plan.tests().filter(|(_, reasons)| reasons.is_empty() != selected);
                tests.map(|(test, _)| test.name.label()).collect()
            };
            // An ID that two suites share is safe to skip only if both can skip it.
            self.style.print(if self.skipped {
                &labels(false) - &labels(true)
            } else {
                labels(true)
            })?;
        }
        plan.summarise();
        Ok(Exit::Success)
    }

    fn run(&self, occasion: Occasion) -> Result<Exit> {
        let plan = self.selecting.plan_run(occasion);
        if self.explain {
            // Standard output is the command's, and a closed stderr must not stop it.
            let _ = explain(&plan, std::io::stderr().lock());
        }
        if plan.skips_command(&context::portable(
            &occasion.workspace.project,
            &context::words(&self.command),
        )) {
            say!("nothing to run");
            return Ok(Exit::Success);
        }
        let injection = plan::inject(occasion.workspace, Some(&plan.selection()), None)
            .inspect_err(|why| say!("running every test: {why:#}"));
        let environment = injection
            .as_ref()
            .map_or_else(|_| std::env::vars_os().collect(), |i| i.environment.clone());
        let ended =
            Untraced::new()?.run(&Command { arguments: self.command.clone(), environment })?;
        if let (Ok(injection), false) = (&injection, ended.interrupted) {
            plan.report_run(injection);
        }
        Ok(Exit::Like(ended.status))
    }
}

fn explain(plan: &Plan, mut out: impl Write) -> std::io::Result<()> {
    for (test, reasons) in plan.tests().filter(|(_, reasons)| !reasons.is_empty()) {
        writeln!(out, "{}", shown(test.name.label()))?;
        reasons.iter().try_for_each(|reason| writeln!(out, "    {}", shown(reason.message())))?;
    }
    out.flush()
}

fn as_json(plan: &Plan) -> serde_json::Value {
    let (mut selected, mut skipped) = (Vec::new(), Vec::new());
    for (test, reasons) in plan.tests() {
        let mut entry = json!(Identity::of(&plan.graph, test));
        if reasons.is_empty() {
            skipped.push(entry);
        } else {
            entry["reasons"] = reasons.iter().map(|reason| json!(reason.json())).collect();
            selected.push(entry);
        }
    }
    let (seconds, saved) = plan.seconds();
    json!({"schema": SCHEMA, "selected": selected, "skipped": skipped, "seconds": seconds, "seconds_saved": saved})
}
