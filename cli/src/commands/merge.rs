use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use rtrace_model::{Error, merge};
use rtrace_selector::unused::recordings_of_tests;

use crate::exit::Exit;
use crate::output::{count, say};
use crate::progress;
use crate::summary::some_of;
use crate::workspace::Location;

/// Join the indexes of shards, suites or machines into one
#[derive(Args)]
pub struct Merge {
    /// The indexes to join, in any order. Each test keeps its newest recording
    #[arg(required = true, value_name = "INDEX")]
    inputs: Vec<PathBuf>,
    /// The index to write. It is replaced, so name it as an input too to add to it
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

impl Merge {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let workspace = location.open()?;
        if workspace.suite.is_some() {
            bail!("merge joins every suite. Leave out --suite");
        }
        workspace.prepare_folder_for(&self.output);
        // The index's own advice is about --index, which this command does not use.
        let graph = match progress::during("merging", || merge(&self.inputs, &self.output)) {
            Err(Error::Missing(path)) => {
                bail!("there is no index at {}. Check the path", path.display())
            }
            Err(Error::Foreign(path)) if self.inputs.contains(&path) => {
                bail!("{} is not an rtrace index. Leave it out", path.display())
            }
            Err(Error::Foreign(path)) => {
                bail!("{} is not an rtrace index, so it stays. Name another output", path.display())
            }
            merged => merged?,
        };
        let recordings = recordings_of_tests(&graph);
        let suites: BTreeSet<_> = recordings.iter().map(|recording| &recording.suite).collect();
        say!(
            "wrote {}: {} in {}, from {}",
            self.output.display(),
            count(graph.tests.len(), "test"),
            count(suites.len(), "suite"),
            count(recordings.len(), "recording"),
        );
        let commits = recordings.iter().filter_map(|recording| recording.commit.as_ref());
        let commits: BTreeSet<_> = commits.map(|commit| format!("{commit:.10}")).collect();
        if commits.len() > 1 {
            say!("they were recorded at different commits: {}", some_of(commits));
        }
        Ok(Exit::Success)
    }
}
