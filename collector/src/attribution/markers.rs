//! Acting on a plugin's markers.

use std::rc::Rc;
use std::time::Duration;

use bstr::BString;
use rtrace_model::{AccessKind, Note, Outcome, Relation, ScopeId, ScopeKind, TestName};
use rtrace_tracer::Lookup;

use super::Attribution;
use super::attempts::Attempt;
use super::evidence::Evidence;
use super::process::{OpenScope, Process};
use crate::files::{NodeId, Touch, Tree};
use crate::ledger::{Item, Remark, Seen};
use crate::marker::{self, Marker};

/// What one thread's markers have left open.
#[derive(Default)]
pub struct Thread {
    pieces: Vec<u8>,
    scans: Vec<Scan>,
}

struct Scan {
    /// `None` suspends the scans around it.
    folder: Option<NodeId>,
    only: Option<BString>,
}

impl Thread {
    /// Leaves out, or narrows, what is only part of a search for tests or modules.
    pub fn filter(&self, mut touch: Touch, tree: &Tree) -> Option<Touch> {
        let Some(Scan { folder: Some(folder), only }) = self.scans.last() else {
            return Some(touch);
        };
        if !tree.ancestors(touch.node).any(|node| node == *folder) {
            return Some(touch);
        }
        match (touch.kind, only) {
            (AccessKind::List, Some(only)) => {
                touch.seen = Seen::Listing(Some(only.as_slice().into()))
            }
            (AccessKind::List | AccessKind::Stat, _) => return None,
            // A search may look for a name in each entry without asking whether that is a folder.
            (AccessKind::Absent, None) => {
                let mut above = tree.ancestors(touch.node).skip(1).take_while(|at| at != folder);
                if above.any(|node| tree.os_path(node).is_file()) {
                    return None;
                }
            }
            _ => {}
        }
        Some(touch)
    }
}

impl Attribution {
    pub(super) fn marker(
        &mut self,
        (id, thread): (u32, u32),
        process: &Rc<Process>,
        text: BString,
        time: Duration,
    ) {
        let state = self.threads.entry(thread).or_default();
        let done = match marker::parse(&text, &mut state.pieces) {
            Ok(Some(marker)) => self.obey((id, thread), process, marker, time),
            Ok(None) => Ok(()),
            Err(why) => Err(why),
        };
        if self
            .threads
            .get(&thread)
            .is_some_and(|state| state.pieces.is_empty() && state.scans.is_empty())
        {
            self.threads.remove(&thread);
        }
        if let Err(why) = done {
            self.findings.malformed_marker.get_or_insert((text, why));
            let gap = self.ledger.gap("malformed-marker", format!("a marker made no sense: {why}"));
            self.charge(process, gap);
        }
    }

