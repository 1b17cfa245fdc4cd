//! The parts of attribution, and the work that needs several of them: what a test or a generated
//! file inherits.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use rtrace_model::{Note, Outcome, Relation, ScopeId, ScopeKind, TestName};
use rtrace_tracer::Exec;

use super::blind::BlindSpots;
use super::channels::{Channels, add_once};
use super::expected::{Expectations, describe};
use super::git::GitQuestions;
use super::helpers::Helpers;
use super::libraries::Libraries;
use super::narrowing::Narrowing;
use super::observer::{Moment, Observer};
use super::process::OpenScope;
use super::run::Run;
use super::tests::{Attempt, Tests};
use super::threads::Threads;
use crate::files::NodeId;
use crate::hashing::Baseline;
use crate::ledger::Item;
use crate::makers::{Maker, ProcessId};
use crate::marker::Expected;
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

    /// The process has ended, runs another program or has become a test. Nothing waits for it any more.
    pub(super) fn end_plugin(&mut self, process: ProcessId) {
        self.tell_observers(Moment::Release(process));
        if let Some(narrowing) = self.plugins.narrowing.remove(&process) {
            narrowing.end(&mut self.run);
        }
    }

    pub(super) fn end_scope(
        &mut self,
        process: ProcessId,
        open: OpenScope,
        outcome: Option<Outcome>,
        time: Duration,
    ) {
        if open.kind != ScopeKind::Test {
            return self.run.ledger.close(open.scope, &self.run.files.tree);
        }
        let attempt = Attempt::new(&self.run, process, open.name, open.began);
        self.end_test(
            process,
            Attempt { processes_before: open.processes_before, ..attempt },
            outcome,
            time,
        );
    }

    /// Ends the tests that last as long as the process. `code` is `None` if it has not exited.
    pub(super) fn end_process_tests(
        &mut self,
        process: ProcessId,
        outcome: Option<Outcome>,
        code: Option<i32>,
        time: Duration,
    ) {
        for (attempt, is_skipped) in self.tests.take_of_process(process, code) {
            let outcome = outcome.map(|it| if is_skipped { Outcome::Skipped } else { it });
            self.end_test(process, attempt, outcome, time);
        }
    }

    /// Records a test that was not seen to begin. It has what the process has touched.
    pub(super) fn record_late(
        &mut self,
        process: ProcessId,
        attempt: Attempt,
        expected: Option<&Expected>,
        outcome: Option<Outcome>,
        time: Duration,
    ) {
        let scope = self.tests.begin(&mut self.run, process, &attempt.name);
        expected.iter().for_each(|test| describe(&mut self.run, &self.tests, scope, test));
        self.end_test(process, attempt, outcome, time);
    }

    fn end_test(
        &mut self,
        process: ProcessId,
        attempt: Attempt,
        outcome: Option<Outcome>,
        time: Duration,
    ) {
        if let Some(scope) = self.tests.scope(&attempt.name) {
            self.tell_observers(Moment::TestEnds);
            self.inherit_surroundings(scope, process, attempt.processes_before);
            self.tests.end(&mut self.run, process, attempt, outcome, time);
        }
    }

    /// A scope for all that the process has touched so far.
    fn touched_by(&mut self, process: ProcessId) -> Option<ScopeId> {
        self.tell_observers(Moment::Release(process));
        self.run.timeline_scope(process)
    }

    fn inherit(&mut self, test: ScopeId, from: ProcessId, relation: Relation) {
        if let Some(scope) = self.touched_by(from) {
            self.run.ledger.add(test, Item::Use(scope, relation));
        }
    }

    fn inherit_surroundings(&mut self, test: ScopeId, process: ProcessId, processes_before: u32) {
        if self.run.processes[process].is_unowned() {
            self.inherit(test, process, Relation::Floor);
        }
        // A launcher may go on feeding a test after it has started it.
        let mut channels = self.channels.take_servers_of_test(test);
        let mut is_fork = true;
        for launcher in Vec::from_iter(self.run.processes.lineage(process)) {
            if launcher != process {
                self.inherit(test, launcher, Relation::Launcher);
                // A fork runs the code that its parent loaded, where no evidence is heard.
                if let Some(spared) = is_fork.then(|| self.run.spared_scope(launcher)).flatten() {
                    self.run.ledger.add(test, Item::Use(spared, Relation::Floor));
                }
            }
            is_fork &= self.run.processes[launcher].program.began.is_none();
            channels.extend_from_slice(self.channels.inputs_of(launcher));
        }
        // So may a process in the background, in ways that rtrace does not see.
        for other in self.run.processes.unowned() {
            if other.0 < processes_before && self.is_in_background(other) {
                self.inherit(test, other, Relation::Launcher);
            }
        }
        for channel in channels {
            let relation = if channel.is_server { Relation::Service } else { Relation::Launcher };
            for scope in self.inputs(channel.writers()) {
                self.run.ledger.add(test, Item::Use(scope, relation));
            }
        }
    }

    fn is_in_background(&self, id: ProcessId) -> bool {
        let process = &self.run.processes[id];
        !process.launches_tests
            && !process.program.compiles
            && process.plugin.runner.is_none()
            && !matches!(process.program.role, Some(Role::Discovery | Role::Runner { .. }))
            && self.plugins.expected.cases_of(id).is_none()
            && self.channels.own_server(&self.run.processes, id).is_none()
    }

    /// The scopes that hold all that some makers have read so far, through their channels too.
    fn inputs(&mut self, mut makers: Vec<Maker>) -> Vec<ScopeId> {
        let (mut scopes, mut visited) = (Vec::new(), Vec::new());
        while let Some(maker) = makers.pop() {
            scopes.extend(maker.scopes.iter());
            let Some(process) = maker.process() else { continue };
            scopes.extend(self.touched_by(process));
            let channels = self.channels.inputs_of(process).iter();
            makers.extend(
                channels.filter(|it| add_once(&mut visited, it)).flat_map(|it| it.writers()),
            );
        }
        scopes.sort_unstable();
        scopes.dedup();
        scopes
    }

    /// The scopes that hold all that may have gone into a file which the run made.
    pub(super) fn inputs_of_file(&mut self, file: NodeId, makers: Vec<Maker>) -> Vec<ScopeId> {
        let observers = self.observers.iter_mut();
        let deferred = Vec::from_iter(
            observers.filter_map(|it| it.deferred_inputs(&mut self.run, file, &makers)),
        );
        [self.inputs(makers), deferred].concat()
    }
}
