//! From the facts that no longer hold to the tests that they select.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use rtrace_model::*;

use super::declarations::Reached;
use super::difference::{ADDED, Difference, Place};
use super::reason::{Reason, ReasonCode, Trails};
use super::selector::{Reach, Selector};

/// With more changed paths than this, a test's reasons name only the nearest.
const EXPLAINED_PATHS: usize = 16;

impl Selector<'_> {
    pub(super) fn by_differences(&mut self, differences: &BTreeMap<FactId, Difference>) {
        let graph = self.graph;
        let looks = differences.iter().filter(|(_, it)| it.only_for_a_look && it.what != ADDED);
        let shared = looks_of_shared_code(graph, looks.map(|(fact, _)| *fact).collect());
        let mut groups: BTreeMap<(Reach, PathId), Vec<FactId>> = BTreeMap::new();
        for (fact, difference) in differences {
            let path = graph.fact(*fact).path;
            let reach = match difference {
                _ if self.question.cautious => Reach::All,
                Difference { only_for_a_look: true, .. } if !shared.contains(fact) => {
                    Reach::Lookers
                }
                Difference { only_in_comments: true, .. } => Reach::Readers(path),
                Difference { only_in_bodies: true, .. } => Reach::UnwatchedUsers(path),
                _ => Reach::All,
            };
            groups.entry((reach, path)).or_default().push(*fact);
        }
        if !self.question.all_reasons || groups.len() > EXPLAINED_PATHS {
            for ((reach, _), facts) in std::mem::take(&mut groups) {
                groups.entry((reach, 0)).or_default().extend(facts);
            }
        }
        for ((reach, _), facts) in groups {
            self.by_facts(&facts, reach, |fact, _| Some(reason(&differences[&fact])));
        }
    }

    /// `differing` has the scopes whose answers differ, by what to say of that.
    pub(super) fn by_answers(&mut self, differing: HashMap<String, Vec<ScopeId>>) {
        let graph = self.graph;
        let causes =
            differing.iter().flat_map(|(cause, scopes)| scopes.iter().map(move |it| (*it, cause)));
        let causes = BTreeMap::from_iter(causes);
        let mut trails = Trails::new(graph, graph.spread(causes.keys().copied(), |_, _| true));
        let fact = Fact::new(0, AccessKind::Read, Fingerprint::Unknown);
        self.add(|test| {
            let reason = Reason::new(ReasonCode::Changed, causes[&trails.seed(test.scope)?]);
            Some(trails.explain(reason.at(Some(Place::Declaration)), test.scope, &fact).at(None))
        });
    }

    /// Names repeat from file to file, so only the tests that have loaded this one can mean it.
    pub(super) fn by_declarations(&mut self, reached: &Reached) {
        let graph = self.graph;
        let has_loaded = HashSet::<_>::from_iter(
            graph
                .tests_with(|fact| fact.path == reached.source && fact.kind == AccessKind::Read)
                .iter()
                .map(|it| it.scope),
        );
        let facts = Vec::from_iter(reached.facts.keys().copied());
        self.by_facts(&facts, Reach::All, |fact, test| {
            has_loaded.contains(&test.scope).then(|| reason(&reached.facts[&fact]))
        });
        let has_looked_up = |(scope, id): &(&Scope, ScopeId)| {
            self.settled.get(*id as usize) != Some(&true) && reached.names.are_looked_up_by(scope)
        };
        let seeds = graph.scopes.iter().zip(0..).filter(has_looked_up).map(|(_, id)| id);
        let mut trails = Trails::new(graph, graph.spread(seeds, |_, _| true));
        let fact = Fact::new(reached.source, AccessKind::Read, Fingerprint::Unknown);
        self.add(|test| {
            trails.seed(test.scope).filter(|_| has_loaded.contains(&test.scope))?;
            Some(trails.explain(reason(&reached.lookup), test.scope, &fact))
        });
    }
}

fn reason(Difference { path, what, detail, place, link, .. }: &Difference) -> Reason {
    let reason = Reason::new(ReasonCode::Changed, format!("{path} {what}{detail}"));
    let way = link.as_ref().map(|link| format!(" -> {link}")).unwrap_or_default();
    reason.about(path.clone()).at(*place).by(way)
}

/// Those of some looks at data that a module on the floor made. It may keep the size.
fn looks_of_shared_code(graph: &Graph, mut looks: HashSet<FactId>) -> HashSet<FactId> {
    if looks.is_empty() {
        return looks;
    }
    let sources: HashSet<_> =
        graph.facts.iter().filter(|it| it.code.is_some()).map(|it| it.path).collect();
    looks.retain(|fact| !sources.contains(&graph.fact(*fact).path));
    let is_process = |scope: &&Scope| scope.kind == ScopeKind::Process;
    let timelines = graph.scopes.iter().filter(is_process).flat_map(|scope| &scope.contents.uses);
    let shared = timelines.filter(|used| {
        used.relation == Relation::Floor && graph.scope(used.scope).kind == ScopeKind::Module
    });
    shared.flat_map(|used| graph.facts_of(used.scope)).filter(|fact| looks.contains(fact)).collect()
}
