//! An index in memory, and the two walks that all questions come down to.
use std::collections::VecDeque;
use std::sync::OnceLock;

use bstr::{BStr, BString};
use hashbrown::HashSet;

use crate::history::History;
use crate::parallel::in_parallel;
use crate::paths::Paths;
use crate::records::*;
use crate::set::FactSet;

/// Every ID in a graph is valid: loading checks them.
#[derive(Debug, Default)]
pub struct Graph {
    /// Distinct.
    pub paths: Paths,
    pub facts: Vec<Fact>,
    pub sets: Vec<FactSet>,
    pub scopes: Vec<Scope>,
    /// Some may no longer be [live](Graph::live_recordings).
    pub recordings: Vec<Recording>,
    /// The newest entry of each test, sorted by suite and name.
    pub tests: Vec<TestEntry>,
    /// The newest output for each path, sorted by path.
    pub outputs: Vec<Output>,
    pub(crate) histories: Vec<BString>,
    pub(crate) users: OnceLock<Users>,
}

/// The uses of each scope, with the scopes that make them.
#[derive(Debug)]
pub(crate) struct Users {
    /// Where each scope's users end.
    ends: Vec<usize>,
    all: Vec<(ScopeId, Relation)>,
}

impl Users {
    fn of(scopes: &[Scope]) -> Self {
        let uses = || {
            scopes
                .iter()
                .zip(0..)
                .flat_map(|(it, id)| it.contents.uses.iter().map(move |used| (id, used)))
        };
        let mut ends = vec![0; scopes.len() + 1];
        uses().for_each(|(_, used)| ends[used.scope as usize + 1] += 1);
        (1..ends.len()).for_each(|at| ends[at] += ends[at - 1]);
        let mut all = vec![(0, Relation::Declared); ends[scopes.len()]];
        for (user, used) in uses() {
            all[ends[used.scope as usize]] = (user, used.relation);
            ends[used.scope as usize] += 1;
        }
        Self { ends, all }
    }

    fn get(&self, scope: ScopeId) -> &[(ScopeId, Relation)] {
        let start = scope.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.all[start..self.ends[scope as usize]]
    }
}

/// How a test reaches a scope.
#[derive(Debug, Clone, Copy)]
pub struct Route {
    pub scope: ScopeId,
    /// The least direct relation on the way, or `None` for the test's own scope.
    pub relation: Option<Relation>,
    /// The first generated file on the way.
    pub via: Option<PathId>,
}

/// A scope's first step towards a seed of [`Graph::spread`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hop {
    Seed,
    Through(Use),
}

impl Graph {
    pub fn path(&self, path: PathId) -> &BStr {
        self.paths.get(path)
    }

    pub fn fact(&self, fact: FactId) -> &Fact {
        &self.facts[fact as usize]
    }

    pub fn scope(&self, scope: ScopeId) -> &Scope {
        &self.scopes[scope as usize]
    }

    pub fn recording(&self, test: &TestEntry) -> &Recording {
        &self.recordings[test.recording as usize]
    }

    pub fn suite(&self, test: &TestEntry) -> &BStr {
        self.recording(test).suite.as_ref()
    }

    pub fn history(&self) -> History {
        History::join(&self.histories)
    }

    /// The recordings that a test or an output points at, oldest first.
    pub fn live_recordings(&self) -> Vec<RecordingId> {
        let tests = self.tests.iter().map(|test| test.recording);
        let live: HashSet<_> = tests.chain(self.outputs.iter().map(|o| o.recording)).collect();
        let mut live: Vec<_> = live.into_iter().collect();
        live.sort_by_key(|id| self.age(*id));
        live
    }

    /// Orders recordings the same way in every index.
    pub(crate) fn age(&self, recording: RecordingId) -> (u64, u64) {
        let recording = &self.recordings[recording as usize];
        (recording.started, recording.id)
    }

    /// Takes all that was recorded in one folder to lie in another. Both are stored paths.
    pub fn move_folder(&mut self, from: &[u8], to: &[u8]) {
        let moved = |path: &[u8]| match path.strip_prefix(from) {
            Some(rest @ ([] | [b'/', ..])) => [to, rest].concat(),
            _ => path.to_vec(),
        };
        for path in std::mem::take(&mut self.paths).iter() {
            self.paths.push(&moved(path));
        }
        let context = self.recordings.iter_mut().flat_map(|it| &mut it.context);
        context.for_each(|(_, value)| *value = moved(value).into());
        self.outputs.sort_by_key(|output| self.paths.get(output.path));
    }

    /// Gives every scope its whole floor, as if no plugin had given evidence.
    pub fn distrust_evidence(&mut self) {
        self.users.take();
        for Scope { contents, .. } in &mut self.scopes {
            let floor =
                contents.spared.drain(..).map(|scope| Use { scope, relation: Relation::Floor });
            contents.uses.extend(floor);
        }
    }

