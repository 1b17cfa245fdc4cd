//! Compiled code whose origin is unknown, or only inferred. `docs/origins.md` states the rules.

use bstr::BString;
use hashbrown::HashMap;
use rtrace_model::*;

use super::compare::Comparison;
use super::reason::{Reason, ReasonCode};
use super::rebuilt::Rebuilt;
use super::selector::{Reach, Selector};

impl<'a> Selector<'a> {
    pub(super) fn by_built_code(&mut self, comparison: &Comparison<'a>) {
        match self.question.built {
            true => self.by_new_bytes(comparison),
            false => self.by_unknown_origins(comparison),
        }
    }

    fn by_new_bytes(&mut self, comparison: &Comparison<'a>) {
        let (graph, question) = (self.graph, self.question);
        if !question.changes.compares_tree() {
            return;
        }
        let facts = Rebuilt::new(graph, question, comparison).unexplained();
        let selected = Vec::from_iter(self.verdicts.iter().map(Vec::len));
        self.by_facts(&facts, Reach::All, |fact, _| {
            let path = graph.path(graph.fact(fact).path);
            let message = format!("{path} changed, and its known inputs may not account for that");
            Some(Reason::new(ReasonCode::Changed, message).about(path.into()))
        });
        // A test that has a reason already needs no vaguer one.
        let verdicts = self.verdicts.iter_mut().zip(selected);
        verdicts.for_each(|(reasons, known)| reasons.truncate(known.max(1)));
    }

    /// Nothing says which sources went into such a file, so any of them may have.
    fn by_unknown_origins(&mut self, comparison: &Comparison<'a>) {
        let (graph, question) = (self.graph, self.question);
        let is_code = |id: &FactId| {
            let fact = graph.fact(*id);
            fact.provenance == Provenance::UntrackedCode && !question.ignores(graph.path(fact.path))
        };
        let facts: Vec<FactId> = (0..graph.facts.len() as FactId).filter(is_code).collect();
        if facts.is_empty() {
            return;
        }
        let named = comparison.names_a_source();
        let digest = question
            .changes
            .compares_tree()
            .then(|| comparison.status.snapshot().map(Snapshot::digest));
        let mut has_new_source = HashMap::new();
        self.by_facts(&facts, Reach::All, |fact, test| {
            let is_source = |path: &BString| {
                (question.conventions.is_compiled_source(path)
                    || question.conventions.names(|it| it.other_sources, path))
                    && !question.ignores(path)
            };
            let find = || comparison.status.new_files(graph.recording(test)).iter().any(is_source);
            let then = graph.recording(test).note(Note::TRACKED_FILES);
            let drifted = digest.as_ref().is_some_and(|now| {
                now.is_none()
                    || then != now.as_ref()
                    || *has_new_source.entry(test.recording).or_insert_with(find)
            });
            let path = graph.path(graph.fact(fact).path);
            let message = format!(
                "{path} is compiled code with no known origin, and a source may have changed"
            );
            (named || drifted)
                .then(|| Reason::new(ReasonCode::NoOrigin, message).about(path.into()))
        });
    }
}
