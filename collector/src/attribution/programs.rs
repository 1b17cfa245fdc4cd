//! Which functions of the project's executables and libraries each test runs.

use std::rc::Rc;

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use rtrace_model::{AccessKind, Relation, ScopeId, ScopeKind};
use rtrace_tracer::Action;

use super::Attribution;
use super::evidence::Access;
use super::held::{Held, fact_of};
use super::process::Process;
use crate::ledger::{Item, Message};

#[derive(Default)]
pub struct Programs {
    /// The process has the library that sets breakpoints.
    is_watched: bool,
    /// It only works for that library.
    is_helper: bool,
    /// The thread whose next child is such a helper.
    pub starts_helper: Option<u32>,
    held: Held,
    /// By the library's numbers.
    known: Rc<HashMap<u32, ScopeId>>,
    /// The calls of earlier tests. A later test makes them unseen, unless their breakpoints are set anew.
    unarmed: Vec<Item>,
}

impl Programs {
    pub fn for_child(&self) -> Self {
        Self { is_watched: self.is_watched, known: self.known.clone(), ..Self::default() }
    }

    pub fn for_new_program(&mut self, is_watched: bool) {
        (self.is_watched, self.known) = (is_watched, Rc::default());
    }

    pub fn rearm(&mut self) {
        self.unarmed.clear();
    }
}

/// Whether the process may still be loading a program or a library.
fn is_loading(action: &Action) -> bool {
    match action {
        Action::Open { file, .. } => !file.writable,
        Action::Marker { text, .. } => {
            ["/1/program/", "/1/helper", "/1/called/"].iter().any(|verb| text.starts_with_str(verb))
        }
        Action::Look { .. } | Action::Map(_) | Action::ReadLink(_) | Action::Dlopen(_) => true,
        _ => false,
    }
}

impl Attribution {
    /// Whether an event is only the library's own work. Before any other, stops waiting for the library.
    pub(super) fn is_for_breakpoints(
        &mut self,
        (id, thread): (u32, u32),
        process: &Rc<Process>,
        action: &Action,
    ) -> bool {
        let Programs { is_watched, is_helper, starts_helper, .. } = *process.programs.borrow();
        match *action {
            Action::Fork { child } if is_helper || starts_helper == Some(thread) => {
                let helper = Process::new(None, 0);
                helper.programs.borrow_mut().is_helper = true;
                process.programs.borrow_mut().starts_helper = None;
                self.processes.insert(child, helper);
                return true;
            }
            Action::Exit { .. } if is_helper => drop(self.processes.remove(&id)),
            _ if is_watched && !is_loading(action) => self.release_programs(process),
            _ => {}
        }
        is_helper
    }

    pub(super) fn hold_program(&self, process: &Process, access: Access) -> bool {
        let (mut programs, (_, node, kind)) = (process.programs.borrow_mut(), access);
        let is_held = programs.is_watched
            && kind != AccessKind::Write
            && (kind == AccessKind::Exec
                || programs.held.has(node)
                || kind == AccessKind::Read && self.files.tree[node].name.contains_str(".so"));
        if is_held {
            programs.held.add(access);
        }
        is_held
    }

    pub(super) fn release_programs(&mut self, process: &Process) {
        let held = process.programs.borrow_mut().held.take();
        for access @ (_, node, kind) in held {
            let tree = &self.files.tree;
            if matches!(kind, AccessKind::Exec | AccessKind::Load)
                && !process.compiles.get()
                && tree.ancestors(node).any(|folder| folder == tree.root)
            {
                self.unwatched.insert(node);
            }
            self.charge_unheld(process, access);
        }
    }

    pub(super) fn watch_program(&mut self, process: &Process, number: u32, file: BString) {
        let node = self.nodes_of(file)[0];
        let mut programs = process.programs.borrow_mut();
        Rc::make_mut(&mut programs.known).remove(&number);
        let Some(accesses) = programs.held.claim(node) else { return };
        let Some(fact) = fact_of(&accesses, &[AccessKind::Exec, AccessKind::Load]) else {
            return accesses.into_iter().for_each(|access| programs.held.add(access));
        };
        let (scope, is_new) = self.whole(fact, ScopeKind::Program, &accesses);
        if is_new {
            let (path, inode) = (self.files.tree.os_path(node), self.ledger.inode_of(fact));
            self.ledger.messages.push(Message::Program { scope, path, inode });
        }
        Rc::make_mut(&mut programs.known).insert(number, scope);
        drop(programs);
        process.names_its_code.set(true);
        self.charge_for_good(process, Item::Use(scope, Relation::Declared));
    }

    pub(super) fn function_called(&mut self, process: &Process, number: u32, site: u32) {
        let Some(program) = process.programs.borrow().known.get(&number).copied() else { return };
        let call = Item::Call(program, site);
        let is_in_test = process.open.borrow().iter().any(|open| open.kind == ScopeKind::Test);
        if is_in_test && process.evidence.borrow().is_none() {
            process.programs.borrow_mut().unarmed.push(call);
            process.spare(call);
            self.charge_for_now(process, call);
        } else {
            self.charge_for_good(process, call);
        }
    }

    /// Call this as a test begins.
    pub(super) fn keep_unarmed_calls(process: &Process) {
        process.programs.borrow_mut().unarmed.drain(..).for_each(|call| process.remember(call));
    }
}
