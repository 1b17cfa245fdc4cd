//! Compiled code whose origin is unknown, or only inferred. `docs/origins.md` states the rules.

use std::os::unix::fs::MetadataExt;

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_model::*;

use super::compare::Comparison;
use super::rebuilt::Rebuilt;
use super::{Code, Reach, Reason, Selection};

/// What a glob may hand to a compiler, beside C, C++ and Rust.
const SOURCES: &[u8] = b"*.java|*.kt|*.scala|*.groovy|*.go|*.s|*.S|*.m|*.f90|*.cu|*.a";

/// The files that git neither tracks nor ignores, that no run wrote, and that are younger than a
/// recording.
pub(super) fn new_files(graph: &Graph, project: &Project, recording: &Recording) -> Vec<BString> {
    let question = ["ls-files", "-z", "--others", "--exclude-standard"];
    let mut files = project.git_paths(&question, b"").unwrap_or_default();
    let is_made = |it: &&Fact| it.kind == AccessKind::Write || it.source != Provenance::Given;
    let made = graph.facts.iter().filter(is_made).map(|fact| graph.path(fact.path));
    let made = HashSet::<_>::from_iter(made);
    files.retain(|file| {
        let changed = project
            .locate(file)
            .symlink_metadata()
            .map(|it| it.ctime() * 1_000_000_000 + it.ctime_nsec());
        !made.contains(file.as_bstr()) && changed.is_ok_and(|time| time > recording.started as i64)
    });
    files
}

impl Selection<'_> {
    pub(super) fn by_built_code(&mut self, comparison: &Comparison) {
        match self.question.built {
            true => self.by_new_bytes(comparison),
            false => self.by_unknown_origins(comparison),
        }
    }

    fn by_new_bytes(&mut self, comparison: &Comparison) {
        let (graph, question) = (self.graph, self.question);
        if !question.changes.compares_tree() {
            return;
        }
        let facts = Rebuilt::new(graph, question, &comparison.differences).unexplained();
        let selected = Vec::from_iter(self.verdicts.iter().map(Vec::len));
        self.by_facts(&facts, Reach::All, |fact, _| {
            let path = graph.path(graph.fact(fact).path);
            let message = format!("{path} changed, and its known inputs may not account for that");
            Some(Reason::new(Code::Changed, message).about(path.into()))
        });
        // A test that has a reason already needs no vaguer one.
        let verdicts = self.verdicts.iter_mut().zip(selected);
        verdicts.for_each(|(reasons, known)| reasons.truncate(known.max(1)));
    }

    /// Nothing says which sources went into such a file, so any of them may have.
    fn by_unknown_origins(&mut self, comparison: &Comparison) {
        let (graph, question) = (self.graph, self.question);
        let is_code = |id: &FactId| {
            let fact = graph.fact(*id);
            fact.source == Provenance::UntrackedCode && !question.ignores(graph.path(fact.path))
        };
        let facts: Vec<FactId> = (0..graph.facts.len() as FactId).filter(is_code).collect();
        if facts.is_empty() {
            return;
        }
        let named = comparison.names_a_source();
        let digest = question.changes.compares_tree().then(|| question.project.tracked_digest());
        let mut has_new_source = HashMap::new();
        self.by_facts(&facts, Reach::All, |fact, test| {
            let is_source = |path: &BString| {
                (rtrace_syntax::is_native(path) || name_matches(split_path(path).1, Some(SOURCES)))
                    && !question.ignores(path)
            };
            let find =
                || new_files(graph, question.project, graph.recording(test)).iter().any(is_source);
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
            (named || drifted).then(|| Reason::new(Code::NoOrigin, message).about(path.into()))
        });
    }
}
