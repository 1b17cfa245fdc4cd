//! Narrowing the floor with what a plugin vouches for. `docs/narrowing.md` states the rule.
//!
//! A plugin speaks just before each `begin` or `end`, of the stretch since the last one. So a
//! stretch's accesses wait here, and whatever nobody vouched for then joins the floor.

use std::rc::Rc;

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use indexmap::IndexSet;
use rtrace_model::{AccessKind, Relation, ScopeId, ScopeKind};
use rtrace_tracer::Lookup;

use super::Attribution;
use super::process::Process;
use crate::files::{Effect, NodeId, Touch};
use crate::ledger::{Item, Piece, Seen};
use crate::marker::{Detail, Testimony, Vouched};

pub type Access = (Item, NodeId, AccessKind);

pub struct Evidence {
    detail: Detail,
    stretch: Stretch,
    /// For each source that was loaded as code, the scope that its users share.
    sources: HashMap<NodeId, ScopeId>,
    /// Resolving a name is slow, and the same sources are named after every test.
    named_sources: HashMap<BString, NodeId>,
    caches: HashMap<BString, Cache>,
    /// The children that may still be running.
    children: Vec<Rc<Process>>,
}

#[derive(Default)]
struct Stretch {
    accesses: IndexSet<Access>,
    of_children: IndexSet<Item>,
    read: HashSet<NodeId>,
    looked_at: HashSet<NodeId>,
    spawned: bool,
    /// The source that this stretch has begun to load.
    loading: Option<NodeId>,
    code: Vec<Item>,
    /// Each cache that may have been filled, with what from.
    fills: Vec<(ScopeId, Vouched, Rc<HashSet<NodeId>>)>,
    is_blind: bool,
}

/// A function that may keep what was read beneath it.
struct Cache {
    scope: ScopeId,
    /// The most reads, and the most looks, that one call of it has made.
    most: [u32; 2],
    /// It has called a function that answered from memory, so its own counts say nothing.
    relays: bool,
}

impl Evidence {
    pub fn new(detail: Detail) -> Self {
        Self {
            detail,
            stretch: Stretch::default(),
            sources: HashMap::new(),
            named_sources: HashMap::new(),
            caches: HashMap::new(),
            children: Vec::new(),
        }
    }

    pub fn hold(&mut self, access: Access) {
        self.stretch.accesses.insert(access);
    }

    pub fn note_child(&mut self, child: &Rc<Process>) {
        self.children.push(child.clone());
    }

    pub fn note_item_of_child(&mut self, item: Item) {
        self.stretch.of_children.insert(item);
    }
}

fn covers(vouched: Vouched, kind: AccessKind) -> bool {
    match kind {
        AccessKind::Exec | AccessKind::Load => false,
        AccessKind::Read => vouched == Vouched::Reads,
        _ => true,
    }
}

impl Attribution {
    pub(super) fn hear(&mut self, process: &Rc<Process>, testimony: Testimony) {
        let Some(mut evidence) = process.evidence.take() else { return };
        match testimony {
            Testimony::Load(source) => self.load(process, &mut evidence, source),
            Testimony::Ran { source, lines, shared } => {
                self.ran(process, &mut evidence, source, &lines, shared)
            }
            Testimony::Exposed { source, shared } => {
                let node = self.source_node(&mut evidence, source);
                if evidence.sources.contains_key(&node) {
                    let fact = self.piece(node, Piece::Declarations);
                    self.charge_code(process, &mut evidence, fact, shared);
                }
            }
            Testimony::Vouch { what, paths, under } => {
                let nodes: Rc<HashSet<_>> =
                    Rc::new(paths.into_iter().flat_map(|path| self.nodes_of(path)).collect());
                match what {
                    Vouched::Reads => evidence.stretch.read.extend(nodes.iter()),
                    Vouched::Looks => evidence.stretch.looked_at.extend(nodes.iter()),
                    Vouched::Children => evidence.stretch.spawned = true,
                }
                for function in under {
                    let cache = self.cache(&mut evidence, function).scope;
                    evidence.stretch.fills.push((cache, what, nodes.clone()));
                }
            }
            Testimony::Calls { function, least, most, callers } => {
                let cache = self.cache(&mut evidence, function);
                cache.most = [0, 1].map(|at| cache.most[at].max(most[at]));
                if cache.relays || least[0] < cache.most[0] || least[1] < cache.most[1] {
                    let hit = Item::Use(cache.scope, Relation::Cache);
                    self.charge_current(process, hit);
                    for caller in callers {
                        let relay = self.cache(&mut evidence, caller);
                        relay.relays = true;
                        self.ledger.add(relay.scope, hit);
                    }
                }
            }
            Testimony::Hit(function) => {
                let cache = self.cache(&mut evidence, function).scope;
                self.charge_current(process, Item::Use(cache, Relation::Cache));
            }
            Testimony::Blind => evidence.stretch.is_blind = true,
            Testimony::Share => {
                let scopes = process.current_scopes().into_iter();
                scopes.for_each(|scope| process.remember(Item::Use(scope, Relation::Floor)));
            }
        }
        process.evidence.replace(Some(evidence));
    }

