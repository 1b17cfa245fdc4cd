//! The tests of a run: their scopes, their attempts and their outcomes.

use std::time::Duration;

use bstr::BString;
use hashbrown::HashMap;
use rtrace_model::{Note, Outcome, Relation, ScopeId, ScopeKind, TestName};

use super::process::Owner;
use super::run::Run;
use crate::makers::{KeptProcess, ProcessId};
use crate::recording::{Message, ScopeEntry};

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
    /// How many processes had been started by then.
    pub processes_before: u32,
    /// Its exit status is not its outcome.
    pub awaits_verdict: bool,
    pub skip_status: Option<i32>,
}

impl Attempt {
    /// A test that `runner` has named.
    pub fn new(run: &Run, runner: ProcessId, name: TestName, began: Duration) -> Self {
        Self {
            runner: run.processes[runner].plugin.runner.clone().unwrap_or_else(|| "markers".into()),
            name,
            began,
            processes_before: run.processes.count(),
            awaits_verdict: false,
            skip_status: None,
        }
    }
}

/// The whole of a run by a runner that named no test.
pub struct RunAsOneTest {
    pub process: KeptProcess,
    pub runner: &'static str,
    pub outcome: Option<Outcome>,
    pub ended: Duration,
}

#[derive(Default)]
pub struct Tests {
    by_name: HashMap<TestName, Attempts>,
    labels: HashMap<ScopeId, BString>,
    /// The tests that last until a process ends.
    of_processes: HashMap<ProcessId, Vec<Attempt>>,
    /// For each runner whose exit status speaks for its tests, those so far, while none has failed.
    judged_by_exit: HashMap<ProcessId, Vec<TestName>>,
    pub runs_as_one_test: Vec<RunAsOneTest>,
    /// A runner's plugin has announced itself, so it would have named any test.
    is_announced: bool,
    /// A runner has started that builds its tests first, and names none if that fails.
    pub are_being_built: bool,
}

impl Tests {
    pub fn announce_runner(&mut self, process: ProcessId, exit_judges: bool) {
        self.is_announced = true;
        self.judged_by_exit.remove(&process);
        self.judged_by_exit.extend(exit_judges.then(|| (process, Vec::new())));
    }

    /// Whether a command that ended so is one test. A runner that merely found none is not: no
    /// later run would replace that test.
    pub fn are_unnamed(&self, outcome: Outcome) -> bool {
        self.by_name.is_empty()
            && !self.is_announced
            && (!self.are_being_built || outcome == Outcome::Passed)
    }

    pub fn scope(&self, name: &TestName) -> Option<ScopeId> {
        Some(self.by_name.get(name)?.scope)
    }

    pub fn is_process(&self, process: ProcessId) -> bool {
        self.of_processes.contains_key(&process)
    }

    pub fn begin(&mut self, run: &mut Run, process: ProcessId, name: &TestName) -> ScopeId {
        let mut launcher = Some(process);
        while let Some(id) = launcher.filter(|id| !run.processes[*id].launches_tests) {
            run.processes[id].launches_tests = true;
            launcher = run.processes.parent(id);
        }
        let attempts = self.by_name.entry(name.clone()).or_insert_with(|| Attempts {
            scope: run.recording.scope(ScopeKind::Test, name.label()),
            worst: Outcome::Passed,
            duration: Duration::ZERO,
            runner: String::new(),
            was_skipped: false,
        });
        self.labels.entry(attempts.scope).or_insert_with(|| name.label());
        *run.running_tests.entry(attempts.scope).or_default() += 1;
        attempts.scope
    }

    /// Makes the rest of a process these tests.
    pub fn begin_process(
        &mut self,
        run: &mut Run,
        process: ProcessId,
        attempts: Vec<Attempt>,
    ) -> Vec<ScopeId> {
        let scopes = Vec::from_iter(attempts.iter().map(|it| self.begin(run, process, &it.name)));
        if !scopes.is_empty() {
            run.processes.give_to(process, Owner { scopes: scopes.as_slice().into(), host: None });
            if let Some(before) = run.timeline_scope(process) {
                let before = ScopeEntry::Use(before, Relation::Launcher);
                scopes.iter().for_each(|scope| run.recording.add(*scope, before));
            }
            self.of_processes.insert(process, attempts);
        }
        scopes
    }

