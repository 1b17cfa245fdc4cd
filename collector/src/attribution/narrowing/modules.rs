//! The sources and the installed packages that a process has loaded, and who imports which.

use bstr::BString;
use hashbrown::HashMap;
use indexmap::IndexMap;
use rtrace_model::{AccessKind, Relation, ScopeId, ScopeKind};

use crate::attribution::run::Run;
use crate::files::{NodeId, Touch};
use crate::makers::ProcessId;
use crate::observation::{CodePart, Seen};
use crate::recording::ScopeEntry;

#[derive(Default)]
pub struct Modules {
    /// For each source that was loaded as code, the scope that its users share.
    pub sources: IndexMap<NodeId, ScopeId>,
    /// Resolving a name is slow, and the same sources are named after every test.
    nodes: HashMap<BString, NodeId>,
    packages: HashMap<BString, ScopeId>,
    /// For the users of a source or a package, the packages that it imports. They stay off the
    /// floor, even where the source is on it.
    packages_of: HashMap<ScopeId, ScopeId>,
}

pub fn code_fact(run: &mut Run, source: NodeId, part: CodePart) -> ScopeEntry {
    run.fact(Touch::new(source, AccessKind::Read, Seen::Code(part)))
}

pub fn declared(scope: ScopeId) -> ScopeEntry {
    ScopeEntry::Use(scope, Relation::Declared)
}

impl Modules {
    pub fn node(&mut self, run: &mut Run, source: BString) -> NodeId {
        *self.nodes.entry(source).or_insert_with_key(|it| run.files.node_of(it.clone()))
    }

    /// Returns the scope of its users, unless it can only be judged as a whole.
    pub fn load(&mut self, run: &mut Run, process: ProcessId, node: NodeId) -> Option<ScopeId> {
        // What the run wrote is judged by its origin, and a member of an archive by the archive.
        let is_given =
            run.files.is_untouched_in_project(node) || run.files.installed.contains(&node);
        if !is_given || !run.files.tree.os_path(node).is_file() {
            self.sources.shift_remove(&node);
            return None;
        }
        let mut new = || run.recording.scope(ScopeKind::Module, run.files.tree.short_path(node));
        let users = *self.sources.entry(node).or_insert_with(&mut new);
        let packages = *self.packages_of.entry(users).or_insert_with(new);
        run.recording.add(users, declared(packages));
        join(run, process, users);
        Some(users)
    }

    pub fn load_package(&mut self, run: &mut Run, process: ProcessId, name: BString) {
        let new = |name: &BString| run.recording.scope(ScopeKind::Module, name.clone());
        let users = *self.packages.entry(name).or_insert_with_key(new);
        self.packages_of.insert(users, users);
        join(run, process, users);
    }

    /// One that was loaded before the evidence began is on the floor.
    pub fn package(&self, name: &BString) -> Option<ScopeId> {
        self.packages.get(name).copied()
    }

    pub fn packages_of(&self, users: ScopeId) -> Option<ScopeId> {
        self.packages_of.get(&users).copied()
    }
}

/// Makes the innermost scope the loading of a module with these users.
fn join(run: &mut Run, process: ProcessId, users: ScopeId) {
    if let Some(open) = run.processes[process].plugin.open.last_mut() {
        open.users = Some(users);
        // One that is shared reaches every later test anyway.
        if !open.is_shared {
            run.recording.add(users, declared(open.scope));
        }
    }
}
