//! A test cannot run without one that writes what it reads, on disk or in memory, or that it has
//! declared it needs.

use std::collections::BTreeMap;

use bstr::{BStr, BString};
use hashbrown::{HashMap, HashSet};
use rtrace_model::{Graph, Note, PathId, Relation, Scope, ScopeId, ScopeKind, Use};

use super::reason::{Reason, ReasonCode};
use super::selector::Verdicts;

/// For each test, those that must run before it, each with the file that it writes if there is one.
/// All are positions in [`Graph::tests`].
pub struct Writers(HashMap<usize, Vec<(usize, Option<PathId>)>>);

/// The tests by suite and label, since a needed one may have been recorded again since.
fn by_name(graph: &Graph) -> HashMap<(&BStr, BString), usize> {
    let tests = graph.tests.iter().enumerate();
    tests.map(|(at, test)| ((graph.suite(test), test.name.label()), at)).collect()
}

/// Each test with one that it needs, going by the notes with this code.
fn noted(graph: &Graph, code: &str) -> Vec<(usize, usize)> {
    let mut holders: BTreeMap<&BString, Vec<ScopeId>> = BTreeMap::new();
    for (scope, id) in graph.scopes.iter().zip(0..) {
        let notes = scope.contents.notes.iter().filter(|note| note.code == code);
        notes.for_each(|note| holders.entry(&note.subject).or_default().push(id));
    }
    if holders.is_empty() {
        return Vec::new();
    }
    let by_name = by_name(graph);
    let by_scope: HashMap<_, _> =
        graph.tests.iter().enumerate().map(|(at, it)| (it.scope, at)).collect();
    let mut pairs = Vec::new();
    for (label, scopes) in holders {
        let (own, shared): (Vec<_>, Vec<_>) =
            scopes.into_iter().partition(|it| graph.scope(*it).kind == ScopeKind::Test);
        let mut needers =
            Vec::from_iter(own.iter().filter_map(|scope| by_scope.get(scope).copied()));
        if !shared.is_empty() {
            let hops = graph.spread(shared, |_, used| used.relation == Relation::Declared);
            needers.extend(
                (0..graph.tests.len()).filter(|at| hops[graph.tests[*at].scope as usize].is_some()),
            );
        }
        let needed =
            |at: &usize| by_name.get(&(graph.suite(&graph.tests[*at]), label.clone())).copied();
        pairs
            .extend(needers.iter().filter_map(|at| Some((*at, needed(at).filter(|it| it != at)?))));
    }
    pairs
}

/// Each test with one whose state it can reach.
fn in_memory(graph: &Graph) -> Vec<(usize, usize)> {
    let is_test = |scope: ScopeId| graph.scope(scope).kind == ScopeKind::Test;
    let carries = |used: &Use| matches!(used.relation, Relation::Declared | Relation::Cache);
    let keeps_a_test = |(scope, _): &(&Scope, ScopeId)| {
        scope.kind == ScopeKind::Cache && scope.contents.uses.iter().any(|it| is_test(it.scope))
    };
    let holders = Vec::from_iter(graph.scopes.iter().zip(0..).filter(keeps_a_test).map(|it| it.1));
    if holders.is_empty() {
        return Vec::new();
    }
    let leads_there = graph.spread(holders, |user, used| carries(used) && !is_test(user));
    let (by_name, mut pairs) = (by_name(graph), Vec::new());
    for (at, test) in graph.tests.iter().enumerate() {
        let (mut seen, mut pending) = (HashSet::new(), vec![test.scope]);
        while let Some(scope) = pending.pop() {
            let uses = graph.scope(scope).contents.uses.iter().filter(|it| carries(it));
            for used in uses.map(|it| it.scope).filter(|it| seen.insert(*it)) {
                if is_test(used) {
                    let writer = by_name.get(&(graph.suite(test), graph.scope(used).name.clone()));
                    pairs.extend(writer.filter(|it| **it != at).map(|writer| (at, *writer)));
                } else if leads_there[used as usize].is_some() {
                    pending.push(used);
                }
            }
        }
    }
    pairs
}

/// What a needed test does is there for the tests that declare it, so they are affected with it.
pub fn bring_dependents(graph: &Graph, verdicts: &mut Verdicts) {
    let mut dependents: HashMap<usize, Vec<usize>> = HashMap::new();
    noted(graph, Note::NEEDS)
        .into_iter()
        .for_each(|(test, needed)| dependents.entry(needed).or_default().push(test));
    let mut queue = Vec::from_iter((0..verdicts.len()).filter(|test| !verdicts[*test].is_empty()));
    while let Some(needed) = queue.pop() {
        for test in dependents.remove(&needed).unwrap_or_default() {
            if verdicts[test].is_empty() {
                let way = format!(" -> that is {}", graph.tests[needed].name.label());
                verdicts[test]
                    .push(Reason::new(ReasonCode::Needed, "it needs a selected test").by(way));
                queue.push(test);
            }
        }
    }
}

