//! `rtrace replay`. `docs/replay.md` describes it.

mod checkout;
mod children;
mod diff;
mod git;
mod kinds;
mod progress;
mod range;
mod scratch;
mod text;
mod tokens;
mod user_checkout;
mod walk;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use rtrace_model::Graph;
use rtrace_selector::replay::{Report, page};

use self::checkout::ScratchClone;
use self::children::{Children, Interrupted, Recipe};
use self::git::Repository;
use self::range::Range;
use self::scratch::Scratch;
use self::walk::Walk;
use super::run::Detail;
use crate::context;
use crate::exit::Exit;
use crate::output::{self, Format, print_json, say};
use crate::recorder::{Outside, Tracing};
use crate::workspace::Location;

const DEFAULT_COMMITS: u32 = 20;

/// Find out what selection would have saved, and missed, on past commits
///
/// Works in a scratch clone. For each commit it selects from the parent's recording, and then records
/// the full run. After Ctrl-C, the same command goes on where it stopped.
#[derive(Args)]
pub struct Replay {
    /// The first-parent commits after A, up to B
    #[arg(value_name = "A..B", conflicts_with = "last")]
    range: Option<String>,
    /// The last N first-parent commits [default: 20]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    last: Option<u32>,
    /// A shell line that builds or installs each commit, in the clone
    #[arg(long, value_name = "CMD")]
    setup: Option<OsString>,
    /// Select from a recording that is N commits old, as with a nightly index
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    index_age: u32,
    /// Also keep each commit's tests and take back its source, which gives real failures to catch
    #[arg(long)]
    revert_fixes: bool,
    /// The form of the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The web page to write [default: replay.html in the scratch folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Work in this folder, and leave the clone there [default: one in ~/.cache/rtrace/replay]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Start from the first commit, even if an earlier replay is unfinished
    #[arg(long)]
    restart: bool,
    /// The test command and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
    /// How much the runners' plugins watch, as for `run`
    #[arg(long, value_enum, help_heading = "Selection")]
    detail: Option<Detail>,
    /// The setup leaves a fresh build, so judge compiled code with no origin by its bytes alone
    #[arg(long, help_heading = "Selection")]
    built: bool,
    /// Trust no plugin's evidence: a test depends on all that its process had touched
    #[arg(long, help_heading = "Selection")]
    cautious: bool,
    /// What to do with files outside the root
    #[arg(long, value_enum, default_value = "track", help_heading = "Selection")]
    outside: Outside,
    #[command(flatten)]
    tracing: Tracing,
}

fn flag(name: &str, value: impl ValueEnum) -> Option<OsString> {
    Some(format!("--{name}={}", value.to_possible_value()?.get_name()).into())
}

impl Replay {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let project = location.open()?.project;
        let original = Repository::around(&project.root)?;
        let age = self.index_age as usize;
        let range = match &self.range {
            Some(range) => Range::between(&original, range, age)?,
            None => Range::last(&original, self.last.unwrap_or(DEFAULT_COMMITS) as usize, age)?,
        };
        self.check_output()?;
        let recipe = self.recipe();
        let here = std::env::current_dir().context("cannot find the working folder")?;
        let settings = format!("{:?}", (&project.root, &here, &recipe, age, self.revert_fixes));
        let mut scratch = Scratch::open(self.scratch.as_deref(), &original.top, &settings)?;
        let state = scratch.resume(&format!("{settings} {:?}", range.commits), self.restart)?;
        let checkout = ScratchClone::open(original, &project.root, &here, &scratch, &range)?;
        let children = Children::new(recipe, &checkout)?;
        let walk = Walk::new(&range, checkout, children, &scratch, state);
        let (commits, slowdown) = match walk.run(self.revert_fixes) {
            Err(error) if error.is::<Interrupted>() => {
                say!("interrupted. The same command goes on from here");
                return Ok(error.downcast::<Interrupted>()?.exit());
            }
            ended => ended?,
        };
        let name = project.root.file_name().unwrap_or_default().to_string_lossy().into();
        let command = context::portable(&project, &context::words(&self.command)).to_string();
        let report = Report::new(name, command, commits, age, slowdown.unwrap_or(1.0));
        let page = self.output.unwrap_or_else(|| scratch.file("replay.html"));
        let mut html = Vec::new();
        page::write(&report, &mut html)?;
        std::fs::write(&page, html).with_context(|| {
            format!("cannot write {}. Name another file with --output", page.display())
        })?;
        scratch.finish(&report)?;
        if self.format == Format::Json {
            print_json(&report)?;
        } else {
            let mut out = output::stdout();
            text::write(&report, &mut out)?;
            out.flush()?;
        }
        user_checkout::doubt(&report).inspect(|doubt| say!("warning: {doubt}"));
        if self.detail.is_some_and(|it| it != Detail::Functions)
            && report.total.counts.needed > report.total.counts.new
        {
            say!("what counts as needed is only as fine as the recording. Try --detail functions");
        }
        say!("wrote {}", page.display());
        if slowdown.is_none() {
            bail!(
                "no commit could be recorded. The clone has only what git tracks, so build or install the rest with --setup"
            );
        }
        Ok(Exit::Success)
    }

    /// Now, and not after hours.
    fn check_output(&self) -> Result<()> {
        let Some(page) = &self.output else { return Ok(()) };
        let has_folder = std::path::absolute(page)?.parent().is_some_and(|it| it.is_dir());
        if !has_folder || page.is_dir() || page.is_file() && Graph::open(&[page]).is_ok() {
            bail!("cannot write the page to {}. Name another file with --output", page.display());
        }
        Ok(())
    }

    fn recipe(&self) -> Recipe {
        let outside = flag("outside", self.outside);
        let detail = self.detail.into_iter().flat_map(|it| flag("detail", it));
        let switches = [(self.built, "--built"), (self.cautious, "--cautious")];
        let switches = switches.into_iter().filter(|it| it.0).map(|it| it.1.into());
        Recipe {
            setup: self.setup.clone(),
            command: self.command.clone(),
            recording: self
                .tracing
                .flags()
                .into_iter()
                .chain(detail)
                .chain(outside.clone())
                .collect(),
            selecting: switches.chain(outside).collect(),
        }
    }
}
