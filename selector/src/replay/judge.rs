//! Holds one selection against the full run that came after it.

use hashbrown::{HashMap, HashSet};
use indexmap::IndexMap;
use rtrace_model::Outcome;
use rtrace_model::{Graph, Note, TestEntry, TestName};

use super::answer::Answer;
use super::causes;
use super::needed::{self, Diff};
use super::records::{Commit, Counts, Finding};

pub struct Trial<'a> {
    /// What selection started from.
    pub index: &'a Graph,
    pub answer: &'a Answer,
    /// With the full run as its newest recording.
    pub after: &'a Graph,
}

/// An index also keeps older tests, if a run did not end as it should.
pub fn tests_of_last_run(graph: &Graph) -> Vec<&TestEntry> {
    let newest = graph.recordings.iter().map(|recording| recording.started).max();
    graph.tests.iter().filter(|test| Some(graph.recording(test).started) == newest).collect()
}

/// Whether a command that failed got as far as its tests, and did not stop at a build or an import.
pub fn reached_the_tests(tests: &[&TestEntry], earlier: Option<&Graph>) -> bool {
    let before = earlier.map(tests_of_last_run).unwrap_or_default();
    let known = HashSet::<_>::from_iter(before.iter().map(|test| &test.name));
    let failed = || tests.iter().filter(|test| is_failure(test));
    match failed().next() {
        // As after a coverage threshold, unless a later module did not compile.
        None => !tests.is_empty() && tests.len() >= before.len(),
        // Where the command has always been the one test, this is that test's outcome.
        Some(test) if test.is_whole_command() => known.contains(&test.name),
        Some(_) => {
            failed().any(|test| known.contains(&test.name))
                || tests.iter().any(|test| test.outcome == Outcome::Passed)
        }
    }
}

fn is_failure(test: &TestEntry) -> bool {
    test.outcome >= Outcome::Unknown
}

fn definitions<'a>(graph: &'a Graph, test: &TestEntry) -> impl Iterator<Item = &'a Note> {
    graph.scope(test.scope).contents.notes.iter().filter(|note| note.code == Note::DEFINITION)
}

/// One test of the full run.
struct Row<'a> {
    test: &'a TestEntry,
    is_new: bool,
    is_redefined: bool,
    is_selected: bool,
    /// It had passed in the index, or been skipped.
    broke: bool,
}

impl<'a> Trial<'a> {
    fn rows(&self) -> Vec<Row<'a>> {
        let known = HashMap::<_, _>::from_iter(self.index.tests.iter().map(|it| (&it.name, it)));
        let row = |test: &'a TestEntry| {
            let then = known.get(&test.name);
            // The runner itself notices this, and runs the test.
            let is_redefined = then
                .is_some_and(|it| !definitions(self.index, it).eq(definitions(self.after, test)));
            Row {
                test,
                is_new: then.is_none(),
                is_redefined,
                is_selected: is_redefined || !self.answer.skipped.contains(&test.name),
                broke: is_failure(test) && then.is_some_and(|it| !is_failure(it)),
            }
        };
        tests_of_last_run(self.after).into_iter().map(row).collect()
    }

    /// Whether a test failed that selection would have skipped.
    pub fn may_have_missed(&self) -> bool {
        self.rows().iter().any(|row| row.broke && !row.is_selected)
    }

    /// `seconds` is how long the full run took, and `flaky` passed when it was repeated.
    pub fn judge(&self, diff: &dyn Diff, seconds: f64, flaky: &[TestName]) -> Commit {
        let (rows, needs) = (self.rows(), needed::scopes(self.index, self.after, diff));
        let sum: f64 = rows.iter().map(|row| row.test.duration.as_secs_f64()).sum();
        // Tests that ran side by side took less than their sum.
        let scale = if sum > seconds { seconds / sum } else { 1.0 };
        let (mut commit, mut counts) = (Commit::default(), Counts { seconds, ..Counts::default() });
        let (mut needed_for, mut needless) = (IndexMap::<&str, usize>::new(), Vec::new());
        for Row { test, is_new, is_redefined, is_selected, broke } in rows {
            let finding =
                |why: &str| Finding { test: test.name.label().to_string(), why: why.into() };
            let is_flaky = broke && !is_selected && flaky.contains(&test.name);
            let (broke, seen) = (broke && !is_flaky, needs.own[test.scope as usize].as_deref());
            let need = (is_new.then_some("it is new"))
                .or(is_redefined.then_some("its runner defines it differently"))
                .or(seen)
                .or(broke.then_some("it failed, though it used nothing that changed"));
            let seconds = test.duration.as_secs_f64() * scale;
            commit.failed_tests.extend(is_failure(test).then(|| test.name.label().to_string()));
            counts.tests += 1;
            counts.unclear += usize::from(need.is_none() && needs.inherits[test.scope as usize]);
            counts.new += usize::from(is_new);
            counts.failures += usize::from(broke);
            counts.seconds_tests += seconds;
            if let Some(need) = need {
                counts.needed += 1;
                counts.seconds_needed += seconds;
                *needed_for.entry(need).or_default() += 1;
            }
            if is_selected {
                counts.selected += 1;
                counts.seconds_selected += seconds;
                let reasons = self.answer.reasons.get(&test.name).filter(|_| need.is_none());
                needless.extend(reasons.map(|reasons| (test, seconds, reasons.as_slice())));
            } else {
                commit.missed_tests.extend(need.filter(|_| broke).map(finding));
                commit.suspect_tests.extend(seen.map(finding));
                commit.flaky_tests.extend(is_flaky.then(|| finding("it failed, and then passed")));
            }
        }
        counts.misses = commit.missed_tests.len();
        counts.suspects = commit.suspect_tests.len();
        needed_for.sort_by(|_, one, _, other| other.cmp(one));
        Commit {
            counts,
            needed_for: needed_for.into_iter().map(|(why, tests)| (why.into(), tests)).collect(),
            causes: causes::of_commit(self.index, needless.into_iter()),
            ..commit
        }
    }
}
