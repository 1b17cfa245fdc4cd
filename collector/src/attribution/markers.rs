//! Acting on a plugin's markers.

use std::rc::Rc;
use std::time::Duration;

use bstr::BString;
use rtrace_model::{Note, Outcome, Relation, ScopeId, ScopeKind, TestName};

use super::attempts::Attempt;
use super::expected::describe;
use super::narrowing::Narrowing;
use super::observer::{Actor, Moment};
use super::process::OpenScope;
use super::run::Run;
use super::state::Attribution;
use super::threads::Scan;
use crate::makers::ProcessId;
use crate::marker::{Evidence, Expected, Judge, Marker};
use crate::recording::ScopeEntry;

impl Attribution {
    pub(super) fn marker(&mut self, by: Actor, text: BString, time: Duration) {
        let marker = self.plugins.threads.parse(by.thread, &text);
        let done = marker.and_then(|marker| marker.map_or(Ok(()), |it| self.obey(by, it, time)));
        if let Err(why) = done
            && !self.run.settings.is_build()
        {
            self.run.findings.malformed_marker.get_or_insert((text, why));
            let why = format!("a marker made no sense: {why}");
            self.run.charge_gap(by.process, "malformed-marker", why);
        }
    }

    fn obey(&mut self, by: Actor, marker: Marker, time: Duration) -> Result<(), &'static str> {
        let (Actor { process, thread }, run, plugins) = (by, &mut self.run, &mut self.plugins);
        let folder =
            |run: &mut Run, path: BString| path.starts_with(b"/").then(|| run.files.node_of(path));
        match marker {
            Marker::Other(fields) => {
                let mut answers = self.observers.iter_mut().map(|it| it.marker(run, by, &fields));
                answers.find(|it| *it != Ok(false)).ok_or("the verb is unknown")??;
            }
            // A build has no tests.
            _ if run.settings.is_build() => {}
            Marker::Scan { folder: path, only } => {
                plugins.threads.begin_scan(thread, Scan { folder: folder(run, path), only })
            }
            Marker::EndScan => plugins.threads.end_scan(thread),
            Marker::Gap(message) => run.charge_gap(process, "plugin", message.to_string()),
            Marker::Variable(name) => {
                run.charge_variable(process, name.as_deref().map(Vec::as_slice))
            }
            Marker::Helper => plugins.helpers.expect_child_of(thread),
            // A runner that a test starts belongs to that test.
            _ if !run.processes[process].is_unowned() => {}
            Marker::Runner { name, exit_judges } => {
                self.tests.announce_runner(process, exit_judges);
                run.processes[process].plugin.runner = Some(name.to_string());
            }
            Marker::Needs(name) => {
                let note = run.recording.note(Note::NEEDS, name.label());
                let open = run.processes[process].plugin.open.iter();
                let tests = open.filter(|open| open.kind == ScopeKind::Test);
                tests.for_each(|test| run.recording.add(test.scope, note));
            }
            Marker::Discover(except) => run.processes[process].plugin.searches_except = except,
            Marker::CacheFolder(path) => {
                folder(run, path).into_iter().for_each(|folder| run.files.mark_as_cache(folder))
            }
            Marker::Expect(test) => {
                let test = Rc::<Expected>::from(test);
                plugins.expected.add(process, test.clone());
                if test.judge == Judge::Disabled {
                    self.record_unseen(process, &test, Outcome::Skipped, time);
                }
            }
            Marker::Verdict(name, outcome) => self.verdict(process, &name, outcome, time),
            Marker::GivesEvidence(detail) => {
                plugins
                    .narrowing
                    .entry(process)
                    .or_insert_with(|| Narrowing::begin(run, process, detail));
            }
            Marker::Evidence(Evidence::Wrote(effect)) => {
                let note = run.recording.note(Note::WROTE, effect.stored());
                run.charge_off_floor(process, note);
            }
            Marker::Evidence(evidence) => {
                if let Some(narrowing) = plugins.narrowing.get_mut(&process) {
                    narrowing.take(run, evidence);
                }
            }
            Marker::BecomeTest(name) => {
                self.end_plugin(process);
                let attempt = Attempt::new(&self.run, process, name, time);
                self.tests.begin_process(&mut self.run, process, vec![attempt]);
            }
            Marker::Deselected(runner) => {
                _ = self.command.notes.insert(Note::new(Note::DESELECTED, runner))
            }
            Marker::Begin { kind, name, shared, definition, again } => {
                let known = plugins.scopes.get(&process).filter(|_| again);
                let known = known.and_then(|scopes| scopes.get(&(kind, name.clone()))).copied();
                let key = (kind, name.clone());
                let scope = self.begin_scope(by, kind, name, shared, time);
                if let Some(known) = known {
                    self.run.recording.add(known, ScopeEntry::Use(scope, Relation::Declared));
                    self.plugins.scopes.entry(process).or_default().insert(key, known);
                }
                if !definition.is_empty() {
                    let note = self.run.recording.note(Note::DEFINITION, definition);
                    self.run.recording.add(scope, note);
                }
            }
            Marker::End { kind, name, outcome, steady } => {
                self.end_stretch(process);
                let open = &mut self.run.processes[process].plugin.open;
                let place = open.iter().rposition(|open| open.kind == kind && open.name == name);
                let ended =
                    open.remove(place.ok_or("it ends a scope that this process has not begun")?);
                if steady {
                    let note = self.run.recording.note(Note::STEADY, "");
                    self.run.recording.add(ended.scope, note);
                }
                self.end_scope(process, ended, outcome, time);
            }
            Marker::Use(kind, name) => {
                // A scope that never began here has touched nothing here.
                if let Some(used) =
                    plugins.scopes.get(&process).and_then(|it| it.get(&(kind, name)))
                {
                    run.charge(process, ScopeEntry::Use(*used, Relation::Declared));
                }
            }
        }
        Ok(())
    }

    /// Call this before the open scopes change.
    fn end_stretch(&mut self, process: ProcessId) {
        self.tell_observers(Moment::ChargeDeferred(process));
        if let Some(narrowing) = self.plugins.narrowing.get_mut(&process) {
            narrowing.end_stretch(&mut self.run);
        }
    }

    fn begin_scope(
        &mut self,
        by: Actor,
        kind: ScopeKind,
        name: TestName,
        shared: bool,
        began: Duration,
    ) -> ScopeId {
        self.end_stretch(by.process);
        let scope = if kind == ScopeKind::Test {
            self.tell_observers(Moment::TestBegins(by.process));
            let scope = self.tests.begin(&mut self.run, by.process, &name);
            if let Some((test, _)) = self.plugins.expected.cases_of(by.process) {
                describe(&mut self.run, &self.tests, scope, test);
            }
            scope
        } else {
            let scope = self.run.recording.scope(kind, name.label());
            self.plugins.scopes.entry(by.process).or_default().insert((kind, name.clone()), scope);
            scope
        };
        let processes_before = self.run.processes.count();
        let (process, recording) = (&mut self.run.processes[by.process], &mut self.run.recording);
        for outer in &process.plugin.open {
            match (outer.kind, kind) {
                (ScopeKind::Test, ScopeKind::Test) => {}
                (ScopeKind::Test, _) => {
                    recording.add(outer.scope, ScopeEntry::Use(scope, Relation::Declared))
                }
                (_, ScopeKind::Test) => {
                    recording.add(scope, ScopeEntry::Use(outer.scope, Relation::Declared))
                }
                _ => {}
            }
        }
        let is_shared = shared || !process.gives_evidence() && !process.plugin.reports_code;
        let on_floor = ScopeEntry::Use(scope, Relation::Floor);
        if is_shared {
            process.remember(on_floor)
        } else {
            process.spare(on_floor)
        }
        let thread = by.thread;
        let open = OpenScope {
            scope,
            kind,
            name,
            thread,
            began,
            processes_before,
            is_shared,
            users: None,
        };
        process.plugin.open.push(open);
        scope
    }

    fn verdict(&mut self, runner: ProcessId, name: &TestName, outcome: Outcome, time: Duration) {
        let Some(test) = self.plugins.expected.named(runner, name) else { return };
        match (self.tests.scope(name), test.judge) {
            (_, Judge::Disabled) | (None, Judge::Cases) => {}
            (Some(_), _) => self.tests.judge(&mut self.run, name, outcome),
            (None, _) => self.record_unseen(runner, &test, outcome, time),
        }
    }

    /// If it ran at all, it ran as a child of its runner, which has taken over what it touched.
    fn record_unseen(
        &mut self,
        runner: ProcessId,
        test: &Expected,
        outcome: Outcome,
        time: Duration,
    ) {
        let attempt = Attempt::new(&self.run, runner, test.name.clone(), time);
        self.record_late(runner, attempt, Some(test), Some(outcome), time);
    }
}
