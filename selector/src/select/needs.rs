//! A test that reads what another test writes cannot run without it.

use hashbrown::HashMap;
use rtrace_index::internal::{Graph, PathId, Relation, ScopeId, ScopeKind, Use};

use super::{Code, Reason, Verdicts};

/// For each reader, the tests that write for it, each with a file. All are positions in [`Graph::tests`].
pub struct Writers(HashMap<usize, Vec<(usize, PathId)>>);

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
    if readers.is_empty() {
        return Writers(writers);
    }
    // By name, since the writer may have been recorded again since.
    let tests = || graph.tests.iter().enumerate();
    let by_name: HashMap<_, _> =
        tests().map(|(at, test)| ((graph.suite(test), test.name.label()), at)).collect();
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
            writers.entry(reader).or_default().push((writer, path));
        }
    }
    Writers(writers)
}

impl Writers {
    /// A test, after all that it needs.
    pub fn with_writers(&self, test: usize) -> Vec<usize> {
        let (mut done, mut seen, mut pending) = (Vec::new(), Vec::new(), vec![(test, false)]);
        while let Some((test, is_ready)) = pending.pop() {
            if is_ready {
                done.push(test);
            } else if !seen.contains(&test) {
                seen.push(test);
                pending.push((test, true));
                pending.extend(
                    self.0.get(&test).into_iter().flatten().map(|(writer, _)| (*writer, false)),
                );
            }
        }
        done
    }

    /// The tests that write for another, or read from one.
    pub fn involved(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().flat_map(|(reader, writers)| writers.iter().map(|it| it.0).chain([*reader]))
    }
}

pub fn bring_writers(graph: &Graph, verdicts: &mut Verdicts) {
    let mut queue = Vec::from_iter((0..verdicts.len()).filter(|test| !verdicts[*test].is_empty()));
    if queue.is_empty() || queue.len() == verdicts.len() {
        return;
    }
    let writers = writers(graph);
    while let Some(reader) = queue.pop() {
        for &(writer, path) in writers.0.get(&reader).into_iter().flatten() {
            if verdicts[writer].is_empty() {
                let path = graph.path(path);
                let cause = format!("it writes {path}, which a selected test uses");
                verdicts[writer].push(Reason::new(Code::Needed, cause).about(path.into()));
                queue.push(writer);
            }
        }
    }
}
