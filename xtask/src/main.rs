//! `cargo xtask`: everything that is done to this repository besides editing it.

mod probes;
mod shell;
mod test;
mod tools;
mod vm;

use std::process::ExitCode;

use clap::Parser;

/// Builds, tests and packages rtrace. Each task installs the tools that it needs.
#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    Test(test::Test),
    Probes(probes::Probes),
    Vm(vm::Vm),
}

fn main() -> ExitCode {
    let done = match Task::parse() {
        Task::Test(task) => task.execute(),
        Task::Probes(task) => task.execute(),
        Task::Vm(task) => task.execute(),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}
