//! Narrowing the floor with a plugin's evidence. `docs/narrowing.md` states the rule.
//!
//! A plugin speaks just before each `begin` or `end`, of the stretch since the last one. So a
//! stretch's accesses wait, and whatever nobody vouched for then joins the floor.

use std::rc::Rc;

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use rtrace_model::{AccessKind, Relation, ScopeId, ScopeKind};

use super::process::{Charge, Waiting};
use super::run::Run;
use crate::files::{NodeId, Touch};
use crate::makers::{KeptProcess, ProcessId};
use crate::marker::{Detail, Evidence, Vouched};
use crate::observation::{CodePart, Seen};
use crate::recording::ScopeEntry;

/// For one process that gives evidence.
pub struct Narrowing {
    process: ProcessId,
    detail: Detail,
    stretch: Stretch,
    /// For each source that was loaded as code, the scope that its users share.
    sources: HashMap<NodeId, ScopeId>,
    /// Resolving a name is slow, and the same sources are named after every test.
    named_sources: HashMap<BString, NodeId>,
    caches: HashMap<BString, Cache>,
    /// The children that may still be running.
    children: Vec<KeptProcess>,
}

/// The evidence on the time since the last `begin` or `end`.
#[derive(Default)]
struct Stretch {
    read: HashSet<NodeId>,
    looked_at: HashSet<NodeId>,
    spawned: bool,
    /// The source that this stretch has begun to load.
    loading: Option<NodeId>,
    code: Vec<ScopeEntry>,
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

fn covers(vouched: Vouched, kind: AccessKind) -> bool {
    match kind {
        AccessKind::Exec | AccessKind::Load => false,
        AccessKind::Read => vouched == Vouched::Reads,
        _ => true,
    }
}

fn code_fact(run: &mut Run, source: NodeId, part: CodePart) -> ScopeEntry {
    run.fact(Touch::new(source, AccessKind::Read, Seen::Code(part)))
}

impl Narrowing {
    pub fn begin(run: &mut Run, process: ProcessId, detail: Detail) -> Self {
        run.processes[process].plugin.waiting = Some(Box::default());
        Self {
            process,
            detail,
            stretch: Stretch::default(),
            sources: HashMap::new(),
            named_sources: HashMap::new(),
            caches: HashMap::new(),
            children: Vec::new(),
        }
    }

    pub fn note_child(&mut self, child: KeptProcess) {
        self.children.push(child);
    }

    pub fn take(&mut self, run: &mut Run, evidence: Evidence) {
        match evidence {
            Evidence::Load(source) => self.load(run, source),
            Evidence::Ran { source, lines, shared } => self.ran(run, source, &lines, shared),
            Evidence::Exposed { source, shared } => {
                let node = self.source_node(run, source);
                if self.sources.contains_key(&node) {
                    let fact = code_fact(run, node, CodePart::Declarations);
                    self.charge_code(run, fact, shared);
                }
            }
            Evidence::Vouch { what, paths, under } => {
                let found = paths.into_iter().map(|path| run.files.nodes_of(path));
                let nodes = found.flat_map(|(file, links)| links.into_iter().chain([file]));
                let nodes = Rc::new(HashSet::from_iter(nodes));
                match what {
                    Vouched::Reads => self.stretch.read.extend(nodes.iter()),
                    Vouched::Looks => self.stretch.looked_at.extend(nodes.iter()),
                    Vouched::Children => self.stretch.spawned = true,
                }
                for function in under {
                    let cache = self.cache(run, function).scope;
                    self.stretch.fills.push((cache, what, nodes.clone()));
                }
            }
            Evidence::Calls { function, least, most, callers } => {
                let cache = self.cache(run, function);
                cache.most = [0, 1].map(|at| cache.most[at].max(most[at]));
                if cache.relays || least[0] < cache.most[0] || least[1] < cache.most[1] {
                    let hit = ScopeEntry::Use(cache.scope, Relation::Cache);
                    run.charge_current(self.process, hit);
                    for caller in callers {
                        let relay = self.cache(run, caller);
                        relay.relays = true;
                        run.recording.add(relay.scope, hit);
                    }
                }
            }
            Evidence::Hit(function) => {
                let cache = self.cache(run, function).scope;
                run.charge_current(self.process, ScopeEntry::Use(cache, Relation::Cache));
            }
            Evidence::Blind => self.stretch.is_blind = true,
            Evidence::Share => {
                let process = &mut run.processes[self.process];
                let scopes = process.current_scopes().into_iter();
                scopes.for_each(|scope| process.remember(ScopeEntry::Use(scope, Relation::Floor)));
            }
        }
    }

    fn cache(&mut self, run: &mut Run, function: BString) -> &mut Cache {
        self.caches.entry(function).or_insert_with_key(|function| {
            let scope = run.recording.scope(ScopeKind::Cache, function.clone());
            Cache { scope, most: [0; 2], relays: false }
        })
    }

    fn source_node(&mut self, run: &mut Run, source: BString) -> NodeId {
        *self.named_sources.entry(source).or_insert_with_key(|it| run.files.node_of(it.clone()))
    }

