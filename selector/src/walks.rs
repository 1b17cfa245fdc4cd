//! Walks that answer a question for every test or file at once.
//!
//! A test reaches all that ran before it in its process, so one walk for each test is quadratic.

use hashbrown::HashSet;
use rtrace_model::{Fact, Graph, PathId, Relation, ScopeId, SetId};

/// The graph with only some of its facts.
pub struct Filtered<'a> {
    graph: &'a Graph,
    /// For each set, its wanted facts.
    pub sets: Vec<Vec<&'a Fact>>,
}

impl<'a> Filtered<'a> {
    pub fn new(graph: &'a Graph, wanted: impl Fn(&Fact) -> bool) -> Self {
        let marks: Vec<bool> = graph.facts.iter().map(wanted).collect();
        let any = marks.contains(&true);
        let sets = graph.sets.iter().map(|set| {
            set.iter()
                .take_while(|_| any)
                .filter(|fact| marks[*fact as usize])
                .map(|fact| graph.fact(fact))
                .collect()
        });
        Self { graph, sets: sets.collect() }
    }

    pub fn facts_of(&self, scope: ScopeId) -> impl Iterator<Item = &'a Fact> {
        let sets = self.graph.scope(scope).contents.sets.iter();
        sets.flat_map(|set| self.sets[*set as usize].iter().copied())
    }

    /// For each path, how many tests reach a wanted fact about it.
    pub fn dependent_counts(&self) -> Vec<u32> {
        let graph = self.graph;
        let order = users_first(graph);
        let mut counts = vec![0; graph.paths.count()];
        // Each test of a batch is one bit, which flows from its scope down to the paths.
        for batch in graph.tests.chunks(u128::BITS as usize) {
            let mut scopes = vec![0u128; graph.scopes.len()];
            for (bit, test) in batch.iter().enumerate() {
                scopes[test.scope as usize] |= 1 << bit;
            }
            let mut sets = vec![0u128; graph.sets.len()];
            let mut passed_on = vec![0u128; graph.scopes.len()];
            // Only a cycle makes this take more than one round.
            while scopes != passed_on {
                for &scope in &order {
                    let bits = scopes[scope as usize];
                    if std::mem::replace(&mut passed_on[scope as usize], bits) != bits {
                        let contents = &graph.scope(scope).contents;
                        contents.uses.iter().for_each(|used| scopes[used.scope as usize] |= bits);
                        contents.sets.iter().for_each(|set| sets[*set as usize] |= bits);
                    }
                }
            }
            let mut paths = vec![0u128; graph.paths.count()];
            for (facts, bits) in self.sets.iter().zip(sets).filter(|(_, bits)| *bits != 0) {
                facts.iter().for_each(|fact| paths[fact.path as usize] |= bits);
            }
            counts.iter_mut().zip(paths).for_each(|(count, bits)| *count += bits.count_ones());
        }
        counts
    }
}

/// The scopes that tests reach, each before those that it uses, as far as cycles allow.
pub fn users_first(graph: &Graph) -> Vec<ScopeId> {
    let mut seen = vec![false; graph.scopes.len()];
    let mut order = Vec::new();
    let mut stack: Vec<_> = graph.tests.iter().map(|test| (test.scope, false)).collect();
    while let Some((scope, done)) = stack.pop() {
        if done {
            order.push(scope);
        } else if !std::mem::replace(&mut seen[scope as usize], true) {
            stack.push((scope, true));
            stack.extend(graph.scope(scope).contents.uses.iter().map(|used| (used.scope, false)));
        }
    }
    order.reverse();
    order
}

/// The distinct sets of some scopes, in order.
pub fn sets_of(graph: &Graph, scopes: impl IntoIterator<Item = ScopeId>) -> Vec<SetId> {
    let mut held = vec![false; graph.sets.len()];
    for scope in scopes {
        graph.scope(scope).contents.sets.iter().for_each(|set| held[*set as usize] = true);
    }
    (0..held.len() as SetId).filter(|set| held[*set as usize]).collect()
}

/// A test's scope, and the fixtures and collectors that its runner says it uses.
pub fn declared(graph: &Graph, test: ScopeId) -> Vec<ScopeId> {
    let (mut scopes, mut seen) = (vec![test], HashSet::<_>::from([test]));
    let mut next = 0;
    while let Some(scope) = scopes.get(next).copied() {
        for used in &graph.scope(scope).contents.uses {
            if used.relation == Relation::Declared && seen.insert(used.scope) {
                scopes.push(used.scope);
            }
        }
        next += 1;
    }
    scopes
}

