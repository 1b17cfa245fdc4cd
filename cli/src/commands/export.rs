use std::io::Write;

use anyhow::Result;
use clap::{Args, ValueEnum};
use rtrace_selector::export;

use crate::exit::Exit;
use crate::output;
use crate::workspace::Location;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// One test a line, as JSON
    Jsonl,
}

/// Print the manifests in a form that other tools read
#[derive(Args)]
pub struct Export {
    /// The form to print
    #[arg(long, value_enum, default_value = "jsonl")]
    format: Format,
    /// Add the files outside the root
    #[arg(long)]
    all: bool,
}

impl Export {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let graph = location.open()?.graph()?;
        let mut out = output::stdout();
        match self.format {
            Format::Jsonl => export::jsonl(&graph, self.all, &mut out)?,
        }
        out.flush()?;
        Ok(Exit::Success)
    }
}
