//! Tests that leave a mark on the tree, or depend on another's.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BStr, BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_model::{
    AccessKind, AllConventions, Graph, PathId, Project, Relation, ScopeId, ScopeKind, is_use,
};

use crate::walks::{Filtered, declared};

/// Tests are positions in [`Graph::tests`].
#[derive(Default)]
pub struct Writes<'a> {
    /// Each tracked file that tests wrote, renamed or removed, with those tests.
    pub tracked: BTreeMap<&'a BStr, BTreeSet<usize>>,
    /// Each file that one test wrote and another read.
    pub shared: BTreeMap<&'a BStr, Shared<'a>>,
}

#[derive(Default)]
pub struct Shared<'a> {
    /// By label, since a writer may have been recorded again since.
    pub writers: BTreeSet<&'a BStr>,
    pub readers: BTreeSet<usize>,
}

impl<'a> Writes<'a> {
    /// Whether it takes the tracked files to know them, which are slow to list.
    pub fn needs_tracked(graph: &Graph) -> bool {
        graph
            .facts
            .iter()
            .any(|it| it.kind == AccessKind::Write && Project::is_inside(graph.path(it.path)))
    }

    /// What a test's fixtures and collectors do counts as its own.
    pub fn of(graph: &'a Graph, tracked: &[BString], conventions: AllConventions) -> Self {
        let tracked: HashSet<&BStr> = tracked.iter().map(|path| path.as_bstr()).collect();
        let written = Filtered::new(graph, |fact| {
            fact.kind == AccessKind::Write && tracked.contains(graph.path(fact.path))
        });
        let mut reads_by_scope = HashMap::new();
        let mut writes = Self::default();
        for (position, test) in graph.tests.iter().enumerate() {
            for scope in declared(graph, test.scope) {
                for fact in written.facts_of(scope) {
                    writes.tracked.entry(graph.path(fact.path)).or_default().insert(position);
                }
                let reads =
                    reads_by_scope.entry(scope).or_insert_with(|| reads(graph, scope, conventions));
                for (path, writer) in reads.iter().filter(|(_, writer)| *writer != test.scope) {
                    let shared = writes.shared.entry(graph.path(*path)).or_default();
                    shared.writers.insert(graph.scope(*writer).name.as_bstr());
                    shared.readers.insert(position);
                }
            }
        }
        writes
    }
}

/// The files that a scope read and a test had written, each with that test's scope.
fn reads(graph: &Graph, scope: ScopeId, conventions: AllConventions) -> Vec<(PathId, ScopeId)> {
    let origins = graph.scope(scope).contents.uses.iter().filter_map(|used| match used.relation {
        Relation::Origin(path) if !conventions.names(|it| it.shared_files, graph.path(path)) => {
            Some((path, used.scope))
        }
        _ => None,
    });
    let mut reads: Vec<_> =
        origins.filter(|(_, maker)| graph.scope(*maker).kind == ScopeKind::Test).collect();
    if !reads.is_empty() {
        let mut was_read: HashMap<PathId, bool> = HashMap::new();
        for fact in graph.facts_of(scope).map(|fact| graph.fact(fact)) {
            *was_read.entry(fact.path).or_default() |= is_use(fact.kind);
        }
        // Appending to a log is not reading it. A temporary file has no facts to tell by.
        reads.retain(|(path, _)| was_read.get(path) != Some(&false));
    }
    reads
}
