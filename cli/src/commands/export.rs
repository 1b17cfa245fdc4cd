use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use rtrace_selector::export;

use super::show::find;
use crate::exit::Exit;
use crate::output::{self, say, shown};
use crate::summary::some_of;
use crate::workspace::Location;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// One test a line, as JSON
    Jsonl,
    /// JSON lines that name each shared scope once
    #[value(alias = "normalised")]
    Normalized,
    /// One row for each test and path
    Csv,
    /// Sorted text from file to tests, to check in and diff
    ImpactMap,
    /// Rules for Make and Ninja
    #[value(alias = "make")]
    Depfile,
    /// Teamscale's testwise coverage JSON
    Teamscale,
}

/// Print the manifests in a form that other tools read
#[derive(Args)]
pub struct Export {
    /// The tests to export, as `rtrace who` prints them [default: all]
    #[arg(value_name = "TEST")]
    tests: Vec<OsString>,
    /// The form to print
    #[arg(long, value_enum, default_value = "jsonl")]
    format: Format,
    /// Add the files outside the root
    #[arg(long)]
    all: bool,
    /// For a depfile, print one rule with this target instead of one for each test
    #[arg(long, value_name = "FILE")]
    target: Option<OsString>,
}

impl Export {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let target = self.target.as_ref().map(|target| target.as_bytes());
        self.check(target)?;
        let workspace = location.open()?;
        let (project, mut graph) = (&workspace.project, workspace.graph()?);
        if !self.tests.is_empty() {
            let scopes = self.tests.iter().map(|test| Ok(find(&graph, test.as_bytes())?.scope));
            let scopes = scopes.collect::<Result<Vec<_>>>()?;
            graph.tests.retain(|test| scopes.contains(&test.scope));
        }
        let mut out = output::stdout();
        match self.format {
            Format::Jsonl => export::jsonl(&graph, self.all, &mut out)?,
            Format::Normalized => export::normalized(&graph, self.all, &mut out)?,
            Format::Csv => export::csv(&graph, self.all, &mut out)?,
            Format::Teamscale => export::teamscale(&graph, project, &mut out)?,
            Format::ImpactMap => {
                let files: Vec<_> = workspace.files(false)?.into_iter().map(|f| f.path).collect();
                export::impact_map(&graph, &files, self.all, &mut out)?;
            }
            Format::Depfile => {
                let unwritable = export::depfile(&graph, project, self.all, target, &mut out)?;
                out.flush()?;
                if !unwritable.is_empty() {
                    say!(
                        "a depfile cannot name {}, so their tests always run",
                        some_of(unwritable)
                    );
                }
            }
        }
        out.flush()?;
        Ok(Exit::Success)
    }

    fn check(&self, target: Option<&[u8]>) -> Result<()> {
        match (self.format, target) {
            (Format::Depfile, Some(target)) if !export::is_make_word(target) => {
                bail!("a depfile cannot name {}. Choose a plainer --target", shown(target))
            }
            (Format::Depfile, _) => Ok(()),
            (_, Some(_)) => bail!("--target is for depfiles. Add --format depfile"),
            (Format::Teamscale, _) if self.all => {
                bail!("Teamscale knows only the project's files. Leave out --all")
            }
            (Format::ImpactMap, _) if !self.tests.is_empty() => {
                bail!("an impact map covers whole suites. Name one with --suite instead of tests")
            }
            _ => Ok(()),
        }
    }
}
