//! The end of the run: the tests that are left, and the files that it built.

use std::time::Duration;

use rtrace_model::{AccessKind, Note, Outcome, ScopeKind, TestEntry, TestName};

use super::attempts::{Attempt, RunAsOneTest};
use super::observer::Moment;
use super::state::Attribution;
use crate::files::Touch;
use crate::makers::Maker;
use crate::observation::Seen;
use crate::recording::Message;
use crate::settings::{Findings, Purpose};

impl Attribution {
    pub fn finish(mut self) -> (Vec<Message>, Findings) {
        let ended = self.command.ended;
        let outcome =
            ended.map_or(Some(Outcome::Unknown), |(status, _)| self.command.outcome_of(status));
        let time = ended.map_or(Duration::ZERO, |(_, time)| time);
        self.end_unfinished(outcome.map(|_| Outcome::Unknown), time);
        if let Purpose::Tests { whole_command: Some(id) } = self.run.settings.purpose.clone()
            && let Some(outcome) = outcome.filter(|outcome| self.tests.are_unnamed(*outcome))
        {
            self.record_whole_command(TestName { id, ..TestName::default() }, outcome, time);
        } else {
            self.record_runs_as_one_test();
            if outcome == Some(Outcome::Failed) {
                self.tests.blame_all(&mut self.run);
            }
        }
        self.record_outputs();
        for node in self.run.files.scratch() {
            self.run.fact(Touch::new(node, AccessKind::Write, Seen::Scratch));
        }
        self.run.recording.flush(&self.run.files.tree);
        self.tell_observers(Moment::Finish);

        let (mut run, (served, has_outside_server)) = (self.run, self.channels.served_later());
        let was_killed = ended.is_none_or(|(status, _)| status.code().is_none());
        run.recording.messages.push(Message::End {
            interrupted: outcome.is_none() || was_killed,
            notes: self.command.notes.into_iter().chain(served).collect(),
            has_outside_server,
            left_out: run.files.left_out.into_records(&run.files.tree, &run.settings.project),
        });
        (run.recording.messages, run.findings)
    }

    /// Ends the tests that the command left running, or whose end was lost.
    fn end_unfinished(&mut self, outcome: Option<Outcome>, time: Duration) {
        for process in self.run.processes.live() {
            self.end_plugin(process);
            self.end_process_tests(process, outcome, None, time);
            for open in std::mem::take(&mut self.run.processes[process].plugin.open) {
                self.end_scope(process, open, outcome, time);
            }
        }
    }

    fn record_whole_command(&mut self, name: TestName, outcome: Outcome, time: Duration) {
        let scope = self.run.recording.scope(ScopeKind::Test, name.label());
        for touch in std::mem::take(&mut self.run.for_whole_command) {
            if !self.run.files.was_made(touch.node) {
                self.run.fact(touch);
            }
        }
        self.tell_observers(Moment::WholeCommand);
        let recording = &mut self.run.recording;
        recording.send(scope, recording.everything(), &self.run.files.tree);
        self.command.notes.insert(Note::new(Note::WHOLE_COMMAND, ""));
        let duration = time.saturating_sub(self.command.began.unwrap_or(time));
        let runner = TestEntry::COMMAND.into();
        recording.messages.push(Message::Test { name, runner, outcome, duration, scope });
    }

    /// Where other runners did name tests, each run that named none is one test beside them.
    fn record_runs_as_one_test(&mut self) {
        for RunAsOneTest { process, runner, outcome, ended } in
            std::mem::take(&mut self.tests.runs_as_one_test)
        {
            let name = TestName { id: runner.into(), ..TestName::default() };
            let began = self.run.processes[*process].program.began.unwrap_or_default();
            let attempt = Attempt::new(&self.run, *process, name, began);
            let attempt = Attempt { runner: TestEntry::UNSPLIT.into(), ..attempt };
            self.record_late(*process, attempt, None, outcome, ended);
        }
    }

    /// Stores the origins of the files that a build has left, for later runs.
    fn record_outputs(&mut self) {
        for (node, makers) in self.run.files.outputs() {
            let tree = &self.run.files.tree;
            if makers.iter().any(|maker| self.builds(maker)) && tree.os_path(node).exists() {
                let (path, origins) = (tree.path(node), self.inputs_of_file(node, makers));
                self.run.recording.messages.push(Message::Output { path, origins });
            }
        }
    }

    fn builds(&self, maker: &Maker) -> bool {
        let processes = &self.run.processes;
        let is_step = |id| processes[id].program.is_step && !processes[id].launches_tests;
        let is_below_step = |process| processes.lineage(process).any(is_step);
        maker.scopes.is_empty()
            && (self.run.settings.is_build() || maker.process().is_some_and(is_below_step))
    }
}
