//! Accesses to files of compiled code, which wait to see whether a plugin tells what of them is used.

use indexmap::IndexMap;
use rtrace_model::{AccessKind, FactId, ScopeId, ScopeKind};

use super::Attribution;
use super::evidence::Access;
use super::process::Process;
use crate::files::NodeId;
use crate::ledger::Item;

#[derive(Default)]
pub struct Held(IndexMap<NodeId, Vec<Access>>);

impl Held {
    pub fn has(&self, node: NodeId) -> bool {
        self.0.contains_key(&node)
    }

    pub fn add(&mut self, access: Access) {
        self.0.entry(access.1).or_default().push(access);
    }

    /// What a loader did to a file. A second read was someone else's, who may need all of it.
    pub fn claim(&mut self, node: NodeId) -> Option<Vec<Access>> {
        let is_read = |access: &&Access| matches!(access, (Item::Fact(_), _, AccessKind::Read));
        self.0.get(&node).filter(|all| all.iter().filter(is_read).count() <= 1)?;
        self.0.shift_remove(&node)
    }

    pub fn take(&mut self) -> Vec<Access> {
        std::mem::take(&mut self.0).into_values().flatten().collect()
    }
}

/// The first fact of one of these kinds.
pub fn fact_of(accesses: &[Access], kinds: &[AccessKind]) -> Option<FactId> {
    accesses.iter().find_map(|access| match access {
        (Item::Fact(fact), _, kind) if kinds.contains(kind) => Some(*fact),
        _ => None,
    })
}

impl Attribution {
    /// The scope for all of a file, by a fact about it. Also says whether the scope is new.
    pub(super) fn whole(
        &mut self,
        fact: FactId,
        kind: ScopeKind,
        accesses: &[Access],
    ) -> (ScopeId, bool) {
        let is_new = !self.wholes.contains_key(&fact);
        let scope = *self
            .wholes
            .entry(fact)
            .or_insert_with(|| self.ledger.scope(kind, self.files.tree.short_path(accesses[0].1)));
        accesses.iter().for_each(|(item, ..)| self.ledger.add(scope, *item));
        (scope, is_new)
    }

    /// Charges whatever nobody has claimed.
    pub(super) fn release(&mut self, process: &Process) {
        self.release_programs(process);
        self.release_classes(process);
    }

    /// Charges something that the process keeps, so that later tests depend on it too.
    pub(super) fn charge_for_good(&mut self, process: &Process, item: Item) {
        self.charge(process, item);
        if process.is_free() {
            process.remember(item);
        }
    }

    /// Charges code that has run, and keeps it off the floor.
    pub(super) fn charge_for_now(&mut self, process: &Process, item: Item) {
        match &process.current_scopes()[..] {
            [] => self.charge(process, item),
            scopes => scopes.iter().for_each(|scope| self.ledger.add(*scope, item)),
        }
    }
}
