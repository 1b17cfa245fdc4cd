//! Narrowing the floor with a plugin's evidence. `docs/narrowing.md` states the rule.
//!
//! A plugin speaks just before each `begin` or `end`, of the stretch since the last one. So a
//! stretch's accesses wait, and whatever nobody vouched for then joins the floor.

mod holders;
mod modules;

use bstr::BString;
use hashbrown::HashSet;
use rtrace_model::{AccessKind, Names, Note, Relation, ScopeId};

use self::holders::{Filling, Holders};
use self::modules::{Modules, code_fact, declared};
use super::process::Charge;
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
    modules: Modules,
    holders: Holders,
    /// The children that may still be running.
    children: Vec<KeptProcess>,
}

/// The evidence on the time since the last `begin` or `end`.
#[derive(Default)]
struct Stretch {
    read: HashSet<NodeId>,
    looked_at: HashSet<NodeId>,
    /// Those of which no more was asked than what is there.
    sought: HashSet<NodeId>,
    spawned: bool,
    /// The source that this stretch has begun to load.
    loading: Option<NodeId>,
    is_blind: bool,
}

impl Stretch {
    fn vouches_for(&self, node: NodeId, kind: AccessKind) -> bool {
        match kind {
            _ if self.is_blind => false,
            AccessKind::Exec | AccessKind::Load => false,
            AccessKind::Read => self.read.contains(&node),
            _ => [&self.read, &self.looked_at, &self.sought].iter().any(|it| it.contains(&node)),
        }
    }
}

/// With the symlinks on the way to each.
fn nodes_of(run: &mut Run, paths: Vec<BString>) -> HashSet<NodeId> {
    let found = paths.into_iter().map(|path| run.files.nodes_of(path));
    found.flat_map(|(file, links)| links.into_iter().chain([file])).collect()
}

impl Narrowing {
    pub fn begin(run: &mut Run, process: ProcessId, detail: Detail) -> Self {
        run.processes[process].plugin.waiting = Some(Box::default());
        let (stretch, modules, holders, children) = Default::default();
        Self { process, detail, stretch, modules, holders, children }
    }

    pub fn note_child(&mut self, child: KeptProcess) {
        self.children.push(child);
    }

    pub fn take(&mut self, run: &mut Run, evidence: Evidence) {
        match evidence {
            Evidence::Load(source) => self.load(run, source),
            Evidence::LoadPackage(name) => self.modules.load_package(run, self.process, name),
            Evidence::Ran { source, lines, shared, under } => {
                self.ran(run, source, &lines, shared, &under)
            }
            Evidence::UsedPackages { names, shared, under } => {
                for package in
                    Vec::from_iter(names.iter().filter_map(|it| self.modules.package(it)))
                {
                    self.use_packages(run, package, shared, &under);
                }
            }
            Evidence::Inspected { source, part, shared, under } => {
                let named = (!source.is_empty()).then(|| self.modules.node(run, source));
                let nodes = match named {
                    Some(node) => Vec::from_iter(self.modules.sources.get(&node).and(named)),
                    None => self.modules.sources.keys().copied().collect(),
                };
                for node in nodes {
                    let fact = code_fact(run, node, part.clone());
                    self.charge(run, fact, shared, &under);
                }
            }
            Evidence::Named { names, shared, under } => {
                let note = run.recording.note(Note::NAMED, Names::from_iter(names).stored());
                self.charge(run, note, shared, &under);
            }
            Evidence::Foreign(names) => {
                let note = run.recording.note(Note::FOREIGN, Names::from_iter(names).stored());
                run.processes[self.process].remember(note);
            }
            // It needs no other evidence.
            Evidence::Wrote(_) => {}
            Evidence::Vouch { what, paths, under } => self.vouch(run, what, paths, under),
            Evidence::Kept { holder, name, whole, spawned, paths } => {
                let holder = self.holders.scope(run, holder, name);
                self.holders.fill(holder, Filling::Paths(nodes_of(run, paths)));
                if spawned {
                    self.holders.fill(holder, Filling::Children);
                }
                if whole {
                    self.keep_open_scopes(run, holder);
                }
            }
            Evidence::Hit { holders, under } => {
                for holder in holders {
                    let hit = self.holders.hit(run, holder);
                    self.charge(run, hit, false, &under);
                }
            }
            Evidence::Loaded { values, shared: true } => {
                // The next stage must know by then whether the process has read a secret.
                if values.source.is_empty() {
                    run.timeline_scope(self.process);
                    run.recording.flush(&run.files.tree);
                }
                let note = run.recording.note(Note::LOADED, values.stored());
                run.processes[self.process].remember(note);
            }
            Evidence::Loaded { values, .. } => {
                let note = run.recording.note(Note::COLLECTED, values.stored());
                run.charge_off_floor(self.process, note);
            }
            Evidence::Settled => {
                let note = run.recording.note(Note::SETTLED, "");
                let open = run.processes[self.process].plugin.open.last();
                open.into_iter().for_each(|open| run.recording.add(open.scope, note));
            }
            Evidence::Blind => self.stretch.is_blind = true,
            Evidence::Share => {
                let process = &mut run.processes[self.process];
                let scopes = process.current_scopes().into_iter();
                scopes.for_each(|scope| process.remember(ScopeEntry::Use(scope, Relation::Floor)));
            }
        }
    }

