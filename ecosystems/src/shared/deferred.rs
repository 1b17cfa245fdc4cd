//! Accesses to files of compiled code, which wait to see whether a plugin tells what of them is used.

use hashbrown::HashMap;
use indexmap::IndexMap;
use rtrace_collector::{Charge, NodeId, Run, ScopeEntry};
use rtrace_model::{AccessKind, FactId, ScopeId, ScopeKind};

#[derive(Default)]
pub struct Deferred(IndexMap<NodeId, Vec<Charge>>);

fn is_read(charge: &Charge) -> bool {
    matches!(charge.item, ScopeEntry::Fact(_)) && charge.kind == AccessKind::Read
}

impl Deferred {
    pub fn has(&self, node: NodeId) -> bool {
        self.0.contains_key(&node)
    }

    pub fn add(&mut self, charge: Charge) {
        self.0.entry(charge.node).or_default().push(charge);
    }

    /// What a loader did to a file, with the first fact of one of these kinds. A second read was
    /// someone else's, who may need all of it.
    pub fn claim(&mut self, node: NodeId, kinds: &[AccessKind]) -> Option<(FactId, Vec<Charge>)> {
        let is_wanted = |charge: &Charge| match charge.item {
            ScopeEntry::Fact(fact) if kinds.contains(&charge.kind) => Some(fact),
            _ => None,
        };
        let fact = self.0.get(&node)?.iter().find_map(is_wanted)?;
        Some((fact, self.claim_all(node)?))
    }

    /// Forgets the first of two reads of a file, which only checked it.
    pub fn drop_check(&mut self, node: NodeId) {
        let Some(all) = self.0.get_mut(&node) else { return };
        let reads = Vec::from_iter((0..all.len()).filter(|at| is_read(&all[*at])));
        if let [check, _] = reads[..] {
            all.remove(check);
        }
    }

    /// As `claim`, whatever was done.
    pub fn claim_all(&mut self, node: NodeId) -> Option<Vec<Charge>> {
        self.0.get(&node).filter(|all| all.iter().filter(|it| is_read(it)).count() <= 1)?;
        self.0.shift_remove(&node)
    }

    pub fn take(&mut self) -> Vec<Charge> {
        std::mem::take(&mut self.0).into_values().flatten().collect()
    }
}

/// The scopes that each have all of one file of code, by a fact about it.
#[derive(Default)]
pub struct WholeFiles(pub HashMap<FactId, ScopeId>);

impl WholeFiles {
    /// Adds the charges to the file's scope. Also says whether that is new.
    pub fn add(
        &mut self,
        run: &mut Run,
        fact: FactId,
        kind: ScopeKind,
        charges: &[Charge],
    ) -> (ScopeId, bool) {
        let is_new = !self.0.contains_key(&fact);
        let new = || run.recording.scope(kind, run.files.tree.short_path(charges[0].node));
        let scope = *self.0.entry(fact).or_insert_with(new);
        charges.iter().for_each(|charge| run.recording.add(scope, charge.item));
        (scope, is_new)
    }
}
