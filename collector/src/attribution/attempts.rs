//! The life of a test: what it inherits when it ends, and its outcome.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use bstr::BString;
use hashbrown::HashMap;
use rtrace_model::{Note, Outcome, Relation, ScopeId, ScopeKind, TestEntry, TestName};
use rtrace_runners::Role;

use super::Attribution;
use super::channels::Channel;
use super::process::{Owner, Process};
use crate::ledger::{Item, Message, Remark};

/// All attempts at one test.
struct Attempts {
    scope: ScopeId,
    worst: Outcome,
    duration: Duration,
    runner: String,
    /// Its exit status said that it was skipped, which a runner's log calls a failure.
    was_skipped: bool,
}

impl Attempts {
    fn message(&self, name: TestName, outcome: Outcome) -> Message {
        let Self { scope, duration, .. } = *self;
        Message::Test { name, runner: self.runner.clone(), outcome, duration, scope }
    }
}

pub struct Attempt {
    pub runner: String,
    pub name: TestName,
    pub began: Duration,
    pub born: u64,
    /// Its exit status is not its outcome.
    pub awaits_verdict: bool,
    pub skip_status: Option<i32>,
}

/// The whole of a run by a runner that named no test.
pub struct Unsplit {
    pub process: Rc<Process>,
    pub runner: &'static str,
    pub outcome: Option<Outcome>,
    pub ended: Duration,
}

#[derive(Default)]
pub struct Tests {
    by_name: HashMap<TestName, Attempts>,
    labels: HashMap<ScopeId, BString>,
    /// The tests that began at an exec, by process.
    pub processes: HashMap<u32, Vec<Attempt>>,
    pub unsplit: Vec<Unsplit>,
    /// How many attempts at each test are running.
    pub running: HashMap<ScopeId, u32>,
    /// A runner's plugin has announced itself, so it would have named any test.
    pub announced: bool,
    /// A runner has started that builds its tests first, and names none if that fails.
    pub awaited: bool,
    servers: HashMap<ScopeId, Vec<Rc<Channel>>>,
}

impl Tests {
    /// Whether a command that ended so is one test. A runner that merely found none is not: no
    /// later run would replace that test.
    pub fn are_unnamed(&self, outcome: Outcome) -> bool {
        self.by_name.is_empty() && !self.announced && (!self.awaited || outcome == Outcome::Passed)
    }

    pub fn scope(&self, name: &TestName) -> Option<ScopeId> {
        Some(self.by_name.get(name)?.scope)
    }

    pub fn join(&mut self, test: ScopeId, server: Rc<Channel>) {
        let servers = self.servers.entry(test).or_default();
        if !servers.iter().any(|known| Rc::ptr_eq(known, &server)) {
            servers.push(server);
        }
    }
}

impl Attribution {
    /// A test that `runner` has named.
    pub(super) fn attempt(&mut self, runner: &Process, name: TestName, began: Duration) -> Attempt {
        let runner = runner.runner.borrow().clone().unwrap_or_else(|| "markers".into());
        Attempt { runner, name, began, born: self.tick(), awaits_verdict: false, skip_status: None }
    }

    pub(super) fn begin_test(&mut self, process: &Rc<Process>, name: &TestName) -> ScopeId {
        process
            .lineage()
            .take_while(|launcher| !launcher.launches_tests.replace(true))
            .for_each(drop);
        let attempts = self.tests.by_name.entry(name.clone()).or_insert_with(|| Attempts {
            scope: self.ledger.scope(ScopeKind::Test, name.label()),
            worst: Outcome::Passed,
            duration: Duration::ZERO,
            runner: String::new(),
            was_skipped: false,
        });
        self.tests.labels.entry(attempts.scope).or_insert_with(|| name.label());
        *self.tests.running.entry(attempts.scope).or_default() += 1;
        attempts.scope
    }

    pub(super) fn begin_process_tests(
        &mut self,
        id: u32,
        process: &Rc<Process>,
        attempts: Vec<Attempt>,
    ) -> Vec<ScopeId> {
        let scopes = Vec::from_iter(attempts.iter().map(|it| self.begin_test(process, &it.name)));
        if !scopes.is_empty() {
            self.free.remove(&id);
            process.owner.replace(Some(Owner { scopes: scopes.as_slice().into(), host: None }));
            scopes.iter().for_each(|scope| self.inherit(*scope, process, Relation::Launcher));
            self.tests.processes.insert(id, attempts);
        }
        scopes
    }

    /// `status` is `None` if the process has not ended.
    pub(super) fn end_process_tests(
        &mut self,
        id: u32,
        process: &Rc<Process>,
        (outcome, status): (Option<Outcome>, Option<i32>),
        time: Duration,
    ) {
        for mut attempt in self.tests.processes.remove(&id).unwrap_or_default() {
            let is_skipped = status.is_some() && status == attempt.skip_status;
            if let Some(attempts) = self.tests.by_name.get_mut(&attempt.name) {
                attempts.was_skipped |= is_skipped;
            }
            attempt.awaits_verdict &= !is_skipped;
            self.end_test(
                process,
                attempt,
                outcome.map(|it| if is_skipped { Outcome::Skipped } else { it }),
                time,
            );
        }
    }

    /// The process could not go on, had these scopes not run before. Those that are tests must come along.
    pub(super) fn need_tests(&mut self, process: &Rc<Process>, scopes: &[ScopeId]) {
        let own = process.maker().scopes;
        for needed in
            scopes.iter().filter(|it| !own.contains(it)).filter_map(|it| self.tests.labels.get(it))
        {
            let note = self.ledger.remark(Remark::Note(Note::new(Note::AFTER, needed.clone())));
            own.iter().for_each(|scope| self.ledger.add(*scope, note));
        }
    }

