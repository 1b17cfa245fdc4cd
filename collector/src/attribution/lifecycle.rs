//! Forks, execs and exits, and the end of the run.

use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use rtrace_model::{AccessKind, Note, Outcome, ScopeKind, TestEntry, TestName, split_path};
use rtrace_runners::{Role, Steps};
use rtrace_tracer::{Exec, View};

use super::Attribution;
use super::attempts::{Attempt, Unsplit};
use super::process::{Maker, Process};
use crate::files::{NodeId, Touch};
use crate::fingerprints::is_own_program;
use crate::ledger::{Message, Seen};
use crate::{Findings, Purpose, Settings};

impl Attribution {
    pub(super) fn fork(&mut self, parent: &Rc<Process>, id: u32) -> Rc<Process> {
        let child = Process::new(Some(parent), self.tick());
        if child.is_free() {
            self.free.insert(id, child.clone());
            if let Some(server) = &*child.serves.borrow() {
                server.add_writer(child.maker());
            }
            // It holds the pipes that its parent reads.
            let channels = parent.channels.borrow();
            child.channels.borrow_mut().extend(channels.iter().filter(|c| !c.is_server).cloned());
        }
        if let Some(evidence) = &mut *parent.evidence.borrow_mut() {
            evidence.note_child(&child);
        }
        self.processes.insert(id, child.clone());
        child
    }

    pub(super) fn exec(
        &mut self,
        id: u32,
        process: &Rc<Process>,
        exec: &Exec,
        view: Option<&View>,
    ) {
        self.began.get_or_insert(exec.time);
        process.began.set(exec.time);
        process.has_run_program.set(true);
        self.release(process);
        process.classes.take();
        process
            .programs
            .borrow_mut()
            .for_new_program(rtrace_runners::functions::has_breakpoints(exec));
        self.drop_evidence(process);
        self.channels.note_program(process, exec);
        process.libraries.take();
        process.asks_git.set(rtrace_runners::git::Asks::of(exec));
        process.downloads.set(rtrace_runners::build::downloads_packages(exec));
        // The caller's descriptors were recorded once, for the command.
        let streams =
            exec.streams.iter().filter(|s| !self.inherited.contains(&s.file.inode.number));
        let (pipes, files): (Vec<_>, Vec<_>) =
            streams.partition(|stream| stream.file.inode.is_pipe());
        let written = pipes.iter().filter(|pipe| pipe.writable).map(|pipe| pipe.file.inode.number);
        let parents_pipes = process.output_pipes.replace(written.collect());
        if process.is_free() {
            for pipe in pipes.iter().filter(|pipe| pipe.readable) {
                process.join(self.channels.pipe(pipe.file.inode.number));
            }
            let captured =
                process.output_pipes.borrow().iter().any(|pipe| !parents_pipes.contains(pipe));
            self.take_role(id, process, exec, captured);
        } else {
            process.role.replace(rtrace_runners::build_tool(exec));
        }
        self.note_jvm_build(process, exec);
        self.note_output(process, exec);
        self.note_printed_variables(process, exec);
        if !process.maker().scopes.is_empty() && !self.tests.processes.contains_key(&id) {
            process.output_pipes.take();
        }
        for pipe in process.output_pipes.borrow().iter() {
            self.channels.pipe(*pipe).add_writer(process.maker());
        }
        self.files.exec(exec, view);
        for stream in files.into_iter().filter(|stream| stream.file.inode.is_file()) {
            self.files.inherit(stream, view, &|| process.maker());
        }
    }

    fn take_role(&mut self, id: u32, process: &Rc<Process>, exec: &Exec, captured: bool) {
        let role = rtrace_runners::recognise(exec);
        if self.begin_expected(id, process, exec) {
            return drop(process.role.replace(rtrace_runners::build_tool(exec)));
        }
        if let Some(Role::Test { runner, name }) = role.clone().filter(|_| !self.only_origins) {
            let attempt =
                Attempt { runner: runner.into(), ..self.attempt(process, name, exec.time) };
            process.role.replace(rtrace_runners::build_tool(exec));
            return drop(self.begin_process_tests(id, process, vec![attempt]));
        }
        match role {
            Some(Role::Dispatcher) if !self.only_origins => {
                drop(process.discovers.replace(Some("".into())))
            }
            Some(Role::Wrapper) => drop(process.discovers.take()),
            _ => {}
        }
        self.tests.awaited |= rtrace_runners::builds_first(exec);
        process.name.replace(split_path(&exec.lookup.name).1.into());
        let is_step = match process.parent.as_ref().and_then(|(parent, _)| parent.steps()) {
            _ if role == Some(Role::BuildStep) => true,
            Some(Steps::All) => true,
            Some(Steps::Uncaptured) => !captured,
            _ => false,
        };
        // Only what is surely a compiler is left out of the background while it runs.
        process.compiles.set(process.compiles.get() || role == Some(Role::BuildStep));
        process.is_step.set(process.is_step.get() || is_step);
        if *process.role.borrow() != Some(Role::Discovery) {
            process.role.replace(role);
        }
    }

