//! `cargo xtask`: everything that is done to this repository besides editing it.

mod bench;
mod committed;
mod demo;
mod dist;
mod java;
mod lint;
mod probes;
mod safety;
mod shell;
mod suites;
mod test;
mod tools;
mod vm;

use std::process::ExitCode;

use clap::Parser;

/// Builds, tests and packages rtrace. Each task installs the tools that it needs.
#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    Demo(demo::Demo),
    Test(test::Test),
    Lint(lint::Lint),
    Probes(probes::Probes),
    Agent(java::Agent),
    Vm(vm::Vm),
    Dist(dist::Dist),
    Bench(bench::Bench),
    Safety(safety::Safety),
}

fn main() -> ExitCode {
    let done = match Task::parse() {
        Task::Demo(task) => task.execute(),
        Task::Test(task) => task.execute(),
        Task::Lint(task) => task.execute(),
        Task::Probes(task) => task.execute(),
        Task::Agent(task) => task.execute(),
        Task::Vm(task) => task.execute(),
        Task::Dist(task) => task.execute(),
        Task::Bench(task) => task.execute(),
        Task::Safety(task) => task.execute(),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}