    fn obey(
        &mut self,
        (id, thread): (u32, u32),
        process: &Rc<Process>,
        marker: Marker,
        time: Duration,
    ) -> Result<(), &'static str> {
        match marker {
            Marker::Scan { folder, only } => {
                let folder = self.folder(folder);
                self.threads.entry(thread).or_default().scans.push(Scan { folder, only });
            }
            Marker::EndScan => drop(self.threads.entry(thread).or_default().scans.pop()),
            Marker::Check => drop(self.jvm.checking.insert(thread)),
            Marker::Gap(message) => {
                let gap = self.ledger.gap("plugin", message.to_string());
                self.charge(process, gap);
            }
            Marker::Variable(name) => self.read_variable(process, name),
            Marker::Helper => process.programs.borrow_mut().starts_helper = Some(thread),
            Marker::Program { number, file } => self.watch_program(process, number, file),
            Marker::FunctionCalled { number, site } => self.function_called(process, number, site),
            // A runner that a test starts belongs to that test.
            _ if !process.is_free() => {}
            Marker::Runner { name, exit_judges } => {
                self.tests.announced = true;
                process.runner.replace(Some(name.to_string()));
                process.judged_by_exit.replace(exit_judges.then(Vec::new));
            }
            Marker::Needs(name) => {
                let note = self.ledger.remark(Remark::Note(Note::new(Note::NEEDS, name.label())));
                let open = process.open.borrow();
                for test in open.iter().filter(|it| it.kind == ScopeKind::Test) {
                    self.ledger.add(test.scope, note);
                }
            }
            Marker::Rearmed => process.programs.borrow_mut().rearm(),
            Marker::Classes => {
                process.classes.replace(Some(Box::default()));
                process.names_its_code.set(true);
            }
            Marker::Archive(file) => self.archive_opens(process, thread, file),
            Marker::Entry { archive, name, alone } => {
                self.entry_read(process, thread, (archive, name), alone)
            }
            Marker::Alone(file) => self.reads_alone(process, thread, file),
            Marker::Class(class) => self.class_loaded(process, class),
            Marker::ClassCalled { number, shared } => self.class_called(process, number, shared),
            Marker::Discover(exceptions) => drop(process.discovers.replace(exceptions)),
            Marker::CacheFolder(folder) => {
                self.folder(folder).into_iter().for_each(|folder| self.files.leave_out(folder))
            }
            Marker::Expect(test) => self.expect(process, *test, time),
            Marker::Verdict(name, outcome) => self.verdict(process, &name, outcome, time),
            Marker::Evidence(detail) => {
                process.evidence.borrow_mut().get_or_insert_with(|| Evidence::new(detail).into());
            }
            Marker::Testimony(testimony) => self.hear(process, testimony),
            Marker::BecomeTest(name) => {
                self.drop_evidence(process);
                let attempt = self.attempt(process, name, time);
                self.begin_process_tests(id, process, vec![attempt]);
            }
            Marker::Deselected(runner) => self.notes.extend([Note::new(Note::DESELECTED, runner)]),
            Marker::Begin { kind, name, shared, definition } => {
                self.release(process);
                self.settle_stretch(process);
                if kind == ScopeKind::Test {
                    Self::keep_unarmed_calls(process);
                }
                let is_shared =
                    shared || process.evidence.borrow().is_none() && !process.names_its_code.get();
                let (scope, born) = (self.begin(process, kind, &name, is_shared), self.tick());
                if !definition.is_empty() {
                    let note =
                        self.ledger.remark(Remark::Note(Note::new(Note::DEFINITION, definition)));
                    self.ledger.add(scope, note);
                }
                let open = OpenScope {
                    scope,
                    kind,
                    name,
                    thread,
                    began: time,
                    born,
                    is_shared,
                    users: None,
                };
                process.open.borrow_mut().push(open);
            }
            Marker::End(kind, name, outcome) => {
                self.release(process);
                self.settle_stretch(process);
                let mut open = process.open.borrow_mut();
                let place = open.iter().rposition(|open| open.kind == kind && open.name == name);
                let ended =
                    open.remove(place.ok_or("it ends a scope that this process has not begun")?);
                drop(open);
                self.end(process, ended, outcome, time);
            }
            Marker::Use(kind, name) => {
                // A scope that never began here has touched nothing here.
                let used = process.named.borrow().get(&(kind, name)).copied();
                if let Some(used) = used {
                    self.charge(process, Item::Use(used, Relation::Declared));
                }
            }
        }
        Ok(())
    }

    fn folder(&mut self, path: BString) -> Option<NodeId> {
        let lookup = Lookup { base: BString::default(), name: path, follow: true };
        let folder =
            lookup.name.starts_with(b"/").then(|| self.files.resolve(&lookup, None, false));
        self.files.effects.clear();
        folder
    }

    fn begin(
        &mut self,
        process: &Rc<Process>,
        kind: ScopeKind,
        name: &TestName,
        is_shared: bool,
    ) -> ScopeId {
        let scope = match kind {
            ScopeKind::Test => {
                let scope = self.begin_test(process, name);
                if let Some((test, _)) = &*process.stands_for.borrow() {
                    self.describe(scope, test);
                }
                scope
            }
            _ => {
                let scope = self.ledger.scope(kind, name.label());
                process.named.borrow_mut().insert((kind, name.clone()), scope);
                scope
            }
        };
        for outer in process.open.borrow().iter() {
            match (outer.kind, kind) {
                (ScopeKind::Test, ScopeKind::Test) => {}
                (ScopeKind::Test, _) => {
                    self.ledger.add(outer.scope, Item::Use(scope, Relation::Declared))
                }
                (_, ScopeKind::Test) => {
                    self.ledger.add(scope, Item::Use(outer.scope, Relation::Declared))
                }
                _ => {}
            }
        }
        let on_floor = Item::Use(scope, Relation::Floor);
        if is_shared {
            process.remember(on_floor)
        } else {
            process.spare(on_floor)
        }
        scope
    }

    pub(super) fn end(
        &mut self,
        process: &Rc<Process>,
        open: OpenScope,
        outcome: Option<Outcome>,
        time: Duration,
    ) {
        if open.kind != ScopeKind::Test {
            return self.ledger.close(open.scope, &self.files.tree);
        }
        let attempt = Attempt { born: open.born, ..self.attempt(process, open.name, open.began) };
        self.end_test(process, attempt, outcome, time);
    }
}