    fn cache<'a>(&mut self, evidence: &'a mut Evidence, function: BString) -> &'a mut Cache {
        evidence.caches.entry(function).or_insert_with_key(|function| {
            let scope = self.ledger.scope(ScopeKind::Cache, function.clone());
            Cache { scope, most: [0; 2], relays: false }
        })
    }

    /// A path's file, and the symlinks on the way to it.
    pub(super) fn nodes_of(&mut self, path: BString) -> Vec<NodeId> {
        let lookup = Lookup { base: BString::default(), name: path, follow: true };
        let file = self.files.resolve(&lookup, None, false);
        let links = self.files.effects.drain(..).filter_map(|effect| match effect {
            Effect::Touch(Touch { node, .. }) => Some(node),
            _ => None,
        });
        [file].into_iter().chain(links).collect()
    }

    fn source_node(&mut self, evidence: &mut Evidence, source: BString) -> NodeId {
        *evidence.named_sources.entry(source).or_insert_with_key(|it| self.nodes_of(it.clone())[0])
    }

    fn piece(&mut self, node: NodeId, piece: Piece) -> Item {
        let (kind, seen) = (AccessKind::Read, Seen::Code(piece));
        self.ledger
            .fact(Touch { node, kind, seen, generated: false, now_at: None }, &self.files.tree)
    }

    fn load(&mut self, process: &Rc<Process>, evidence: &mut Evidence, source: BString) {
        let node = self.source_node(evidence, source);
        // What the run wrote is judged by its origin, and a member of an archive by the archive.
        if !self.files.is_untouched_in_project(node) || !self.files.tree.os_path(node).is_file() {
            evidence.sources.remove(&node);
            return;
        }
        let users = *evidence.sources.entry(node).or_insert_with(|| {
            self.ledger.scope(ScopeKind::Module, self.files.tree.short_path(node))
        });
        if evidence.detail == Detail::Files {
            let bodies = self.piece(node, Piece::Bodies);
            self.ledger.add(users, bodies);
        }
        let top = self.piece(node, Piece::TopLevel);
        self.charge_current(process, top);
        evidence.stretch.loading = Some(node);
        if let Some(open) = process.open.borrow_mut().last_mut() {
            open.users = Some(users);
            // One that is shared reaches every later test anyway.
            if !open.is_shared {
                self.ledger.add(users, Item::Use(open.scope, Relation::Declared));
            }
        }
    }

    /// With no lines, the source was imported.
    fn ran(
        &mut self,
        process: &Rc<Process>,
        evidence: &mut Evidence,
        source: BString,
        lines: &[u32],
        shared: bool,
    ) {
        let node = self.source_node(evidence, source);
        // The floor has the whole of any other file.
        let Some(users) = evidence.sources.get(&node).copied() else { return };
        let uses = Item::Use(users, Relation::Declared);
        let innermost = process.open.borrow().last().map(|open| (open.is_shared, open.users));
        let (in_shared, importers) = innermost.unwrap_or((true, None));
        if let Some(importers) = importers {
            self.ledger.add(importers, uses);
        }
        let is_on_floor = shared || in_shared;
        if !is_on_floor {
            self.charge_code(process, evidence, uses, false);
        }
        if is_on_floor || evidence.detail == Detail::Functions {
            for line in lines {
                let function = self.piece(node, Piece::FunctionAt(*line));
                self.charge_code(process, evidence, function, shared);
            }
        }
    }

    fn charge_code(
        &mut self,
        process: &Process,
        evidence: &mut Evidence,
        item: Item,
        shared: bool,
    ) {
        if shared {
            return process.remember(item);
        }
        self.charge_current(process, item);
        evidence.stretch.code.push(item);
    }

    /// Ends a stretch. Call this before the open scopes change.
    pub(super) fn settle_stretch(&mut self, process: &Rc<Process>) {
        let Some(mut evidence) = process.evidence.take() else { return };
        let mut stretch = std::mem::take(&mut evidence.stretch);
        // A fork that runs no other program runs the project's code where no plugin listens.
        stretch.is_blind |= evidence.children.iter().any(|child| !child.has_run_program.get());
        evidence.children.retain(|child| child.alive.get());
        let scopes = process.current_scopes();
        if stretch.is_blind
            && let Some(spared) = process.seal_spared(&mut self.ledger, &self.files.tree)
        {
            self.charge_current(process, Item::Use(spared, Relation::Floor));
        }
        for &(item, node, kind) in &stretch.accesses {
            let is_vouched = !stretch.is_blind
                && (stretch.read.contains(&node) && covers(Vouched::Reads, kind)
                    || stretch.looked_at.contains(&node) && covers(Vouched::Looks, kind));
            // The source's pieces stand in for these.
            let is_of_loader = match kind {
                AccessKind::Read => stretch.loading == Some(node),
                _ => kind == AccessKind::Stat && evidence.sources.contains_key(&node),
            };
            if is_of_loader && !is_vouched && !stretch.is_blind {
                process.spare(item);
                continue;
            }
            scopes.iter().for_each(|scope| self.ledger.add(*scope, item));
            if !is_vouched && kind != AccessKind::Write {
                process.remember(item);
            }
        }
        // A child that is still there may serve later tests from memory.
        if stretch.is_blind || !stretch.spawned || !evidence.children.is_empty() {
            stretch.of_children.iter().for_each(|item| process.remember(*item));
        }
        self.fill_caches(&stretch);
        process.evidence.replace(Some(evidence));
    }

    /// The process has ended or runs another program, so its plugin will say no more.
    pub(super) fn drop_evidence(&mut self, process: &Rc<Process>) {
        if let Some(evidence) = &mut *process.evidence.borrow_mut() {
            evidence.stretch.is_blind |= !process.open.borrow().is_empty();
        }
        self.settle_stretch(process);
        process.evidence.take();
    }

    fn fill_caches(&mut self, stretch: &Stretch) {
        let mut by_node: HashMap<NodeId, Vec<(Item, AccessKind)>> = HashMap::new();
        for (item, node, kind) in stretch.accesses.iter().filter(|_| !stretch.fills.is_empty()) {
            by_node.entry(*node).or_default().push((*item, *kind));
        }
        let mut filled = HashSet::new();
        for (cache, what, nodes) in &stretch.fills {
            let accesses = nodes.iter().filter_map(|node| by_node.get(node)).flatten();
            let own =
                accesses.filter(|(_, kind)| covers(*what, *kind) && *kind != AccessKind::Write);
            let of_children = stretch.of_children.iter().filter(|_| *what == Vouched::Children);
            // Any code that ran may have shaped what was kept.
            let is_first = filled.insert(*cache);
            let code = stretch.code.iter().filter(|_| is_first);
            for item in own.map(|(item, _)| item).chain(of_children).chain(code) {
                self.ledger.add(*cache, *item);
            }
        }
    }
}
