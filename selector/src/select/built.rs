//! Compiled code whose origin is unknown, or only inferred. `docs/origins.md` states the rules.

use rtrace_index::internal::{FactId, Note, Source};

use super::compare::Comparison;
use super::{Code, Reach, Reason, Selection};

impl Selection<'_> {
    /// Nothing says which sources went into such a file, so any of them may have.
    pub(super) fn by_built_code(&mut self, comparison: &Comparison) {
        let (graph, question) = (self.graph, self.question);
        let is_code = |id: &FactId| {
            let fact = graph.fact(*id);
            fact.source == Source::UntrackedCode && !question.ignores(graph.path(fact.path))
        };
        let facts: Vec<FactId> = (0..graph.facts.len() as FactId).filter(is_code).collect();
        if question.built || facts.is_empty() {
            return;
        }
        let named = comparison.names_a_source();
        let digest = question.changes.compares_tree().then(|| question.project.tracked_digest());
        self.by_facts(&facts, Reach::All, |fact, test| {
            let then = graph.recording(test).note(Note::TRACKED_FILES);
            let drifted = digest.as_ref().is_some_and(|now| now.is_none() || then != now.as_ref());
            let path = graph.path(graph.fact(fact).path);
            let message = format!(
                "{path} is compiled code with no known origin, and a source may have changed"
            );
            (named || drifted).then(|| Reason::new(Code::NoOrigin, message).about(path.into()))
        });
    }
}
