//! A test that reads what another test writes cannot run without it.

use hashbrown::HashMap;
use rtrace_index::internal::{Graph, Relation, ScopeKind};

use super::{Code, Reason, Verdicts};

pub fn bring_writers(graph: &Graph, verdicts: &mut Verdicts) {
    let selected =
        graph.tests.iter().zip(verdicts.iter()).filter(|(_, reasons)| !reasons.is_empty());
    let mut queue: Vec<_> = selected.map(|(test, _)| test.scope).collect();
    // By name, since the writer may have been recorded again since.
    let mut by_name = None;
    let mut visited = vec![false; graph.scopes.len()];
    while let Some(scope) = queue.pop() {
        if std::mem::replace(&mut visited[scope as usize], true) {
            continue;
        }
        for used in &graph.scope(scope).contents.uses {
            let target = graph.scope(used.scope);
            match (target.kind, used.relation) {
                (ScopeKind::Test, Relation::Origin(path)) => {
                    let by_name: &HashMap<_, _> = by_name.get_or_insert_with(|| {
                        let tests = graph.tests.iter().enumerate();
                        tests
                            .map(|(index, test)| ((graph.suite(test), test.name.label()), index))
                            .collect()
                    });
                    let suite = graph.recordings[target.recording as usize].suite.as_ref();
                    let Some(&writer) = by_name.get(&(suite, target.name.clone())) else {
                        continue;
                    };
                    if verdicts[writer].is_empty() {
                        let path = graph.path(path);
                        let cause = format!("it writes {path}, which a selected test uses");
                        verdicts[writer].push(Reason::new(Code::Needed, cause).about(path.into()));
                    }
                    queue.push(graph.tests[writer].scope);
                }
                (ScopeKind::Test, _) => {}
                _ => queue.push(used.scope),
            }
        }
    }
}
