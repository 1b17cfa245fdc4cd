//! Who did it: charges each access to scopes, by following the process tree.

mod attempts;
mod blind;
mod builds;
mod channels;
mod classes;
mod evidence;
mod expected;
mod git;
mod held;
mod jvm;
mod lifecycle;
mod markers;
mod process;
mod programs;
mod timeline;
mod variables;

use std::collections::BTreeSet;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use rtrace_model::{AccessKind, FactId, Note, Relation, ScopeId, split_path};
use rtrace_tracer::{Action, Event};

use self::attempts::Tests;
use self::channels::Channels;
use self::markers::Thread;
pub use self::process::Maker;
use self::process::Process;
use crate::files::{Effect, Files, NodeId};
use crate::ledger::{Item, Ledger, Part, Seen};
use crate::{Baseline, Findings, Purpose, Settings};

pub struct Attribution {
    pub ledger: Ledger,
    /// rtrace has been asked to stop, so the tests that end now may not have run to their end.
    pub interrupted: bool,
    files: Files,
    processes: HashMap<u32, Rc<Process>>,
    /// The live processes that belong to no scope.
    free: HashMap<u32, Rc<Process>>,
    threads: HashMap<u32, Thread>,
    tests: Tests,
    channels: Channels,
    jvm: jvm::JvmBuilds,
    /// The scopes of the files of code that are used in parts, by a fact about each.
    wholes: HashMap<FactId, ScopeId>,
    parts: HashMap<Part, ScopeId>,
    /// The project's programs that ran with no breakpoints, though those were asked for.
    unwatched: BTreeSet<NodeId>,
    root: (u32, Rc<Process>),
    /// The inodes of the descriptors that the command got from its caller.
    inherited: HashSet<u64>,
    began: Option<Duration>,
    ended: Option<(ExitStatus, Duration)>,
    only_origins: bool,
    /// Whether any process has done something that the tracer cannot follow.
    was_blind: bool,
    freshness_checks: indexmap::IndexSet<(NodeId, AccessKind, Seen)>,
    clock: u64,
    notes: BTreeSet<Note>,
    findings: Findings,
}

impl Attribution {
    pub fn new(root: u32, settings: &Settings, baseline: Baseline) -> Self {
        let root = (root, Process::new(None, 0));
        Self {
            ledger: Ledger::default(),
            interrupted: false,
            files: Files::new(settings, baseline),
            processes: HashMap::from([root.clone()]),
            free: HashMap::from([root.clone()]),
            threads: HashMap::new(),
            tests: Tests::default(),
            channels: Channels::default(),
            jvm: jvm::JvmBuilds::default(),
            wholes: HashMap::new(),
            parts: HashMap::new(),
            unwatched: BTreeSet::new(),
            root,
            inherited: HashSet::new(),
            began: None,
            ended: None,
            was_blind: false,
            only_origins: settings.purpose == Purpose::Build,
            freshness_checks: Default::default(),
            clock: 0,
            notes: settings.notes.iter().cloned().collect(),
            findings: Findings::default(),
        }
    }

    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn handle(&mut self, Event { process: id, thread, view, action }: Event) {
        let process = match (self.processes.get(&id), &action) {
            (_, Action::Lost(count)) => return self.lose(*count),
            (_, Action::Disturbed(how)) => return self.findings.disturbances.extend([*how]),
            (Some(process), _) => process.clone(),
            // Two threads can both report their process's end.
            (None, Action::Exit { .. }) => return,
            // Its fork was lost, which has left gaps.
            (None, _) => self.fork(&self.root.1.clone(), id),
        };
        if self.is_for_breakpoints((id, thread), &process, &action) {
            return;
        }
        let view = view.as_deref();
        match action {
            Action::Fork { child } => drop(self.fork(&process, child)),
            Action::Exec(exec) => self.exec(id, &process, &exec, view),
            Action::Exit { status, time } => self.exit(id, &process, status, time),
            Action::Marker { text, .. } if self.only_origins && text != "/1/check" => {}
            Action::Marker { text, time } => self.marker((id, thread), &process, text, time),
            Action::Inherit(descriptor) => {
                self.inherited.insert(descriptor.file.inode.number);
                self.files.inherit(&descriptor, None, &|| process.maker());
            }
            Action::Dlopen(name) => {
                let name = split_path(&name).1;
                let loaded =
                    process.lineage().find_map(|p| p.libraries.borrow().get(name).cloned());
                if let Some((node, seen)) = loaded {
                    self.files.depend(node, AccessKind::Load, seen);
                }
            }
            Action::Listen(address) => self.listen(&process, &address, view),
            Action::Connect(address) => self.connect(&process, &address, view),
            Action::Blind(blind) => self.go_blind(&process, blind),
            action => self.files.handle(&action, view, &|| process.maker()),
        }
        self.suspect_unseen_writer();
        self.apply_effects(&process, thread);
    }

