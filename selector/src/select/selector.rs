//! The verdicts as they grow, and the way from a fact to the tests that reach it.

use hashbrown::HashSet;
use rtrace_model::*;

use super::launches::Cut;
use super::loaded::is_seen_in_values;
use super::programs;
use super::question::Question;
use super::reason::{Reason, Trails};

/// The reasons to run each test of the graph. A test with none can be skipped.
pub type Verdicts = Vec<Vec<Reason>>;

/// Which of the tests that reach a difference it selects.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    All,
    /// Those that did not only inherit a look at the file.
    Lookers,
    /// Those that reach this source by another way than a program whose functions were watched.
    UnwatchedUsers(PathId),
    /// Those that reach this source by another way than a compiler.
    Readers(PathId),
}

pub struct Selector<'a> {
    pub graph: &'a Graph,
    pub question: Question<'a>,
    pub verdicts: Verdicts,
    /// While a snapshot speaks for them, the scopes that are settled. Else empty.
    pub settled: Vec<bool>,
    pub cut: Cut,
}

impl<'a> Selector<'a> {
    pub fn new(graph: &'a Graph, question: Question<'a>) -> Self {
        let verdicts = vec![Vec::new(); graph.tests.len()];
        Self { graph, question, verdicts, settled: Vec::new(), cut: Cut::default() }
    }

    pub(super) fn add(&mut self, mut reason: impl FnMut(&TestEntry) -> Option<Reason>) {
        for (test, reasons) in self.graph.tests.iter().zip(&mut self.verdicts) {
            let is_new = |new: &Reason| {
                !reasons.iter().any(|old| old.path.is_some() && old.path == new.path)
            };
            let new = reason(test).filter(is_new);
            reasons.extend(new);
        }
    }

    /// Gives each test that reaches one of `facts` a reason, with the way to it.
    pub(super) fn by_facts(
        &mut self,
        facts: &[FactId],
        reach: Reach,
        mut reason: impl FnMut(FactId, &TestEntry) -> Option<Reason>,
    ) {
        let graph = self.graph;
        let only_a_look = reach == Reach::Lookers;
        let mut marked = vec![false; graph.facts.len()];
        facts.iter().for_each(|fact| marked[*fact as usize] = true);
        let mut holders = graph.holders(&marked);
        if !self.settled.is_empty() {
            let is_unseen = |fact: FactId| !is_seen_in_values(graph, graph.fact(fact));
            facts.iter().for_each(|fact| marked[*fact as usize] = is_unseen(*fact));
            let scopes = holders.iter_mut().zip(graph.holders(&marked)).zip(&self.settled);
            scopes.filter(|it| *it.1).for_each(|((held, unseen), _)| *held = unseen);
        }
        // A file's size or mode matters to the test that looked, not to all that came after it.
        let holds = |scope: &ScopeId| {
            holders[*scope as usize].is_some()
                && !self.cut.is_answered(*scope)
                && !(only_a_look && graph.scope(*scope).kind == ScopeKind::Process)
        };
        let seeds = Vec::from_iter((0..graph.scopes.len() as ScopeId).filter(holds));
        let unaffected_programs = match reach {
            Reach::UnwatchedUsers(source) | Reach::Readers(source) => {
                let source = (reach != Reach::Readers(source)).then_some(source);
                programs::unaffected_programs(graph, self.question.conventions, source, &seeds)
            }
            _ => HashSet::new(),
        };
        let follow = |user, used: &Use| match used.relation {
            _ if self.cut.stops(user, used) => false,
            Relation::Floor | Relation::Launcher => !only_a_look,
            Relation::Origin(_) => !unaffected_programs.contains(&user),
            _ => true,
        };
        let mut trails = Trails::new(graph, graph.spread(seeds, follow));
        self.add(|test| {
            let fact = holders[trails.seed(test.scope)? as usize]?;
            Some(trails.explain(reason(fact, test)?, test.scope, graph.fact(fact)))
        });
    }
}
