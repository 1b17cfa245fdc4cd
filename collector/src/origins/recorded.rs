//! Copying the origins that an earlier traced build recorded into this recording.

use hashbrown::HashMap;
use rtrace_model::*;

pub struct Recorded<'a> {
    graph: &'a Graph,
    by_hash: HashMap<&'a [u8; 32], Vec<&'a Output>>,
    facts: HashMap<FactId, FactId>,
    scopes: HashMap<ScopeId, ScopeId>,
}

/// For a file that is updated in place, what this run has read of each path.
pub type Newer<'a> = &'a dyn Fn(&[u8]) -> Option<Fingerprint>;

impl<'a> Recorded<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut by_hash: HashMap<_, Vec<_>> = HashMap::new();
        graph
            .outputs
            .iter()
            .for_each(|output| by_hash.entry(&output.hash).or_default().push(output));
        Self { graph, by_hash, facts: HashMap::new(), scopes: HashMap::new() }
    }

    pub fn exist(&self) -> bool {
        !self.graph.outputs.is_empty()
    }

    /// The origin of the output with this path and content. Where `may_have_moved`, one of the
    /// same name will do: equal text may be chance, but equal machine code is not.
    pub fn find(
        &self,
        stored: &[u8],
        hash: &[u8; 32],
        may_have_moved: impl Fn() -> bool,
    ) -> Option<ScopeId> {
        let outputs = self.by_hash.get(hash)?;
        let path = |output: &Output| self.graph.path(output.path);
        let in_place = outputs.iter().find(|output| path(output) == stored);
        let moved = || {
            outputs
                .iter()
                .find(|o| split_path(path(o)).1 == split_path(stored).1 && may_have_moved())
        };
        Some(in_place.or_else(moved)?.origin)
    }

    /// With `newer`, an input that this run has read again takes its new fingerprint.
    pub fn import(
        &mut self,
        origin: ScopeId,
        builder: &mut Builder,
        newer: Option<Newer>,
    ) -> ScopeId {
        let graph = self.graph;
        let mut fresh =
            Self { graph, by_hash: HashMap::new(), facts: HashMap::new(), scopes: HashMap::new() };
        let copies = if newer.is_some() { &mut fresh } else { self };
        let mut queue = Vec::new();
        let top = copies.scope(origin, builder, &mut queue);
        while let Some(old) = queue.pop() {
            let facts = graph.facts_of(old).map(|fact| copies.fact(fact, builder, newer)).collect();
            let mut contents = Contents { sets: Vec::new(), ..graph.scope(old).contents.clone() };
            for spared in &mut contents.spared {
                *spared = copies.scope(*spared, builder, &mut queue);
            }
            for used in &mut contents.uses {
                used.scope = copies.scope(used.scope, builder, &mut queue);
                if let Relation::Origin(path) = &mut used.relation {
                    *path = builder.path(graph.path(*path));
                }
            }
            builder.extend(copies.scopes[&old], facts, contents);
        }
        top
    }

    fn scope(&mut self, old: ScopeId, builder: &mut Builder, queue: &mut Vec<ScopeId>) -> ScopeId {
        *self.scopes.entry(old).or_insert_with(|| {
            queue.push(old);
            builder.scope(self.graph.scope(old).kind, self.graph.scope(old).name.clone())
        })
    }

    fn fact(&mut self, old: FactId, builder: &mut Builder, newer: Option<Newer>) -> FactId {
        *self.facts.entry(old).or_insert_with(|| {
            let mut fact = self.graph.fact(old).clone();
            let path = self.graph.path(fact.path);
            if let Some(now) =
                newer.filter(|_| fact.fingerprint.hash().is_some()).and_then(|newer| newer(path))
            {
                fact.fingerprint = now;
            }
            fact.path = builder.path(path);
            builder.fact(fact)
        })
    }
}
