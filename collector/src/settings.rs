//! What a recording is told at its start, and what it has to tell the user at its end.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bstr::BString;
use rtrace_model::{AllConventions, Note, Project};
use rtrace_tracer::Disturbance;

#[derive(Clone)]
pub struct Settings {
    pub project: Project,
    pub conventions: AllConventions,
    /// Files and folders that are no test's business: the index, and rtrace itself.
    pub excluded: Vec<PathBuf>,
    /// Leave out every file outside the root.
    pub ignore_outside: bool,
    pub purpose: Purpose,
    /// Forget the suite's tests that did not run.
    pub replace: bool,
    /// The command as it was typed. Its secrets are hidden wherever they turn up.
    pub command: Vec<BString>,
    /// What is already known about the recording.
    pub notes: Vec<Note>,
}

impl Settings {
    pub fn is_build(&self) -> bool {
        self.purpose == Purpose::Build
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum Purpose {
    /// If no runner names a test, the command is one, with this ID.
    Tests { whole_command: Option<BString> },
    /// Only the origins of what it writes.
    Build,
}

/// What the user should hear of, beyond what the index holds.
#[derive(Debug, Default)]
pub struct Findings {
    pub lost_events: u64,
    /// The first marker that made no sense, and why.
    pub malformed_marker: Option<(BString, &'static str)>,
    /// Runners that ran without their plugin, with advice.
    pub without_plugin: BTreeSet<(&'static str, &'static str)>,
    /// The project's programs whose functions could not be watched.
    pub unwatched: Vec<BString>,
    pub disturbances: BTreeSet<Disturbance>,
}
