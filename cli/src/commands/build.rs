use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use rtrace_collector::Purpose;
use rtrace_model::Graph;
use rtrace_selector::config::Config;

use crate::exit::Exit;
use crate::output::{count, say};
use crate::recorder::{self, Job, Outside, Tracing};
use crate::workspace::Location;
use crate::{plan, summary};

/// Run a build, and record what each file that it writes was made from
///
/// A later `rtrace run` then leads from a test to the sources of what it ran. Exits as the command did.
#[derive(Args)]
pub struct Build {
    /// What to do with files outside the root
    #[arg(long, value_enum, default_value = "track")]
    outside: Outside,
    /// The build command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    tracing: Tracing,
}

impl Build {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let tracer = self.tracing.attach()?;
        let workspace = location.open()?;
        let index = workspace.index_to_write()?;
        let job = Job {
            workspace: &workspace,
            config: &Config::read(&workspace.project.root)?,
            command: &self.command,
            injection: &plan::inject(&workspace, None, None)?,
            index,
            purpose: Purpose::Build,
            outside: self.outside,
            replace: false,
            failure_hook: Default::default(),
            events: Default::default(),
            runs_without_index: false,
        };
        let recorded = recorder::record(tracer, job)?;
        summary::warn(&recorded.findings);
        if let (Some(id), Ok(graph)) = (recorded.id, Graph::open(&[index])) {
            let is_new = |output: &&rtrace_model::Output| {
                graph.recordings[output.recording as usize].id == id
            };
            let new: Vec<_> = graph.outputs.iter().filter(is_new).collect();
            say!(
                "recorded the origins of {} ({} in all). Next, try `rtrace run -- <test command>`",
                count(new.len(), "file"),
                graph.outputs.len()
            );
            for gap in graph.gaps(&graph.reach(new.iter().map(|output| output.origin))) {
                say!(
                    "gap in the build, so the tests that use its files will always run: {}",
                    gap.message
                );
            }
        }
        Ok(Exit::Like(recorded.ended.status))
    }
}
