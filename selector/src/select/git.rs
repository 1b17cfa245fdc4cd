//! Whether git would give a test the answer that it gave then.

use hashbrown::HashMap;
use rtrace_model::{Fact, FactId, GitAnswer, Graph};

use super::changes::Edit;
use super::difference::{CHANGED, Difference};
use super::question::Question;
use super::status::PathStatus;

pub fn answer_of(graph: &Graph, fact: &Fact) -> Option<GitAnswer> {
    GitAnswer::named(fact.part.as_deref().filter(|_| graph.path(fact.path) == GitAnswer::PATH)?)
}

pub fn compare(
    graph: &Graph,
    question: Question,
    status: &PathStatus,
    facts: &[FactId],
) -> Vec<(FactId, Difference)> {
    let (changes, mut now) = (question.changes, HashMap::new());
    let is_named = |answer| match answer {
        GitAnswer::Names => changes
            .named
            .iter()
            .any(|(path, edit)| *edit == Edit::Removed || !status.is_tracked(path)),
        GitAnswer::Files => !changes.named.is_empty(),
        _ => false,
    };
    let differing = facts.iter().filter_map(|id| {
        let fact = graph.fact(*id);
        let answer = answer_of(graph, fact)?;
        let digest = now.entry(answer).or_insert_with(|| answer.digest(question.project));
        let differs =
            digest.is_none() || digest.as_ref() != fact.fingerprint.hash() || is_named(answer);
        let detail = format!(" in its {}", answer.name());
        differs.then(|| (*id, Difference { detail, ..Difference::new(GitAnswer::PATH, CHANGED) }))
    });
    differing.collect()
}