    fn apply_effects(&mut self, process: &Rc<Process>, thread: u32) {
        let mut effects = std::mem::take(&mut self.files.effects);
        let mut last_link = None;
        for mut effect in effects.drain(..) {
            if let Effect::Git(read) = effect {
                let Some(touch) = self.git_answer(process, read) else { continue };
                effect = Effect::Touch(touch);
            }
            if self.set_aside(process, thread, &mut effect) {
                continue;
            }
            if let Effect::Touch(touch) = &mut effect {
                self.note_freshness_check(process, touch);
            }
            match effect {
                // Outside any test, this is the tool that looks for its cache.
                Effect::Touch(touch)
                    if self.files.is_cache_in_project(touch.node)
                        && process.maker().scopes.is_empty() =>
                {
                    self.freshness_checks.insert((touch.node, touch.kind, touch.seen));
                }
                Effect::Touch(touch) if self.is_discovery(process, touch.node, touch.kind) => {
                    self.note_discovery(touch)
                }
                Effect::Origin { node, kind, .. } if self.is_discovery(process, node, kind) => {}
                Effect::Touch(touch) if self.is_bookkeeping(process, touch.node, touch.kind) => {}
                Effect::Origin { node, kind, .. } if self.is_bookkeeping(process, node, kind) => {}
                Effect::Touch(touch) => {
                    if touch.kind == AccessKind::Link {
                        last_link = Some(touch.node);
                    }
                    self.note_library(process, &touch, last_link);
                    let touch = match self.threads.get(&thread) {
                        Some(thread) => thread.filter(touch, &self.files.tree),
                        None => Some(touch),
                    };
                    if let Some(touch) = touch {
                        let (node, kind) = (touch.node, touch.kind);
                        let fact = self.ledger.fact(touch, &self.files.tree);
                        self.charge_access(process, thread, (fact, node, kind));
                    }
                }
                Effect::Origin { node, kind, mut makers } => {
                    let reader = process.maker();
                    // A launcher that only looks at a file is checking that the build is done.
                    let only_looks = kind == AccessKind::Stat && reader.scopes.is_empty();
                    makers.retain(|maker| !only_looks && !maker.is(&reader));
                    for scope in self.inputs_of_file(node, &makers) {
                        self.charge_access(
                            process,
                            thread,
                            (Item::Use(scope, Relation::Origin(node)), node, kind),
                        );
                    }
                }
                Effect::Prepared(makers) => self.need_tests(process, &makers),
                Effect::Git(_) => {}
                Effect::Lasting => process.made_lasting_file.set(true),
                Effect::Gap(code, message) => {
                    let gap = self.ledger.gap(code, message);
                    self.charge(process, gap);
                }
            }
        }
        self.files.effects = effects;
    }

    /// `dlopen` may name a library by its own name, or by a symlink such as `libx.so.1`.
    fn note_library(&self, process: &Process, touch: &crate::files::Touch, link: Option<NodeId>) {
        let name = |node: NodeId| self.files.tree[node].name.clone();
        let is_library =
            |node: &NodeId| self.files.tree[*node].name.windows(3).any(|part| part == b".so");
        let alias = link.filter(|link| touch.kind == AccessKind::Read && is_library(link));
        let names = alias.into_iter().chain((touch.kind == AccessKind::Load).then_some(touch.node));
        process
            .libraries
            .borrow_mut()
            .extend(names.map(|node| (name(node), (touch.node, touch.seen.clone()))));
    }

    fn charge_access(&mut self, process: &Process, thread: u32, access: evidence::Access) {
        if !self.hold_program(process, access) && !self.hold_class(process, thread, access) {
            self.charge_unheld(process, access);
        }
    }

    fn charge_unheld(&mut self, process: &Process, access: evidence::Access) {
        if let Some(evidence) = &mut *process.evidence.borrow_mut()
            && !process.open.borrow().is_empty()
        {
            return evidence.hold(access);
        }
        self.charge(process, access.0);
    }

    fn charge(&mut self, process: &Process, item: Item) {
        let owner = process.owner.borrow().clone();
        let Some(owner) = owner else { return self.charge_current(process, item) };
        owner.scopes.iter().for_each(|scope| self.ledger.add(*scope, item));
        // A pool or a child that outlives its scope may be working for whoever runs now.
        match owner.host {
            Some(host) => {
                if let Some(evidence) = &mut *host.evidence.borrow_mut() {
                    evidence.note_item_of_child(item);
                }
                if host.shares_all_but_code() && !matches!(item, Item::Call(..)) {
                    host.remember(item);
                }
                let is_open =
                    |scope: &_| host.open.borrow().iter().any(|open| open.scope == *scope);
                if !owner.scopes.iter().all(is_open) {
                    self.charge_current(&host, item);
                }
            }
            None if owner.scopes.iter().any(|test| self.tests.running.contains_key(test)) => {}
            None => self.tests.running.keys().for_each(|test| self.ledger.add(*test, item)),
        }
    }

    fn charge_current(&mut self, process: &Process, item: Item) {
        let scopes = process.current_scopes();
        // No evidence speaks for a gap.
        if scopes.is_empty()
            || process.shares_all_but_code()
            || matches!(item, Item::Remark(_)) && process.evidence.borrow().is_some()
        {
            process.remember(item);
        }
        scopes.into_iter().for_each(|scope| self.ledger.add(scope, item));
    }
}
