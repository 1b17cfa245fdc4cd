//! The `rtrace` command.

mod commands;
mod context;
mod disturbances;
mod events;
mod exit;
mod failure_hook;
mod history;
mod output;
mod plan;
mod progress;
mod recorder;
mod stop;
mod summary;
mod workspace;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::*;
use crate::exit::Exit;
use crate::workspace::Location;

/// Opening a large index is mostly small allocations and page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Records every file that each test touches, and runs only the tests that a change can affect.
#[derive(Parser)]
#[command(name = "rtrace", version, max_term_width = 100)]
struct Cli {
    #[command(flatten)]
    location: Location,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Build(build::Build),
    Case(case::Case),
    Select(select::Select),
    Watch(watch::Watch),
    Validate(validate::Validate),
    Replay(replay::Replay),
    Learn(learn::Learn),
    Show(show::Show),
    Who(who::Who),
    Unused(unused::Unused),
    Export(export::Export),
    Merge(merge::Merge),
    Report(report::Report),
    Doctor(doctor::Doctor),
    Manuals(manuals::Manuals),
}

impl Command {
    /// Whether it attaches a tracer, which gives up its privileges itself once it has.
    fn traces(&self) -> bool {
        matches!(self, Self::Doctor(_) | Self::Run(_) | Self::Build(_))
    }

    /// Whether its exit status is that of a command, which leaves 125 for rtrace's own failures.
    fn wraps(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Build(_) | Self::Case(_))
            || matches!(self, Self::Select(select) if select.wraps())
    }

    fn execute(self, location: &Location) -> anyhow::Result<Exit> {
        if !self.traces() {
            rtrace_tracer::drop_privileges()?;
        }
        match self {
            Self::Run(command) => command.execute(location),
            Self::Build(command) => command.execute(location),
            Self::Case(command) => command.execute(),
            Self::Select(command) => command.execute(location),
            Self::Watch(command) => command.execute(location),
            Self::Validate(command) => command.execute(location),
            Self::Replay(command) => command.execute(location),
            Self::Doctor(command) => command.execute(),
            Self::Manuals(command) => command.execute(Cli::command()),
            Self::Learn(command) => command.execute(location),
            Self::Show(command) => command.execute(location),
            Self::Who(command) => command.execute(location),
            Self::Unused(command) => command.execute(location),
            Self::Export(command) => command.execute(location),
            Self::Merge(command) => command.execute(location),
            Self::Report(command) => command.execute(location),
        }
    }
}

fn main() -> ExitCode {
    rtrace_tracer::serve_if_helper();
    if let Some(wrapper) = rtrace_ecosystems::wrapper_of_this_process() {
        let dropped = rtrace_tracer::drop_privileges().map_err(Into::into);
        return exit::conclude(dropped.map(|()| std::process::exit(wrapper())), true);
    }
    env_logger::Builder::new().filter_level(log::LevelFilter::Off).parse_env("RTRACE_LOG").init();
    let cli = Cli::parse();
    let wraps = cli.command.wraps();
    exit::conclude(cli.command.execute(&cli.location), wraps)
}