    fn vouch(&mut self, run: &mut Run, what: Vouched, paths: Vec<BString>, under: Vec<BString>) {
        let nodes = nodes_of(run, paths);
        match what {
            Vouched::Reads => self.stretch.read.extend(&nodes),
            Vouched::Looks => self.stretch.looked_at.extend(&nodes),
            Vouched::Existence => self.stretch.sought.extend(&nodes),
            Vouched::Children => self.stretch.spawned = true,
        }
        for name in under {
            let holder = self.holders.scope(run, name, BString::default());
            let is_children = what == Vouched::Children;
            let touched =
                if is_children { Filling::Children } else { Filling::Paths(nodes.clone()) };
            self.holders.fill(holder, touched);
            // Any code that ran may have shaped what was kept.
            self.holders.fill(holder, Filling::Code);
        }
    }

    fn keep_open_scopes(&self, run: &mut Run, holder: ScopeId) {
        for open in &run.processes[self.process].plugin.open {
            let packages = open.users.and_then(|users| self.modules.packages_of(users));
            for scope in packages.into_iter().chain([open.scope]) {
                run.recording.add(holder, ScopeEntry::Use(scope, Relation::Cache));
            }
        }
    }

    fn load(&mut self, run: &mut Run, source: BString) {
        let node = self.modules.node(run, source);
        let Some(users) = self.modules.load(run, self.process, node) else { return };
        if self.detail == Detail::Files {
            let bodies = code_fact(run, node, CodePart::Bodies);
            run.recording.add(users, bodies);
        }
        let top = code_fact(run, node, CodePart::TopLevel);
        run.charge_current(self.process, top);
        self.stretch.loading = Some(node);
    }

    /// Whether the innermost scope is on the floor, and the users of the module that it loads.
    fn innermost(&self, run: &Run) -> (bool, Option<ScopeId>) {
        let open = run.processes[self.process].plugin.open.last();
        open.map_or((true, None), |it| (it.is_shared, it.users))
    }

    /// With no lines, the source was imported.
    fn ran(
        &mut self,
        run: &mut Run,
        source: BString,
        lines: &[u32],
        shared: bool,
        under: &[BString],
    ) {
        let node = self.modules.node(run, source);
        // The floor has the whole of any other file.
        let Some(users) = self.modules.sources.get(&node).copied() else { return };
        let (in_shared, importers) = self.innermost(run);
        if let Some(importers) = importers {
            run.recording.add(importers, declared(users));
        }
        if let Some(packages) = self.modules.packages_of(users).filter(|_| in_shared || shared) {
            self.use_packages(run, packages, shared, &[]);
        }
        self.holders.add(run, under, declared(users));
        if !in_shared {
            self.charge(run, declared(users), false, &[]);
        }
        if shared || in_shared || self.detail == Detail::Functions {
            for line in lines {
                let function = code_fact(run, node, CodePart::FunctionAt(*line));
                self.charge(run, function, shared, under);
            }
        }
    }

    fn use_packages(&mut self, run: &mut Run, packages: ScopeId, shared: bool, under: &[BString]) {
        let importers = self.innermost(run).1.and_then(|users| self.modules.packages_of(users));
        match importers.filter(|_| !shared) {
            Some(importers) => {
                run.recording.add(importers, declared(packages));
                self.holders.add(run, under, declared(packages));
            }
            None => self.charge(run, declared(packages), shared, under),
        }
    }

    fn charge(&mut self, run: &mut Run, item: ScopeEntry, shared: bool, under: &[BString]) {
        self.holders.add(run, under, item);
        if shared {
            return run.processes[self.process].remember(item);
        }
        run.charge_off_floor(self.process, item);
        self.holders.note_code(item);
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
        let scopes = run.processes[self.process].current_scopes();
        for &Charge { item, node, kind } in &waiting.own {
            let is_vouched = stretch.vouches_for(node, kind);
            // The source's pieces stand in for these.
            let is_of_loader = match kind {
                AccessKind::Read => stretch.loading == Some(node),
                _ => kind == AccessKind::Stat && self.modules.sources.contains_key(&node),
            };
            if is_of_loader && !is_vouched && !stretch.is_blind {
                run.processes[self.process].spare(item);
                continue;
            }
            let is_sought =
                is_vouched && kind == AccessKind::Stat && stretch.sought.contains(&node);
            let item = if is_sought { without_size(run, item, node) } else { item };
            scopes.iter().for_each(|scope| run.recording.add(*scope, item));
            match is_vouched {
                _ if kind == AccessKind::Write => {}
                true => self.holders.note_access(node, item),
                false => run.processes[self.process].remember(item),
            }
        }
        // A child that is still there may serve later tests from memory.
        if stretch.is_blind || !stretch.spawned || !self.children.is_empty() {
            waiting.of_children.iter().for_each(|item| run.processes[self.process].remember(*item));
        }
        self.holders.note_children(&waiting.of_children);
        self.holders.end_stretch(run, !scopes.is_empty());
    }

    /// The process has ended or runs another program, so its plugin will say no more.
    pub fn end(mut self, run: &mut Run) {
        self.stretch.is_blind |= !run.processes[self.process].plugin.open.is_empty();
        self.end_stretch(run);
        run.processes[self.process].plugin.waiting = None;
    }
}

fn without_size(run: &mut Run, look: ScopeEntry, node: NodeId) -> ScopeEntry {
    match look {
        ScopeEntry::Fact(fact)
            if run.recording.inode_of(fact).is_some()
                && run.files.is_untouched_in_project(node) =>
        {
            run.fact(Touch::new(node, AccessKind::Stat, Seen::Exists { permissions: false }))
        }
        _ => look,
    }
}
