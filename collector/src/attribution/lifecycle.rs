//! Forks, execs and exits.

use std::process::ExitStatus;
use std::time::Duration;

use rtrace_model::{Outcome, ScopeKind, split_path};
use rtrace_tracer::{Descriptor, Exec, View};

use super::attempts::{Attempt, RunAsOneTest};
use super::observer::Moment;
use super::processes::Processes;
use super::state::Attribution;
use crate::makers::ProcessId;
use crate::roles::{Role, Steps};

impl Attribution {
    pub(super) fn fork(&mut self, parent: ProcessId, pid: u32) -> ProcessId {
        let child = self.run.processes.fork(parent, pid);
        self.channels.fork(&self.run.processes, parent, child);
        self.git.fork(parent, child);
        if let Some(narrowing) = self.plugins.narrowing.get_mut(&parent) {
            narrowing.note_child(self.run.processes.keep(child));
        }
        self.tell_observers(Moment::Fork { parent, child });
        child
    }

    pub(super) fn exec(&mut self, id: ProcessId, exec: &Exec, view: Option<&View>) {
        self.command.began.get_or_insert(exec.time);
        self.run.processes[id].program.began = Some(exec.time);
        self.end_plugin(id);
        self.libraries.forget(id);
        self.git.exec(id, exec);
        self.run.processes[id].program.tool = self.recognisers.1(exec);

        // The caller's descriptors were recorded once, for the command.
        let is_own = |it: &&Descriptor| !self.command.inherited.contains(&it.file.inode.number);
        let (pipes, files): (Vec<_>, Vec<_>) =
            exec.streams.iter().filter(is_own).partition(|stream| stream.file.inode.is_pipe());
        let inode = |pipe: &&Descriptor| pipe.file.inode.number;
        let mut outputs = Vec::from_iter(pipes.iter().filter(|pipe| pipe.writable).map(inode));
        if self.run.processes[id].is_unowned() {
            let inputs = pipes.iter().filter(|pipe| pipe.readable).map(inode);
            inputs.for_each(|pipe| self.channels.read_pipe(id, pipe));
            self.take_role(id, exec, self.channels.is_captured(id, &outputs));
        } else {
            self.take_role_in_test(id);
        }
        // Only its arguments could hold a secret.
        log::debug!("exec {} as {:?}", exec.lookup.name, self.run.processes[id].program.role);
        self.tell_observers(Moment::Exec(id, exec));

        let run = &mut self.run;
        // What a scope's child prints stays within that scope.
        if run.processes[id].is_in_scope() && !self.tests.is_process(id) {
            outputs.clear();
        }
        self.channels.write_pipes(&run.processes, id, outputs);
        run.files.exec(exec, view);
        for stream in files.into_iter().filter(|stream| stream.file.inode.is_file()) {
            run.files.inherit(stream, view, &|| run.processes.maker(id));
        }
    }

    /// All that a test starts is part of it, so only a build tool's ways still matter.
    fn take_role_in_test(&mut self, id: ProcessId) {
        let program = &mut self.run.processes[id].program;
        program.role = program.tool.steps.map(Role::BuildTool);
    }

    fn take_role(&mut self, id: ProcessId, exec: &Exec, is_captured: bool) {
        let run = &mut self.run;
        let (tool, has_tests) = (run.processes[id].program.tool, !run.settings.is_build());
        let role = self.recognisers.0(exec).or(tool.role());
        if role != Some(Role::Wrapper)
            && self.plugins.expected.begin(run, &mut self.tests, id, exec)
        {
            return self.take_role_in_test(id);
        }
        if let Some(Role::Test { runner, name }) = role.clone().filter(|_| has_tests) {
            let attempt =
                Attempt { runner: runner.into(), ..Attempt::new(run, id, name, exec.time) };
            self.tests.begin_process(run, id, vec![attempt]);
            return self.take_role_in_test(id);
        }
        self.tests.are_being_built |= tool.builds_tests;
        let is_compiler = role == Some(Role::BuildStep);
        let is_step = match run.processes.parent(id).and_then(|it| run.processes[it].steps()) {
            Some(Steps::All) => true,
            Some(Steps::Uncaptured) => is_compiler || !is_captured,
            _ => is_compiler,
        };
        let process = &mut run.processes[id];
        match role {
            Some(Role::TestBuilder) if has_tests => {
                process.plugin.searches_except = Some("".into())
            }
            Some(Role::Wrapper) => process.plugin.searches_except = None,
            _ => {}
        }
        let program = &mut process.program;
        program.name = split_path(&exec.lookup.name).1.into();
        // Only what is surely a compiler is left out of the background while it runs.
        program.compiles |= is_compiler;
        program.is_step |= is_step;
        if program.role != Some(Role::Discovery) {
            program.role = role;
        }
    }

