//! The parts of attribution. Each keeps its own state.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use rtrace_model::{Note, Outcome, ScopeId, ScopeKind, TestName};
use rtrace_tracer::Exec;

use super::attempts::Tests;
use super::blind::BlindSpots;
use super::channels::Channels;
use super::expected::Expectations;
use super::git::GitQuestions;
use super::helpers::Helpers;
use super::libraries::Libraries;
use super::narrowing::Narrowing;
use super::observer::{Moment, Observer};
use super::run::Run;
use super::threads::Threads;
use crate::hashing::Baseline;
use crate::makers::ProcessId;
use crate::roles::{Role, Tool};
use crate::settings::Settings;

/// Say what a program is, as in [`Ecosystems`](crate::Ecosystems).
type Recognisers = (fn(&Exec) -> Option<Role>, fn(&Exec) -> Tool);

pub struct Attribution {
    pub run: Run,
    pub command: Command,
    pub(super) recognisers: Recognisers,
    pub(super) observers: Vec<Box<dyn Observer>>,
    pub(super) tests: Tests,
    pub(super) channels: Channels,
    pub(super) plugins: Plugins,
    pub(super) libraries: Libraries,
    pub(super) git: GitQuestions,
    pub(super) blind: BlindSpots,
}

/// The wrapped command as a whole.
#[derive(Default)]
pub struct Command {
    /// rtrace has been asked to stop, so the tests that end now may not have run to their end.
    pub interrupted: bool,
    pub(super) began: Option<Duration>,
    pub(super) ended: Option<(ExitStatus, Duration)>,
    /// The inodes of the descriptors that it got from its caller.
    pub(super) inherited: HashSet<u64>,
    pub(super) notes: BTreeSet<Note>,
}

impl Command {
    /// How a test ends when its process does. `None` if Ctrl-C or the like cut it short.
    pub(super) fn outcome_of(&self, status: ExitStatus) -> Option<Outcome> {
        let interrupted = self.interrupted || status.signal() == Some(nix::libc::SIGINT);
        (!interrupted).then(|| if status.success() { Outcome::Passed } else { Outcome::Failed })
    }
}

/// What markers have set up.
#[derive(Default)]
pub struct Plugins {
    pub threads: Threads,
    pub helpers: Helpers,
    pub expected: Expectations,
    pub narrowing: HashMap<ProcessId, Narrowing>,
    /// Each process's last scope of each name, for `use` markers.
    pub scopes: HashMap<ProcessId, HashMap<(ScopeKind, TestName), ScopeId>>,
}

impl Attribution {
    pub fn new(
        root_pid: u32,
        settings: Settings,
        baseline: Baseline,
        recognisers: Recognisers,
        observers: Vec<Box<dyn Observer>>,
    ) -> Self {
        Self {
            command: Command {
                notes: settings.notes.iter().cloned().collect(),
                ..Command::default()
            },
            run: Run::new(root_pid, settings, baseline),
            recognisers,
            observers,
            tests: Tests::default(),
            channels: Channels::default(),
            plugins: Plugins::default(),
            libraries: Libraries::default(),
            git: GitQuestions::default(),
            blind: BlindSpots::default(),
        }
    }

    pub(super) fn tell_observers(&mut self, moment: Moment) {
        self.observers.iter_mut().for_each(|observer| observer.notice(&mut self.run, moment));
    }
}