    pub(super) fn exit(
        &mut self,
        id: u32,
        process: &Rc<Process>,
        status: ExitStatus,
        time: Duration,
    ) {
        self.processes.remove(&id);
        self.free.remove(&id);
        self.threads.remove(&id);
        process.alive.set(false);
        process.libraries.take();
        if id == self.root.0 {
            self.ended = Some((status, time));
        }
        let outcome = self.outcome_of(status);
        self.release(process);
        process.classes.take();
        self.drop_evidence(process);
        self.end_process_tests(id, process, (outcome, status.code()), time);
        self.end_stand_in(process, status, time);
        for open in process.open.take().into_iter().rev() {
            if open.kind == ScopeKind::Class && outcome.is_some() {
                let gap = self.ledger.gap("plugin", "its process ended before its class did");
                self.ledger.add(open.scope, gap);
            }
            // It died in the middle of a test, so even status 0 is no pass.
            self.end(process, open, outcome.map(|outcome| outcome.max(Outcome::Unknown)), time);
        }
        // As after a leak, or a failed global tear-down.
        if outcome == Some(Outcome::Failed) {
            let tests = process.judged_by_exit.take().unwrap_or_default();
            tests.iter().for_each(|name| self.judge(name, Outcome::Failed));
        }
        if let Some(Role::Plugged { runner, advice, .. }) = *process.role.borrow()
            && process.runner.borrow().is_none()
            && process.is_free()
            && !process.launches_tests.get()
            && !self.only_origins
            && status.code().is_some_and(|code| code <= 1)
        {
            self.findings.unplugged.insert((runner, advice));
            self.tests.unsplit.push(Unsplit {
                process: process.clone(),
                runner,
                outcome,
                ended: time,
            });
            // Its tests were built, and have run.
            self.tests.awaited = false;
        }
        if process.builds_in_process() {
            self.settle_jvm_builds();
        }
        self.hand_to_parent(process);
    }

    /// A helper tells its parent what it found, through its output or its status.
    fn hand_to_parent(&mut self, process: &Rc<Process>) {
        let heir = process.lineage().find(|ancestor| ancestor.alive.get());
        let Some(heir) = heir.filter(|_| process.is_free()) else { return };
        let (lasting, connected) = (process.made_lasting_file.get(), process.connected.get());
        heir.made_lasting_file.set(heir.made_lasting_file.get() || lasting);
        heir.connected.set(heir.connected.get() || connected);
        let speaks_through_files =
            process.is_step.get() && lasting && !connected && !heir.compiles.get();
        let is_runner = process.launches_tests.get()
            || process.runner.borrow().is_some()
            || matches!(*process.role.borrow(), Some(Role::Discovery | Role::Wrapper));
        if !speaks_through_files && !is_runner {
            heir.absorb(process);
        }
    }

    pub fn finish(mut self, settings: &Settings) -> (Vec<Message>, Findings) {
        let outcome =
            self.ended.map_or(Some(Outcome::Unknown), |(status, _)| self.outcome_of(status));
        let time = self.ended.map_or(Duration::ZERO, |(_, time)| time);
        self.end_unfinished(outcome.map(|_| Outcome::Unknown), time);
        if let Purpose::Tests { whole_command: Some(id) } = &settings.purpose
            && let Some(outcome) = outcome.filter(|outcome| self.tests.are_unnamed(*outcome))
        {
            self.record_whole_command(
                TestName { id: id.clone(), ..TestName::default() },
                outcome,
                time,
            );
        } else {
            self.record_unsplit();
            if outcome == Some(Outcome::Failed) {
                self.blame_all_tests();
            }
        }
        let only_origins = self.only_origins;
        let builds = |maker: &Maker| {
            let is_step = |process: &Rc<Process>| {
                process.lineage().any(|p| p.is_step.get() && !p.launches_tests.get())
            };
            maker.scopes.is_empty() && (only_origins || maker.process.as_ref().is_some_and(is_step))
        };
        for (node, makers) in self.files.outputs() {
            if makers.iter().any(builds) && self.files.tree.os_path(node).exists() {
                let (path, origins) =
                    (self.files.tree.path(node), self.inputs_of_file(node, &makers));
                self.ledger.messages.push(Message::Output { path, origins });
            }
        }
        for node in self.files.scratch() {
            let (kind, seen) = (AccessKind::Write, Seen::Scratch);
            self.ledger
                .fact(Touch { node, kind, seen, generated: false, now_at: None }, &self.files.tree);
        }
        self.ledger.flush(&self.files.tree);
        let tree = &self.files.tree;
        let is_built = |node: &&NodeId| is_own_program(&tree.os_path(**node));
        self.findings.unwatched =
            self.unwatched.iter().filter(is_built).map(|it| tree.short_path(*it)).collect();
        let killed = self.ended.is_none_or(|(status, _)| status.code().is_none());
        let (served, has_outside_server) = self.channels.served_later();
        let notes = self.notes.into_iter().chain(served).collect();
        let interrupted = outcome.is_none() || killed;
        self.ledger.messages.push(Message::End { interrupted, notes, has_outside_server });
        (self.ledger.messages, self.findings)
    }

    /// Ends the tests that the command left running, or whose end was lost.
    fn end_unfinished(&mut self, outcome: Option<Outcome>, time: Duration) {
        for (id, process) in std::mem::take(&mut self.processes) {
            self.release(&process);
            self.drop_evidence(&process);
            self.end_process_tests(id, &process, (outcome, None), time);
            for open in process.open.take() {
                self.end(&process, open, outcome, time);
            }
        }
    }

    fn record_whole_command(&mut self, name: TestName, outcome: Outcome, time: Duration) {
        let scope = self.ledger.scope(ScopeKind::Test, name.label());
        self.keep_freshness_checks();
        self.all_set_aside();
        self.ledger.send(scope, self.ledger.everything(), &self.files.tree);
        self.notes.insert(Note::new(Note::WHOLE_COMMAND, ""));
        let duration = time.saturating_sub(self.began.unwrap_or(time));
        self.ledger.messages.push(Message::Test {
            name,
            runner: TestEntry::COMMAND.into(),
            outcome,
            duration,
            scope,
        });
    }
}