    /// The command has failed. If no test did, any of them may be the cause, as for a coverage threshold.
    pub(super) fn blame_all_tests(&mut self) {
        if self.tests.by_name.values().all(|attempts| attempts.worst != Outcome::Failed) {
            let gap = self.ledger.gap("failed-run", "its run failed, and no test did");
            let mut tests = Vec::from_iter(self.tests.labels.keys().copied());
            tests.sort_unstable();
            tests.into_iter().for_each(|test| self.ledger.add(test, gap));
        }
    }

    /// A later word on a test that has ended.
    pub(super) fn judge(&mut self, name: &TestName, outcome: Outcome) {
        let known = self.tests.by_name.get_mut(name);
        // One that was interrupted has no runner yet.
        if let Some(attempts) = known.filter(|it| !it.was_skipped && !it.runner.is_empty()) {
            attempts.worst = attempts.worst.max(outcome);
            self.ledger.messages.push(attempts.message(name.clone(), attempts.worst));
        }
    }

    /// Where other runners did name tests, each run that named none is one test beside them.
    pub(super) fn record_unsplit(&mut self) {
        for Unsplit { process, runner, outcome, ended } in std::mem::take(&mut self.tests.unsplit) {
            let name = TestName { id: runner.into(), ..TestName::default() };
            self.begin_test(&process, &name);
            let attempt = self.attempt(&process, name, process.began.get());
            self.end_test(
                &process,
                Attempt { runner: TestEntry::UNSPLIT.into(), ..attempt },
                outcome,
                ended,
            );
        }
    }

    /// How a test ends when its process does. `None` if Ctrl-C or the like cut it short.
    pub(super) fn outcome_of(&self, status: ExitStatus) -> Option<Outcome> {
        const SIGINT: i32 = 2;
        let interrupted = self.interrupted || status.signal() == Some(SIGINT);
        (!interrupted).then(|| if status.success() { Outcome::Passed } else { Outcome::Failed })
    }

    /// With no outcome, the test keeps the manifest that it had before this run.
    pub(super) fn end_test(
        &mut self,
        process: &Rc<Process>,
        attempt: Attempt,
        outcome: Option<Outcome>,
        time: Duration,
    ) {
        let Some(scope) = self.tests.by_name.get(&attempt.name).map(|attempts| attempts.scope)
        else {
            return;
        };
        if self.tests.running.get_mut(&scope).is_some_and(|count| {
            *count -= 1;
            *count == 0
        }) {
            self.tests.running.remove(&scope);
        }
        for runner in process.lineage() {
            let mut judged =
                runner.judged_by_exit.take().filter(|_| outcome != Some(Outcome::Failed));
            judged.iter_mut().for_each(|tests| tests.push(attempt.name.clone()));
            runner.judged_by_exit.replace(judged);
        }
        self.inherit_surroundings(scope, process, attempt.born);
        self.ledger.close(scope, &self.files.tree);
        self.ledger.flush(&self.files.tree);
        if let (Some(outcome), Some(attempts)) =
            (outcome, self.tests.by_name.get_mut(&attempt.name))
        {
            attempts.duration += time.saturating_sub(attempt.began);
            attempts.runner = attempt.runner;
            if !attempt.awaits_verdict {
                attempts.worst = attempts.worst.max(outcome);
            }
            let for_now = if attempt.awaits_verdict { Outcome::Unknown } else { Outcome::Passed };
            self.ledger.messages.push(attempts.message(attempt.name, attempts.worst.max(for_now)));
        }
    }

    fn inherit(&mut self, test: ScopeId, from: &Process, relation: Relation) {
        self.release_programs(from);
        if let Some(scope) = from.seal(&mut self.ledger, &self.files.tree) {
            self.ledger.add(test, Item::Use(scope, relation));
        }
    }

    fn inherit_surroundings(&mut self, test: ScopeId, process: &Rc<Process>, born: u64) {
        self.settle_jvm_builds();
        if process.is_free() {
            self.inherit(test, process, Relation::Floor);
        }
        // A launcher may go on feeding a test after it has started it.
        let mut channels = self.tests.servers.remove(&test).unwrap_or_default();
        let mut is_fork = true;
        for (depth, launcher) in process.lineage().enumerate() {
            if depth > 0 {
                self.inherit(test, &launcher, Relation::Launcher);
                // A fork runs the code that its parent loaded, where no evidence is heard.
                let spared =
                    is_fork.then(|| launcher.seal_spared(&mut self.ledger, &self.files.tree));
                spared
                    .flatten()
                    .into_iter()
                    .for_each(|it| self.ledger.add(test, Item::Use(it, Relation::Floor)));
            }
            is_fork &= !launcher.has_run_program.get();
            channels.extend(launcher.channels.borrow().iter().cloned());
        }
        // So may a process in the background, in ways that rtrace does not see.
        let in_background = |other: &&Rc<Process>| {
            other.born < born
                && !other.launches_tests.get()
                && !other.compiles.get()
                && other.runner.borrow().is_none()
                && other.stands_for.borrow().is_none()
                && !matches!(*other.role.borrow(), Some(Role::Discovery | Role::Plugged { .. }))
                && !other.serves.borrow().as_ref().is_some_and(|server| server.stands_apart())
        };
        for other in self.free.values().filter(in_background).cloned().collect::<Vec<_>>() {
            self.inherit(test, &other, Relation::Launcher);
        }
        for channel in channels {
            let relation = if channel.is_server { Relation::Service } else { Relation::Launcher };
            let writers = channel.writers.borrow().clone();
            for scope in self.inputs(&writers) {
                self.ledger.add(test, Item::Use(scope, relation));
            }
        }
    }
}