pub fn writers(graph: &Graph) -> Writers {
    let is_test = |scope: ScopeId| graph.scope(scope).kind == ScopeKind::Test;
    let mut readers: HashMap<(ScopeId, PathId), Vec<ScopeId>> = HashMap::new();
    for (scope, reader) in graph.scopes.iter().zip(0..) {
        for used in &scope.contents.uses {
            if let (Relation::Origin(path), true) = (used.relation, is_test(used.scope)) {
                readers.entry((used.scope, path)).or_default().push(reader);
            }
        }
    }
    let mut writers: HashMap<usize, Vec<_>> = HashMap::new();
    let declared = [Note::NEEDS, Note::AFTER].into_iter().flat_map(|code| noted(graph, code));
    for (test, needed) in declared.chain(in_memory(graph)) {
        writers.entry(test).or_default().push((needed, None));
    }
    if readers.is_empty() {
        return Writers(writers);
    }
    let (tests, by_name) = (|| graph.tests.iter().enumerate(), by_name(graph));
    let mut readers = Vec::from_iter(readers);
    readers.sort_unstable();
    for same in readers.chunk_by(|one, other| one.0.0 == other.0.0) {
        let ((scope, path), writer) = (same[0].0, graph.scope(same[0].0.0));
        let suite = graph.recordings[writer.recording as usize].suite.as_ref();
        let Some(&writer) = by_name.get(&(suite, writer.name.clone())) else { continue };
        let seeds = same.iter().flat_map(|(_, readers)| readers).copied();
        let hops = graph.spread(seeds, |_, used: &Use| !is_test(used.scope));
        for (reader, _) in
            tests().filter(|(_, it)| it.scope != scope && hops[it.scope as usize].is_some())
        {
            writers.entry(reader).or_default().push((writer, Some(path)));
        }
    }
    Writers(writers)
}

impl Writers {
    pub fn of(&self, test: usize) -> impl Iterator<Item = usize> {
        self.0.get(&test).into_iter().flatten().map(|(writer, _)| *writer)
    }

    /// A test, after all that it needs.
    pub fn with_writers(&self, test: usize) -> Vec<usize> {
        let (mut done, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![(test, false)]);
        while let Some((test, is_ready)) = pending.pop() {
            if is_ready {
                done.push(test);
            } else if seen.insert(test) {
                pending.push((test, true));
                pending.extend(self.of(test).map(|writer| (writer, false)));
            }
        }
        done
    }

    /// The tests that write for another, or read from one.
    pub fn involved(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().flat_map(|(reader, writers)| writers.iter().map(|it| it.0).chain([*reader]))
    }
}

/// It will most likely skip itself again. Should it fail, the watch brings what it may need.
fn is_only_tried(graph: &Graph, test: usize, reasons: &[Reason]) -> bool {
    let mut notes = graph.scope(graph.tests[test].scope).contents.notes.iter();
    reasons.iter().all(|it| it.code == ReasonCode::Skipped)
        && notes.any(|it| it.code == Note::IN_MEMORY)
}

pub fn bring_writers(graph: &Graph, verdicts: &mut Verdicts) {
    let brings =
        |at: &usize| !verdicts[*at].is_empty() && !is_only_tried(graph, *at, &verdicts[*at]);
    let mut queue = Vec::from_iter((0..verdicts.len()).filter(brings));
    if queue.is_empty() || queue.len() == verdicts.len() {
        return;
    }
    let writers = writers(graph);
    while let Some(reader) = queue.pop() {
        for &(writer, path) in writers.0.get(&reader).into_iter().flatten() {
            if verdicts[writer].is_empty() {
                verdicts[writer].push(match path.map(|path| graph.path(path)) {
                    Some(path) => {
                        let cause = format!("it writes {path}, which a selected test uses");
                        Reason::new(ReasonCode::Needed, cause).about(path.into())
                    }
                    None => {
                        let label = graph.tests[reader].name.label();
                        Reason::new(ReasonCode::Needed, "a selected test needs it")
                            .by(format!(" -> that is {label}"))
                    }
                });
                queue.push(writer);
            }
        }
    }
}
