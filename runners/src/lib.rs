//! What rtrace knows of each test runner: how to recognise it, inject its plugin and hand it a
//! selection. This crate is internal to rtrace and has no stable API.

mod build;
pub mod case;
mod flags;
mod injection;
mod nextest;
mod pytest;
mod python;
mod selection;
mod wrapper;

use std::io;

use bstr::{BString, ByteSlice};
use rtrace_index::internal::TestName;
use rtrace_tracer::Exec;

pub use crate::build::{is_build_record, is_cargo_target_name};
pub use crate::flags::Essence;
pub use crate::injection::Injection;
pub use crate::selection::{NewTests, Selection};
pub use crate::wrapper::Wrapper;

/// The first that recognises a process or a command decides.
const RUNNERS: &[&dyn Runner] = &[
    &case::Case, //
    &nextest::Nextest,
    &pytest::Pytest,
    &python::Python,
    &build::Build,
];

/// What a process is, going by how it was started.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// One test, which ends when the process does.
    Test { runner: &'static str, name: TestName },
    /// Only asked which tests there are, so no test depends on what it touches.
    Discovery,
    /// Should announce itself through a plugin. `advice` says what to do if it does not.
    Plugged { runner: &'static str, advice: &'static str },
    /// Starts build steps, and reads its own records of them.
    BuildTool(Steps),
    /// What it reads matters only through the files that it writes.
    BuildStep,
}

/// Which children of a build tool are steps, beyond compilers and linkers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Steps {
    All,
    /// Those whose output it does not capture.
    Uncaptured,
    /// No others. It also scans for targets, which is discovery.
    OnlyCompilers,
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

    /// Adds what the command needs so that this runner's tests get IDs.
    fn inject(&self, _injection: &mut Injection) -> io::Result<()> {
        Ok(())
    }

    /// Adds what the command needs so that this runner follows a selection, beyond the list itself.
    fn hand_over(&self, _injection: &mut Injection, _selection: &Selection) -> io::Result<()> {
        Ok(())
    }

    /// The command less its filter, shard and reporting flags, if it starts this runner.
    fn essence(&self, _command: &[BString]) -> Option<Essence> {
        None
    }

    /// Patterns for the names of the files and folders that are its caches.
    fn caches(&self) -> &'static [&'static str] {
        &[]
    }
}

pub fn recognise(exec: &Exec) -> Option<Role> {
    // A wrapper has a test's arguments and environment, but may yet skip that test.
    if Wrapper::named(&exec.lookup.name).is_some() {
        return None;
    }
    RUNNERS.iter().find_map(|runner| runner.recognise(exec))
}

pub fn builds_first(exec: &Exec) -> bool {
    RUNNERS.iter().any(|runner| runner.builds_first(exec))
}

/// The role that still matters inside a test.
pub fn build_tool(exec: &Exec) -> Option<Role> {
    build::Build.recognise(exec).filter(|role| matches!(role, Role::BuildTool(_)))
}

/// What must stay the same in a command for a recording to speak for it.
pub fn essence(command: &[BString]) -> Essence {
    let known = RUNNERS.iter().find_map(|runner| runner.essence(command));
    known.unwrap_or_else(|| Essence { words: command.to_vec(), filtered: false })
}

/// Whether a file or folder with this name belongs to git, rtrace or a runner, not to the tests.
pub fn is_cache(name: &[u8]) -> bool {
    let matches = |pattern: &&str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start.as_bytes()),
        None => name == pattern.as_bytes(),
    };
    [".git", ".rtrace", ".rtrace-*"].iter().any(matches)
        || RUNNERS.iter().any(|runner| runner.caches().iter().any(matches))
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit_str("/").next().unwrap_or(path)
}
