//! Acting on a plugin's markers.

use std::rc::Rc;
use std::time::Duration;

use bstr::BString;
use rtrace_index::internal::{Note, Relation, ScopeKind, TestName};
use rtrace_index::{AccessKind, Outcome};
use rtrace_tracer::Lookup;

use super::Attribution;
use super::attempts::Attempt;
use super::process::{OpenScope, Process};
use crate::files::{NodeId, Touch, Tree};
use crate::ledger::{Item, Seen};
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
        process: &Rc<Process>,
        thread: u32,
        text: BString,
        time: Duration,
    ) {
        let state = self.threads.entry(thread).or_default();
        let done = match marker::parse(&text, &mut state.pieces) {
            Ok(Some(marker)) => self.obey(process, thread, marker, time),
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
        process: &Rc<Process>,
        thread: u32,
        marker: Marker,
        time: Duration,
    ) -> Result<(), &'static str> {
        match marker {
            Marker::Scan { folder, only } => {
                let lookup = Lookup { base: BString::default(), name: folder, follow: true };
                let folder =
                    lookup.name.starts_with(b"/").then(|| self.files.resolve(&lookup, None, false));
                self.files.effects.clear();
                self.threads.entry(thread).or_default().scans.push(Scan { folder, only });
            }
            Marker::EndScan => drop(self.threads.entry(thread).or_default().scans.pop()),
            Marker::Gap(message) => {
                let gap = self.ledger.gap("plugin", message.to_string());
                self.charge(process, gap);
            }
            // A runner that a test starts belongs to that test.
            _ if !process.is_free() => {}
            Marker::Runner(name) => {
                self.tests.announced = true;
                process.runner.replace(Some(name.to_string()));
            }
            Marker::Deselected(runner) => self.notes.extend([Note::new(Note::DESELECTED, runner)]),
            Marker::Begin(kind, name) => self.begin(process, thread, kind, name, time),
            Marker::End(kind, name, outcome) => {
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

    fn begin(
        &mut self,
        process: &Rc<Process>,
        thread: u32,
        kind: ScopeKind,
        name: TestName,
        time: Duration,
    ) {
        let scope = match kind {
            ScopeKind::Test => self.begin_test(process, &name),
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
        process.remember(Item::Use(scope, Relation::Floor));
        let born = self.tick();
        process.open.borrow_mut().push(OpenScope { scope, kind, name, thread, began: time, born });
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
        let runner = process.runner.borrow().clone().unwrap_or_else(|| "markers".into());
        let attempt = Attempt { runner, name: open.name, began: open.began, born: open.born };
        self.end_test(process, attempt, outcome, time);
    }
}