    /// The facts that a scope holds itself. One may come twice.
    pub fn facts_of(&self, scope: ScopeId) -> impl Iterator<Item = FactId> + '_ {
        self.scope(scope).contents.sets.iter().flat_map(|set| self.sets[*set as usize].iter())
    }

    /// Every scope that `starts` reach, each by its most direct route, and those routes first.
    pub fn reach(&self, starts: impl IntoIterator<Item = ScopeId>) -> Vec<Route> {
        let rank = |relation| match relation {
            None | Some(Relation::Declared) => 0,
            Some(Relation::Cache) => 1,
            Some(Relation::Floor) => 2,
            Some(Relation::Launcher) => 3,
            Some(Relation::Service) => 4,
            Some(Relation::Origin(_)) => 5,
        };
        let mut queues: [VecDeque<Route>; 6] = Default::default();
        queues[0].extend(starts.into_iter().map(|scope| Route {
            scope,
            relation: None,
            via: None,
        }));
        let (mut seen, mut routes) = (HashSet::new(), Vec::new());
        while let Some(route) = queues.iter_mut().find_map(VecDeque::pop_front) {
            if !seen.insert(route.scope) {
                continue;
            }
            routes.push(route);
            for used in &self.scope(route.scope).contents.uses {
                let via = match used.relation {
                    Relation::Origin(path) => route.via.or(Some(path)),
                    _ => route.via,
                };
                let relation = route.relation.max(Some(used.relation));
                queues[rank(relation)].push_back(Route { scope: used.scope, relation, via });
            }
        }
        routes
    }

    /// For each scope, the first of its own facts that is marked. `marked` has one entry a fact.
    pub fn holders(&self, marked: &[bool]) -> Vec<Option<FactId>> {
        let Some(last) = marked.iter().rposition(|mark| *mark) else {
            return vec![None; self.scopes.len()];
        };
        let in_set = in_parallel(&self.sets, |sets| {
            Vec::from_iter(sets.iter().map(|set| set.first_marked(&marked[..=last])))
        });
        let in_set = in_set.concat();
        let first =
            |scope: &Scope| scope.contents.sets.iter().find_map(|set| in_set[*set as usize]);
        self.scopes.iter().map(first).collect()
    }

    /// For each scope, how it depends on a seed, if it does through uses that `follow` accepts.
    /// That gets the user, and the use.
    pub fn spread(
        &self,
        seeds: impl IntoIterator<Item = ScopeId>,
        follow: impl Fn(ScopeId, &Use) -> bool,
    ) -> Vec<Option<Hop>> {
        let mut hops = vec![None; self.scopes.len()];
        let mut queue: VecDeque<ScopeId> = seeds.into_iter().collect();
        if queue.is_empty() {
            return hops;
        }
        queue.iter().for_each(|seed| hops[*seed as usize] = Some(Hop::Seed));
        let users = self.users.get_or_init(|| Users::of(&self.scopes));
        while let Some(scope) = queue.pop_front() {
            for &(user, relation) in users.get(scope) {
                let used = Use { scope, relation };
                if hops[user as usize].is_none() && follow(user, &used) {
                    hops[user as usize] = Some(Hop::Through(used));
                    queue.push_back(user);
                }
            }
        }
        hops
    }

    /// The tests that reach a wanted fact.
    pub fn tests_with(&self, wanted: impl Fn(&Fact) -> bool) -> Vec<&TestEntry> {
        let holders = self.holders(&self.facts.iter().map(wanted).collect::<Vec<_>>());
        let seeds = (holders.iter().zip(0..)).filter_map(|(fact, scope)| fact.and(Some(scope)));
        let hops = self.spread(seeds, |_, _| true);
        self.tests.iter().filter(|test| hops[test.scope as usize].is_some()).collect()
    }

    /// For each scope, how it reaches a scope with a gap, if it does.
    pub fn spread_gaps(&self) -> Vec<Option<Hop>> {
        let scopes = self.scopes.iter().zip(0..);
        self.spread(
            scopes.filter(|(s, _)| !s.contents.gaps.is_empty()).map(|(_, id)| id),
            |_, _| true,
        )
    }

    /// The distinct gaps of some scopes.
    pub fn gaps(&self, routes: &[Route]) -> Vec<&Gap> {
        let scopes = routes.iter().map(|route| self.scope(route.scope));
        let mut gaps: Vec<&Gap> = scopes.flat_map(|scope| &scope.contents.gaps).collect();
        gaps.sort_unstable();
        gaps.dedup();
        gaps
    }

    /// The distinct facts of some scopes, each with the first route to it, sorted by path and kind.
    pub fn manifest(&self, routes: &[Route]) -> Vec<(&Fact, Route)> {
        let (mut sets, mut seen) = (HashSet::new(), HashSet::new());
        let mut manifest = Vec::new();
        for route in routes {
            let own = self.scope(route.scope).contents.sets.iter().filter(|set| sets.insert(**set));
            let facts = own.flat_map(|set| self.sets[*set as usize].iter());
            let new = facts.filter(|fact| seen.insert(*fact));
            manifest.extend(new.map(|fact| (self.fact(fact), *route)));
        }
        manifest.sort_by_key(|(fact, _)| (self.path(fact.path), fact.kind));
        manifest
    }
}
