//! What sets one test apart from others: its manifest, less what its process or launchers share.

use rtrace_model::{Fact, Graph, Project, Relation, ScopeId, SetId, is_use};

pub fn is_part(graph: &Graph, fact: &Fact) -> bool {
    is_use(fact.kind) && Project::is_inside(graph.path(fact.path))
}

pub struct Walker<'a> {
    graph: &'a Graph,
    /// The last walk that came to each scope, and to each set.
    scopes: Vec<u32>,
    sets: Vec<u32>,
    walk: u32,
}

impl<'a> Walker<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            scopes: vec![0; graph.scopes.len()],
            sets: vec![0; graph.sets.len()],
            walk: 0,
        }
    }

    /// The distinct sets of the test at this position.
    pub fn sets(&mut self, test: usize) -> Vec<SetId> {
        self.walk += 1;
        let is_new = |last: &mut u32| std::mem::replace(last, self.walk) != self.walk;
        let (mut pending, mut sets): (Vec<(ScopeId, bool)>, _) =
            (vec![(self.graph.tests[test].scope, false)], Vec::new());
        while let Some((scope, is_origin)) = pending.pop() {
            if !is_new(&mut self.scopes[scope as usize]) {
                continue;
            }
            let contents = &self.graph.scope(scope).contents;
            sets.extend(contents.sets.iter().filter(|set| is_new(&mut self.sets[**set as usize])));
            pending.extend(contents.uses.iter().filter_map(|used| match used.relation {
                Relation::Origin(_) => Some((used.scope, true)),
                Relation::Declared | Relation::Cache => Some((used.scope, is_origin)),
                // A compiler's inputs are on its floor.
                _ => is_origin.then_some((used.scope, true)),
            }));
        }
        sets
    }
}