    pub(super) fn exit(&mut self, id: ProcessId, pid: u32, status: ExitStatus, time: Duration) {
        self.run.processes.end(id, pid);
        if id == Processes::ROOT {
            self.command.ended = Some((status, time));
        }
        let outcome = self.command.outcome_of(status);
        self.end_plugin(id);
        self.end_process_tests(id, outcome, status.code(), time);
        self.end_silent_program(id, outcome, time);
        for open in std::mem::take(&mut self.run.processes[id].plugin.open).into_iter().rev() {
            if open.kind == ScopeKind::Class && outcome.is_some() {
                let gap =
                    self.run.recording.gap("plugin", "its process ended before its class did");
                self.run.recording.add(open.scope, gap);
            }
            // It died in the middle of a test, so even status 0 is no pass.
            self.end_scope(id, open, outcome.map(|outcome| outcome.max(Outcome::Unknown)), time);
        }
        self.tests.judge_by_exit(&mut self.run, id, outcome);
        if status.code().is_some_and(|code| code <= 1) {
            self.end_silent_runner(id, outcome, time);
        }
        self.tell_observers(Moment::Exit(id));
        self.hand_to_parent(id);

        self.plugins.threads.forget(pid);
        self.plugins.scopes.remove(&id);
        self.libraries.forget(id);
        self.git.forget(id);
        self.run.processes.sweep(|freed| {
            self.channels.forget(freed);
            self.plugins.expected.forget(freed);
        });
    }

    /// A program that should have named its cases, and did not, is the test after all.
    fn end_silent_program(&mut self, id: ProcessId, outcome: Option<Outcome>, time: Duration) {
        let is_silent = self.run.processes[id].plugin.runner.is_none();
        if let Some((test, began)) =
            self.plugins.expected.cases_of(id).filter(|_| is_silent).cloned()
            && let Some(runner) = self.run.processes.parent(id)
        {
            let attempt = Attempt::new(&self.run, runner, test.name.clone(), began);
            self.record_late(id, attempt, Some(&test), outcome, time);
        }
    }

    /// A runner whose plugin never spoke is one test.
    fn end_silent_runner(&mut self, id: ProcessId, outcome: Option<Outcome>, ended: Duration) {
        let process = &self.run.processes[id];
        if let Some(Role::Runner { runner, advice, .. }) = process.program.role
            && process.plugin.runner.is_none()
            && process.is_unowned()
            && !process.launches_tests
            && !self.run.settings.is_build()
        {
            self.run.findings.without_plugin.insert((runner, advice));
            let process = self.run.processes.keep(id);
            self.tests.runs_as_one_test.push(RunAsOneTest { process, runner, outcome, ended });
            // Its tests were built, and have run.
            self.tests.are_being_built = false;
        }
    }

    /// A child tells its parent what it found, through its output or its status. Its evidence
    /// speaks only for itself.
    fn hand_to_parent(&mut self, id: ProcessId) {
        let processes = &mut self.run.processes;
        let heir = processes.lineage(id).find(|ancestor| !processes[*ancestor].has_ended);
        let Some(heir) = heir.filter(|_| processes[id].is_unowned()) else { return };
        let child = &processes[id];
        let (lasting, connected) = (child.made_lasting_file, child.connected);
        let speaks_through_files =
            child.program.is_step && lasting && !connected && !processes[heir].program.compiles;
        let is_runner = child.launches_tests
            || child.plugin.runner.is_some()
            || matches!(child.program.role, Some(Role::Discovery | Role::Wrapper));
        let all = child.timeline.items.iter().chain(&child.spared.items).copied();
        let told = if speaks_through_files || is_runner { Vec::new() } else { all.collect() };
        let heir = &mut processes[heir];
        heir.timeline.items.extend(told);
        heir.made_lasting_file |= lasting;
        heir.connected |= connected;
    }
}
