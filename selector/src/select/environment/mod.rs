//! Which tests another value of an environment variable can affect. `docs/environment.md` states the rules.
//!
//! To read a variable is no syscall. So a test counts as reading one if a plugin saw it do so, or if
//! a file that it used could name it.

mod kinds;
mod mentions;

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BStr, BString, ByteSlice};
use rtrace_model::secrets::{self, VariableChange};
use rtrace_model::*;

use self::mentions::Search;
use super::reason::{Reason, ReasonCode};
use super::selector::{Reach, Selector};
use super::status::PathStatus;

type Differing = BTreeMap<BString, VariableChange>;

fn describe(name: &BStr, change: VariableChange) -> String {
    match change {
        VariableChange::Changed => format!("${name} has another value than when it was recorded"),
        VariableChange::NewlySet => format!("${name} is set, and was not when it was recorded"),
        VariableChange::Unset => format!("${name} is not set, and was when it was recorded"),
        VariableChange::Unverifiable => {
            format!(
                "${name} may be a secret, and was recorded under another {}",
                secrets::KEY_VARIABLE
            )
        }
    }
}

impl Selector<'_> {
    pub(super) fn by_environment(&mut self, status: &PathStatus) {
        let (graph, question) = (self.graph, self.question);
        let mut differing: BTreeMap<RecordingId, Differing> = BTreeMap::new();
        for test in graph.tests.iter().filter(|test| !graph.recording(test).is_outdated()) {
            differing.entry(test.recording).or_insert_with(|| {
                let mut found = secrets::compare_variables(question.project, graph.recording(test));
                found.retain(|name, _| !question.config.ignore_environment.matches(name));
                found
            });
        }
        // With the outside files goes the way to them.
        let is_of_job =
            |name: &[u8]| kinds::is_of_job(name) || question.ignore_outside && name == b"PATH";
        let is_declared =
            |name: &[u8]| question.config.environment.iter().any(|it| it.as_bytes() == name);
        let reason = |name: &BStr, test: &TestEntry| {
            let change = differing.get(&test.recording)?.get(name)?;
            Some(Reason::new(ReasonCode::Environment, describe(name, *change)))
        };
        let names = BTreeSet::from_iter(
            differing.values().flat_map(Differing::keys).map(|it| it.as_bstr()),
        );
        let mut searched = Vec::new();
        for name in names {
            if is_declared(name) {
                self.add(|test| Some(Reason::new(ReasonCode::Context, reason(name, test)?.cause)));
            } else if kinds::is_of_tools(name, question.conventions) && !is_of_job(name) {
                self.add(|test| reason(name, test));
            } else if !kinds::is_noise(name) {
                searched.push((name, is_of_job(name)));
            }
        }
        if searched.is_empty() {
            return;
        }
        for (name, is_of_job) in &searched {
            let reads_it = |note: &Note| match note.code.as_str() {
                Note::VARIABLE => note.subject == *name,
                code => code == Note::ALL_VARIABLES && !is_of_job,
            };
            let reads_it =
                |scope: &ScopeId| graph.scope(*scope).contents.notes.iter().any(reads_it);
            let readers = Vec::from_iter((0..graph.scopes.len() as ScopeId).filter(reads_it));
            // As it starts, a runner's plugin may look at a job's variables only to report them.
            let is_test_code = |scope: &ScopeId| {
                matches!(graph.scope(*scope).kind, ScopeKind::Test | ScopeKind::Fixture)
            };
            if *is_of_job && !readers.iter().any(is_test_code) {
                continue;
            }
            let hops = graph.spread(readers, |_, _| true);
            self.add(|test| {
                hops[test.scope as usize]
                    .and(reason(name, test))
                    .map(|it| it.by(" -> read in its process"))
            });
        }
        // As in `sh -c 'test "$MODE" = fast'`.
        let search = Search::new(&searched, question.conventions);
        for id in differing.keys().copied() {
            for name in search.in_script(&bstr::join("\n", &graph.recordings[id as usize].command))
            {
                let found = |test: &TestEntry| {
                    reason(searched[name].0, test).filter(|_| test.recording == id)
                };
                self.add(|test| Some(found(test)?.by(" -> the command may read it")));
            }
        }
        let is_open = |name: &BStr| {
            let mut tests = graph.tests.iter().zip(&self.verdicts);
            tests.any(|(test, reasons)| reasons.is_empty() && reason(name, test).is_some())
        };
        searched.retain(|(name, _)| is_open(name));
        for ((name, _), facts) in searched.iter().zip(self.mentions(&searched, status)) {
            let known = Vec::from_iter(self.verdicts.iter().map(Vec::len));
            self.by_facts(&facts, Reach::All, |fact, test| {
                let path = graph.path(graph.fact(fact).path);
                Some(reason(name, test)?.by(format!(" -> {path} may read it")))
            });
            // A plugin may have said so already.
            for (reasons, known) in
                self.verdicts.iter_mut().zip(known).filter(|(it, known)| it.len() > *known)
            {
                if reasons[..known].iter().any(|it| it.cause == reasons[known].cause) {
                    reasons.truncate(known);
                }
            }
        }
    }

    /// For each name, with whether it is one of a job's own, the facts about the files that could name it.
    fn mentions(&self, names: &[(&BStr, bool)], status: &PathStatus) -> Vec<Vec<FactId>> {
        let (graph, project) = (self.graph, self.question.project);
        let mut found = vec![Vec::new(); names.len()];
        if names.is_empty() {
            return found;
        }
        let is_content = |fact: &Fact| {
            matches!(fact.kind, AccessKind::Read | AccessKind::Exec | AccessKind::Load)
                && super::git::answer_of(graph, fact).is_none()
        };
        let mut by_path: BTreeMap<PathId, Vec<FactId>> = BTreeMap::new();
        for (fact, id) in graph.facts.iter().zip(0..).filter(|(fact, _)| is_content(fact)) {
            by_path.entry(fact.path).or_default().push(id);
        }
        let has_others = names.iter().any(|(_, is_of_job)| !is_of_job);
        let files = by_path.iter().filter_map(|(path, facts)| {
            let is_own = status.is_own(graph.path(*path));
            (has_others || is_own).then_some((*path, is_own, facts))
        });
        let (files, search) =
            (Vec::from_iter(files), Search::new(names, self.question.conventions));
        let parts = in_parallel(&files, |files| {
            let search = |(path, is_own, facts): &(PathId, bool, &Vec<FactId>)| {
                let is_program =
                    facts.iter().any(|fact| graph.fact(*fact).kind != AccessKind::Read);
                search.in_file(&project.locate(graph.path(*path)), *is_own, is_program)
            };
            Vec::from_iter(files.iter().map(search))
        });
        for ((_, _, facts), named) in files.iter().zip(parts.into_iter().flatten()) {
            named.into_iter().for_each(|name| found[name].extend(facts.iter()));
        }
        found
    }
}