    /// The attempts that end with a process, each with whether its exit code says that it was skipped.
    pub fn take_of_process(
        &mut self,
        process: ProcessId,
        code: Option<i32>,
    ) -> Vec<(Attempt, bool)> {
        let attempts = self.of_processes.remove(&process).unwrap_or_default();
        let judge = |mut attempt: Attempt| {
            let is_skipped = code.is_some() && code == attempt.skip_status;
            if let Some(attempts) = self.by_name.get_mut(&attempt.name) {
                attempts.was_skipped |= is_skipped;
            }
            attempt.awaits_verdict &= !is_skipped;
            (attempt, is_skipped)
        };
        attempts.into_iter().map(judge).collect()
    }

    /// Call this once the test has all that it inherits. With no outcome, it keeps the manifest
    /// that it had before this run.
    pub fn end(
        &mut self,
        run: &mut Run,
        process: ProcessId,
        attempt: Attempt,
        outcome: Option<Outcome>,
        time: Duration,
    ) {
        let Some(attempts) = self.by_name.get_mut(&attempt.name) else { return };
        run.running_tests
            .entry(attempts.scope)
            .and_replace_entry_with(|_, count| Some(count - 1).filter(|left| *left > 0));
        for runner in run.processes.lineage(process) {
            if outcome == Some(Outcome::Failed) {
                self.judged_by_exit.remove(&runner);
            } else if let Some(tests) = self.judged_by_exit.get_mut(&runner) {
                tests.push(attempt.name.clone());
            }
        }
        run.recording.close(attempts.scope, &run.files.tree);
        run.recording.flush(&run.files.tree);
        let Some(outcome) = outcome else { return };
        attempts.duration += time.saturating_sub(attempt.began);
        attempts.runner = attempt.runner;
        if !attempt.awaits_verdict {
            attempts.worst = attempts.worst.max(outcome);
        }
        let for_now = if attempt.awaits_verdict { Outcome::Unknown } else { Outcome::Passed };
        run.recording.messages.push(attempts.message(attempt.name, attempts.worst.max(for_now)));
    }

    /// A later word on a test that has ended.
    pub fn judge(&mut self, run: &mut Run, name: &TestName, outcome: Outcome) {
        // One that was interrupted has no runner yet.
        let known =
            self.by_name.get_mut(name).filter(|it| !it.was_skipped && !it.runner.is_empty());
        if let Some(attempts) = known {
            attempts.worst = attempts.worst.max(outcome);
            // Of two entries for one test, an index keeps the longer.
            attempts.duration += Duration::from_nanos(1);
            run.recording.messages.push(attempts.message(name.clone(), attempts.worst));
        }
    }

    /// A runner may fail with no failed test, as after a leak or a failed global tear-down.
    pub fn judge_by_exit(&mut self, run: &mut Run, runner: ProcessId, outcome: Option<Outcome>) {
        let tests =
            self.judged_by_exit.remove(&runner).filter(|_| outcome == Some(Outcome::Failed));
        tests.iter().flatten().for_each(|name| self.judge(run, name, Outcome::Failed));
    }

    /// The process could not go on, had these scopes not run before. Those that are tests must come along.
    pub fn need(&self, run: &mut Run, process: ProcessId, scopes: &[ScopeId]) {
        let own = run.processes.maker(process).scopes;
        for needed in
            scopes.iter().filter(|it| !own.contains(it)).filter_map(|it| self.labels.get(it))
        {
            let note = run.recording.note(Note::AFTER, needed.clone());
            own.iter().for_each(|scope| run.recording.add(*scope, note));
        }
    }

    /// The command has failed. If no test did, any of them may be the cause, as for a coverage threshold.
    pub fn blame_all(&self, run: &mut Run) {
        if self.by_name.values().all(|attempts| attempts.worst != Outcome::Failed) {
            let gap = run.recording.gap("failed-run", "its run failed, and no test did");
            let mut tests = Vec::from_iter(self.labels.keys().copied());
            tests.sort_unstable();
            tests.into_iter().for_each(|test| run.recording.add(test, gap));
        }
    }
}
