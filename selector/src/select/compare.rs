//! Which facts no longer hold.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use hashbrown::HashSet;
use rtrace_model::*;

use super::declarations::Reached;
use super::difference::{ADDED, Difference};
use super::git;
use super::harmless::HarmlessDifferences;
use super::question::Question;
use super::state::compare_in_parallel;
use super::status::PathStatus;
use super::suppose::suppose;

pub struct Comparison<'a> {
    pub differences: BTreeMap<FactId, Difference>,
    pub declarations: Vec<Reached>,
    question: Question<'a>,
    pub status: PathStatus<'a>,
}

impl<'a> Comparison<'a> {
    pub fn of(graph: &'a Graph, question: Question<'a>) -> Self {
        let status = PathStatus::new(graph, question.project, question.conventions);
        let counts = |id: &FactId| {
            let fact = graph.fact(*id);
            (fact.kind != AccessKind::Write || fact.need.is_some())
                && !fact.is_compiled_part()
                && !question.ignores(graph.path(fact.path))
        };
        let (of_git, facts): (Vec<FactId>, Vec<FactId>) = (0..graph.facts.len() as FactId)
            .filter(counts)
            .partition(|id| git::answer_of(graph, graph.fact(*id)).is_some());
        // A test that reads a file, rewrites it and reads it back depends on the first state alone.
        let is_given = |fact: &&Fact| {
            fact.kind == AccessKind::Read && fact.provenance != Provenance::Generated
        };
        let mut given = vec![false; graph.paths.count()];
        graph.facts.iter().filter(is_given).for_each(|fact| given[fact.path as usize] = true);
        let by_state = |id: &FactId| {
            let fact = graph.fact(*id);
            fact.provenance != Provenance::Generated
                || is_use(fact.kind)
                    && !given[fact.path as usize]
                    && status.is_tracked(graph.path(fact.path))
        };
        let compared: Vec<FactId> = facts.iter().copied().filter(by_state).collect();
        let mut found = compare_in_parallel(graph, question, &compared);
        found.extend(suppose(graph, question, &facts));
        found.extend(git::compare(graph, question, &status, &of_git));

        // Only a look is ever excused, and git takes long to answer in a large tree.
        let looks = found.iter().filter(|(id, _)| !is_use(graph.fact(*id).kind));
        let mentioned = looks.flat_map(|(id, difference)| {
            [difference.path.as_slice(), graph.path(graph.fact(*id).path)]
        });
        let ignored = status.ignored(mentioned.collect::<HashSet<_>>().into_iter());
        let harmless = HarmlessDifferences { question, status: &status, ignored };
        let mut differences: BTreeMap<FactId, Difference> = BTreeMap::new();
        for (id, mut difference) in found {
            let fact = graph.fact(id);
            if question.ignores(&difference.path) {
                continue;
            }
            if harmless.cover(fact, graph.path(fact.path), &difference) {
                // A new output matters to a test that looked for it, but not to make, which did too.
                if difference.what != ADDED
                    || fact.need.is_some()
                    || !status.was_built_since(&difference.path)
                {
                    continue;
                }
                difference.only_for_a_look = true;
            }
            let known = differences.entry(id).or_insert_with(|| difference.clone());
            if known.only_for_a_look {
                *known = difference;
            }
        }
        let declarations = super::pieces::narrow(graph, question, &mut differences);
        super::comments::mark(graph, question, &mut differences);
        super::edits::name_them(graph, question, &mut differences);
        Self { differences, declarations, question, status }
    }

    /// Whether the user names a path that could be some build's source.
    pub fn names_a_source(&self) -> bool {
        let changes = self.question.changes;
        let paths =
            || changes.named.keys().chain(changes.drifted.keys()).map(|path| path.as_slice());
        let ignored = self.status.ignored(paths());
        paths().any(|path| {
            Project::is_inside(path)
                && !ignored.contains(path.as_bstr())
                && !self.question.ignores(path)
        })
    }
}
