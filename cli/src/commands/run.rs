use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::Args;
use rtrace_collector::Purpose;
use rtrace_index::internal::Graph;
use rtrace_runners::Injection;
use rtrace_selector::config::Config;

use crate::exit::Exit;
use crate::output::say;
use crate::recorder::{self, Job, Outside, Tracing};
use crate::workspace::Location;
use crate::{context, summary};

/// Run a test command, and record the files that each test touches
///
/// Exits as the command did. 125 is rtrace's own failure, 126 a command that cannot be run, and 127
/// one that was not found.
#[derive(Args)]
pub struct Run {
    /// Also forget the suite's tests that did not run
    #[arg(long)]
    replace: bool,
    /// Exit 125 if the command passed but a test has a gap
    #[arg(long)]
    strict: bool,
    /// What to do with files outside the root
    #[arg(long, value_enum, default_value = "track")]
    outside: Outside,
    /// The test command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    tracing: Tracing,
}

impl Run {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let tracer = self.tracing.attach()?;
        let workspace = location.open()?;
        let config = Config::read(&workspace.project.root)?;
        let index = workspace.index_to_write()?;
        let injection = Injection::new(None).context("cannot write the plugins. Check TMPDIR")?;
        let whole_command =
            Some(context::portable(&workspace.project, &context::words(&self.command)));
        let job = Job {
            workspace: &workspace,
            config: &config,
            command: &self.command,
            injection: &injection,
            index,
            purpose: Purpose::Tests { whole_command },
            outside: self.outside,
            replace: self.replace,
        };
        let recorded = recorder::record(tracer, job)?;
        summary::warn(&recorded.findings);
        let whole = recorded.id.is_some_and(|id| match Graph::open(&[index]) {
            Ok(graph) => match graph.recordings.iter().find(|recording| recording.id == id) {
                Some(recording) => !summary::of_run(&graph, recording),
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