    fn load(&mut self, run: &mut Run, source: BString) {
        let node = self.source_node(run, source);
        // What the run wrote is judged by its origin, and a member of an archive by the archive.
        if !run.files.is_untouched_in_project(node) || !run.files.tree.os_path(node).is_file() {
            self.sources.remove(&node);
            return;
        }
        let new = || run.recording.scope(ScopeKind::Module, run.files.tree.short_path(node));
        let users = *self.sources.entry(node).or_insert_with(new);
        if self.detail == Detail::Files {
            let bodies = code_fact(run, node, CodePart::Bodies);
            run.recording.add(users, bodies);
        }
        let top = code_fact(run, node, CodePart::TopLevel);
        run.charge_current(self.process, top);
        self.stretch.loading = Some(node);
        if let Some(open) = run.processes[self.process].plugin.open.last_mut() {
            open.users = Some(users);
            // One that is shared reaches every later test anyway.
            if !open.is_shared {
                run.recording.add(users, ScopeEntry::Use(open.scope, Relation::Declared));
            }
        }
    }

    /// With no lines, the source was imported.
    fn ran(&mut self, run: &mut Run, source: BString, lines: &[u32], shared: bool) {
        let node = self.source_node(run, source);
        // The floor has the whole of any other file.
        let Some(users) = self.sources.get(&node).copied() else { return };
        let uses = ScopeEntry::Use(users, Relation::Declared);
        let innermost = run.processes[self.process].plugin.open.last();
        let (in_shared, importers) = innermost.map_or((true, None), |it| (it.is_shared, it.users));
        if let Some(importers) = importers {
            run.recording.add(importers, uses);
        }
        let is_on_floor = shared || in_shared;
        if !is_on_floor {
            self.charge_code(run, uses, false);
        }
        if is_on_floor || self.detail == Detail::Functions {
            for line in lines {
                let function = code_fact(run, node, CodePart::FunctionAt(*line));
                self.charge_code(run, function, shared);
            }
        }
    }

    fn charge_code(&mut self, run: &mut Run, item: ScopeEntry, shared: bool) {
        if shared {
            return run.processes[self.process].remember(item);
        }
        run.charge_current(self.process, item);
        self.stretch.code.push(item);
    }

    /// Call this before the open scopes change.
    pub fn end_stretch(&mut self, run: &mut Run) {
        let mut stretch = std::mem::take(&mut self.stretch);
        let waiting = run.processes[self.process].plugin.waiting.replace(Box::default());
        let waiting = waiting.unwrap_or_default();
        // A fork that runs no other program runs the project's code where no plugin listens.
        let is_fork = |child: &KeptProcess| run.processes[**child].program.began.is_none();
        stretch.is_blind |= self.children.iter().any(is_fork);
        self.children.retain(|child| !run.processes[**child].has_ended);
        if stretch.is_blind
            && let Some(spared) = run.spared_scope(self.process)
        {
            run.charge_current(self.process, ScopeEntry::Use(spared, Relation::Floor));
        }
        let process = &mut run.processes[self.process];
        let scopes = process.current_scopes();
        for &Charge { item, node, kind } in &waiting.own {
            let is_vouched = !stretch.is_blind
                && (stretch.read.contains(&node) && covers(Vouched::Reads, kind)
                    || stretch.looked_at.contains(&node) && covers(Vouched::Looks, kind));
            // The source's pieces stand in for these.
            let is_of_loader = match kind {
                AccessKind::Read => stretch.loading == Some(node),
                _ => kind == AccessKind::Stat && self.sources.contains_key(&node),
            };
            if is_of_loader && !is_vouched && !stretch.is_blind {
                process.spare(item);
                continue;
            }
            scopes.iter().for_each(|scope| run.recording.add(*scope, item));
            if !is_vouched && kind != AccessKind::Write {
                process.remember(item);
            }
        }
        // A child that is still there may serve later tests from memory.
        if stretch.is_blind || !stretch.spawned || !self.children.is_empty() {
            waiting.of_children.iter().for_each(|item| process.remember(*item));
        }
        fill_caches(run, &stretch, &waiting);
    }

    /// The process has ended or runs another program, so its plugin will say no more.
    pub fn end(mut self, run: &mut Run) {
        self.stretch.is_blind |= !run.processes[self.process].plugin.open.is_empty();
        self.end_stretch(run);
        run.processes[self.process].plugin.waiting = None;
    }
}

fn fill_caches(run: &mut Run, stretch: &Stretch, waiting: &Waiting) {
    let mut by_node: HashMap<NodeId, Vec<&Charge>> = HashMap::new();
    for charge in waiting.own.iter().filter(|_| !stretch.fills.is_empty()) {
        by_node.entry(charge.node).or_default().push(charge);
    }
    let mut filled = HashSet::new();
    for (cache, what, nodes) in &stretch.fills {
        let charges = nodes.iter().filter_map(|node| by_node.get(node)).flatten();
        let own = charges.filter(|it| covers(*what, it.kind) && it.kind != AccessKind::Write);
        let of_children = waiting.of_children.iter().filter(|_| *what == Vouched::Children);
        // Any code that ran may have shaped what was kept.
        let is_first = filled.insert(*cache);
        let code = stretch.code.iter().filter(|_| is_first);
        for item in own.map(|charge| &charge.item).chain(of_children).chain(code) {
            run.recording.add(*cache, *item);
        }
    }
}
