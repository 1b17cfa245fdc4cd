//! The ways in which a scope, and so a test, comes to its end.

use std::time::Duration;

use rtrace_model::{Outcome, ScopeKind};

use super::attempts::Attempt;
use super::expected::describe;
use super::observer::Moment;
use super::process::OpenScope;
use super::state::Attribution;
use crate::makers::ProcessId;
use crate::marker::Expected;

impl Attribution {
    /// The process has ended, runs another program or has become a test. Nothing waits for it any more.
    pub(super) fn end_plugin(&mut self, process: ProcessId) {
        self.tell_observers(Moment::ChargeDeferred(process));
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
            return self.run.recording.close(open.scope, &self.run.files.tree);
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
}
