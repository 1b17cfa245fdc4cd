use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use rtrace_model::Graph;
use rtrace_selector::config::Config;
use rtrace_selector::report;
use rtrace_selector::unused::{Audit, recordings_of_tests};

use crate::exit::Exit;
use crate::output::{self, count, say};
use crate::progress;
use crate::workspace::Location;

/// Write a web page to browse the index with. It is one file, and needs no network
#[derive(Args)]
pub struct Report {
    /// The file to write, or - for standard output [default: .rtrace/report.html under the root]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Report {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let workspace = location.open()?;
        let (project, graph) = (&workspace.project, workspace.graph()?);
        let keep = Config::read(&project.root)?.unused.keep;
        let files = workspace.files(false)?;
        let writes = workspace.writes(&graph)?;
        let audit = progress::during("auditing", || {
            Audit::new(&graph, &recordings_of_tests(&graph), project, files, &keep)
        });
        let write = |mut out: BufWriter<&mut dyn Write>| {
            report::write(&graph, project, &audit, &writes, &mut out).and_then(|()| out.flush())
        };
        let path = self.output.unwrap_or_else(|| project.root.join(".rtrace/report.html"));
        if path.as_os_str() == "-" {
            write(BufWriter::new(&mut output::stdout()))?;
            return Ok(Exit::Success);
        }
        if Graph::open(&[&path]).is_ok() {
            bail!("{} is an index. Name another file with --output", path.display());
        }
        workspace.prepare_folder_for(&path);
        progress::during("writing the report", || {
            File::create(&path).and_then(|mut file| write(BufWriter::new(&mut file)))
        })
        .with_context(|| {
            format!("cannot write {}. Name another file with --output", path.display())
        })?;
        say!(
            "wrote {}: {}, {}",
            path.display(),
            count(graph.tests.len(), "test"),
            count(audit.files.len(), "file")
        );
        Ok(Exit::Success)
    }
}