/// The edges turned round, to go from many paths to their tests.
pub struct Dependents {
    sets_of_path: Vec<Vec<SetId>>,
    holders_of_set: Vec<Vec<ScopeId>>,
    users_of_scope: Vec<Vec<ScopeId>>,
}

impl Dependents {
    pub fn new(filtered: &Filtered) -> Self {
        let graph = filtered.graph;
        let mut new = Self {
            sets_of_path: vec![Vec::new(); graph.paths.count()],
            holders_of_set: vec![Vec::new(); graph.sets.len()],
            users_of_scope: vec![Vec::new(); graph.scopes.len()],
        };
        for (facts, set) in filtered.sets.iter().zip(0..) {
            facts.iter().for_each(|fact| new.sets_of_path[fact.path as usize].push(set));
        }
        for (scope, id) in graph.scopes.iter().zip(0..) {
            let contents = &scope.contents;
            contents.sets.iter().for_each(|set| new.holders_of_set[*set as usize].push(id));
            contents.uses.iter().for_each(|used| new.users_of_scope[used.scope as usize].push(id));
        }
        new
    }

    /// For each scope, whether it reaches a wanted fact about the path.
    pub fn of(&self, path: PathId) -> Vec<bool> {
        let mut reaches = vec![false; self.users_of_scope.len()];
        let sets = self.sets_of_path[path as usize].iter();
        let mut stack: Vec<_> = sets.flat_map(|set| &self.holders_of_set[*set as usize]).collect();
        while let Some(&scope) = stack.pop() {
            if !std::mem::replace(&mut reaches[scope as usize], true) {
                stack.extend(&self.users_of_scope[scope as usize]);
            }
        }
        reaches
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use rtrace_model::*;
    use rtrace_model::{Fingerprint, Outcome};

    use super::*;

    /// Each scope reads some of 20 files and uses some other scopes. Two in three are tests.
    fn graph(scopes: &[(Vec<u32>, Vec<u32>)]) -> Graph {
        let mut builder = Builder::new(Recording::new(1, 1, "default".into()));
        for file in 0..20 {
            let path = builder.path(format!("file{file}").as_bytes());
            let (kind, fingerprint) = (AccessKind::Read, Fingerprint::Unknown);
            builder.fact(Fact::new(path, kind, fingerprint));
        }
        for (files, uses) in scopes {
            let scope = builder.scope(ScopeKind::Test, "".into());
            let uses = uses
                .iter()
                .map(|used| Use { scope: used % scopes.len() as u32, relation: Relation::Floor });
            let contents = Contents { uses: uses.collect(), ..Contents::default() };
            builder.extend(scope, files.clone(), contents);
            if scope % 3 != 2 {
                let name = TestName { id: scope.to_string().into(), ..TestName::default() };
                builder.test(name, "case", Outcome::Passed, Default::default(), scope);
            }
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut journal = Journal::open(file.path(), 1).unwrap();
        builder.take_frames().iter().for_each(|frame| journal.append(frame).unwrap());
        Graph::open(&[file.path()]).unwrap()
    }

    proptest! {
        #![proptest_config(Config { cases: 30, rng_seed: RngSeed::Fixed(4), ..Config::default() })]

        #[test]
        fn the_bulk_walks_agree_with_each_manifest(scopes in prop::collection::vec(
            (prop::collection::vec(0..20u32, 0..2), prop::collection::vec(0..300u32, 0..3)), 1..300),
        ) {
            let graph = graph(&scopes);
            let filtered = Filtered::new(&graph, |_| true);
            let (counts, dependents) = (filtered.dependent_counts(), Dependents::new(&filtered));
            let manifests: Vec<_> =
                graph.tests.iter().map(|test| graph.manifest(&graph.reach([test.scope]))).collect();
            for path in 0..20 {
                let expected: Vec<bool> =
                    manifests.iter().map(|facts| facts.iter().any(|(f, _)| f.path == path)).collect();
                let reaches = dependents.of(path);
                let found: Vec<bool> = graph.tests.iter().map(|t| reaches[t.scope as usize]).collect();
                prop_assert_eq!(&found, &expected);
                prop_assert_eq!(counts[path as usize] as usize, found.iter().filter(|f| **f).count());
            }
        }
    }
}
