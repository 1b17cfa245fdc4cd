//! What rtrace knows of each test runner: how to recognise it, inject its plugin and hand it a
//! selection. This crate is internal to rtrace and has no stable API.

mod additions;
pub mod build;
pub mod caches;
mod cargo;
pub mod case;
mod commands;
mod ctest;
pub mod functions;
pub mod git;
mod go;
mod gtest;
mod injection;
mod jest;
mod junit;
mod markers;
mod nextest;
mod node;
mod others;
mod outcomes;
mod preload;
mod pytest;
mod python;
mod selection;
mod signs;
mod thresholds;
mod unittest;
mod wrapper;

use std::io;

use bstr::ByteSlice;
use rtrace_model::TestName;
use rtrace_tracer::Exec;

use crate::commands::flags;
pub use crate::commands::{Essence, essence};
pub use crate::injection::{Detail, Injection, Occasion};
pub use crate::outcomes::Outcomes;
pub use crate::selection::{NewTests, Selection};
use crate::signs::Plugin;
pub use crate::wrapper::Wrapper;

/// The first that recognises a process or a command decides.
const RUNNERS: &[&dyn Runner] = &[
    &case::Case,
    &functions::Functions,
    &preload::Preload,
    &ctest::CTest,
    &gtest::GoogleTest,
    &junit::Junit,
    &go::Go,
    &jest::Jest,
    &node::Node,
    &nextest::Nextest,
    // This asks whether the ones before it have changed the environment.
    &cargo::Cargo,
    &pytest::Pytest,
    &unittest::Unittest,
    &python::Python,
    &others::Others,
    &build::Build,
];

/// What a process is, going by how it was started.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// One test, which ends when the process does.
    Test { runner: &'static str, name: TestName },
    /// Only asked which tests there are, so no test depends on what it touches.
    Discovery,
    /// Should announce itself through a plugin. If it does not, it is one test, and `advice` says
    /// what to do. `records` is a pattern for the files and folders that only hold its own notes.
    Plugged { runner: &'static str, advice: &'static str, records: &'static [u8] },
    /// Builds and starts tests that each declare their own sources, so no test depends on what it
    /// or its helpers touch.
    Dispatcher,
    /// rtrace itself, in the place of a test that it may yet skip.
    Wrapper,
    /// Starts build steps, and reads its own records of them.
    BuildTool(Steps),
    /// What it reads matters only through the files that it writes.
    BuildStep,
}

impl Role {
    const fn plugged(runner: &'static str, advice: &'static str) -> Self {
        Self::Plugged { runner, advice, records: b"" }
    }
}

/// Which children of a build tool are steps, beyond compilers and linkers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Steps {
    All,
    /// Those whose output it does not capture.
    Uncaptured,
    /// No others. It also scans for targets, which is discovery.
    OnlyCompilers,
    /// No others. It compiles and copies in its own process, as Maven and Gradle do.
    InProcess,
}

trait Runner: Sync {
    fn recognise(&self, _exec: &Exec) -> Option<Role> {
        None
    }

    /// Whether this starts a run that builds its tests first, and names none if that fails.
    fn builds_first(&self, _exec: &Exec) -> bool {
        false
    }

    /// The programs that rtrace can stand in for. [`Wrapper::link`] gives the path of each.
    fn wrappers(&self) -> &'static [Wrapper] {
        &[]
    }

    /// With this, `inject` is called only for a project that shows signs of the runner.
    fn plugin(&self) -> Option<Plugin> {
        None
    }

    /// Adds what the command needs so that this runner's tests get IDs, and it follows a selection.
    fn inject(&self, _injection: &mut Injection, _occasion: Occasion) -> io::Result<()> {
        Ok(())
    }
}

pub fn recognise(exec: &Exec) -> Option<Role> {
    if Wrapper::named(&exec.lookup.name).is_some() {
        return Some(Role::Wrapper);
    }
    RUNNERS.iter().find_map(|runner| runner.recognise(exec))
}

pub fn builds_first(exec: &Exec) -> bool {
    RUNNERS.iter().any(|runner| runner.builds_first(exec))
}

/// The role that still matters inside a test.
pub fn build_tool(exec: &Exec) -> Option<Role> {
    build::Build
        .recognise(exec)
        .or_else(|| junit::Junit.recognise(exec))
        .filter(|role| matches!(role, Role::BuildTool(_)))
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit_str("/").next().unwrap_or(path)
}
