//! The life of a test: what it inherits when it ends, and its outcome.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use hashbrown::HashMap;
use rtrace_index::Outcome;
use rtrace_index::internal::{Relation, ScopeId, ScopeKind, TestName};
use rtrace_runners::Role;

use super::Attribution;
use super::channels::Channel;
use super::process::{Owner, Process};
use crate::ledger::{Item, Message};

/// All attempts at one test.
struct Attempts {
    scope: ScopeId,
    worst: Outcome,
    duration: Duration,
}

pub struct Attempt {
    pub runner: String,
    pub name: TestName,
    pub began: Duration,
    pub born: u64,
}

#[derive(Default)]
pub struct Tests {
    by_name: HashMap<TestName, Attempts>,
    /// The tests that began at an exec, by process.
    pub processes: HashMap<u32, Attempt>,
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

    pub fn join(&mut self, test: ScopeId, server: Rc<Channel>) {
        let servers = self.servers.entry(test).or_default();
        if !servers.iter().any(|known| Rc::ptr_eq(known, &server)) {
            servers.push(server);
        }
    }
}

impl Attribution {
    pub(super) fn begin_test(&mut self, process: &Rc<Process>, name: &TestName) -> ScopeId {
        process
            .lineage()
            .take_while(|launcher| !launcher.launches_tests.replace(true))
            .for_each(drop);
        let attempts = self.tests.by_name.entry(name.clone()).or_insert_with(|| Attempts {
            scope: self.ledger.scope(ScopeKind::Test, name.label()),
            worst: Outcome::Passed,
            duration: Duration::ZERO,
        });
        *self.tests.running.entry(attempts.scope).or_default() += 1;
        attempts.scope
    }

    pub(super) fn begin_process_test(&mut self, id: u32, process: &Rc<Process>, attempt: Attempt) {
        let scope = self.begin_test(process, &attempt.name);
        process.owner.replace(Some(Owner { scopes: Rc::new([scope]), host: None }));
        self.inherit(scope, process, Relation::Launcher);
        self.tests.processes.insert(id, attempt);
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
        self.inherit_surroundings(scope, process, attempt.born);
        self.ledger.close(scope, &self.files.tree);
        self.ledger.flush(&self.files.tree);
        if let (Some(outcome), Some(attempts)) =
            (outcome, self.tests.by_name.get_mut(&attempt.name))
        {
            attempts.worst = attempts.worst.max(outcome);
            attempts.duration += time.saturating_sub(attempt.began);
            let (outcome, duration) = (attempts.worst, attempts.duration);
            let Attempt { runner, name, .. } = attempt;
            self.ledger.messages.push(Message::Test { name, runner, outcome, duration, scope });
        }
    }

    fn inherit(&mut self, test: ScopeId, from: &Process, relation: Relation) {
        if let Some(scope) = from.seal(&mut self.ledger, &self.files.tree) {
            self.ledger.add(test, Item::Use(scope, relation));
        }
    }

    fn inherit_surroundings(&mut self, test: ScopeId, process: &Rc<Process>, born: u64) {
        if process.is_free() {
            self.inherit(test, process, Relation::Floor);
        }
        // A launcher may go on feeding a test after it has started it.
        let mut channels = self.tests.servers.remove(&test).unwrap_or_default();
        for (depth, launcher) in process.lineage().enumerate() {
            if depth > 0 {
                self.inherit(test, &launcher, Relation::Launcher);
            }
            channels.extend(launcher.channels.borrow().iter().cloned());
        }
        // So may a process in the background, in ways that rtrace does not see.
        let in_background = |other: &&Rc<Process>| {
            other.born < born
                && !other.launches_tests.get()
                && !other.compiles.get()
                && other.runner.borrow().is_none()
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
