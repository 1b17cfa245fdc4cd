//! Answers a runner that has loaded its tests, and asks which of them it still has to run.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use rtrace_ecosystems::{Injection, Shown};
use rtrace_model::{Digest, Project};
use rtrace_selector::select::{self, Verdicts};

use super::Plan;
use crate::output::say;

const POLL: Duration = Duration::from_millis(5);

/// What the answers of one run come to.
#[derive(Default)]
pub(super) struct Answers {
    by_group: HashMap<bstr::BString, Verdicts>,
    by_build: HashMap<(Digest, bool), Option<Verdicts>>,
    /// For each test that was asked about. It has none if every answer spared it.
    reasons: HashMap<usize, Vec<select::Reason>>,
    settled: HashSet<bstr::BString>,
}

impl Plan {
    /// Runs the command, and answers its runners meanwhile.
    pub fn attend<T>(
        &mut self,
        project: &Project,
        injection: &Injection,
        run: impl FnOnce() -> T,
    ) -> T {
        let Some(requests) = injection.requests().filter(|_| self.asks) else { return run() };
        let plan = &*self;
        let (ended, answers) = std::thread::scope(|threads| {
            let (running, is_over) = mpsc::channel::<()>();
            let answering = threads.spawn(move || {
                let mut answers = Answers::default();
                while is_over.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    for request in requests.take(project) {
                        let verdicts =
                            request.shown.as_ref().map(|it| plan.answer(project, it, &mut answers));
                        request.answer(
                            &plan.selection_of(verdicts.as_ref().unwrap_or(&plan.verdicts)),
                        );
                    }
                }
                answers
            });
            let ended = run();
            drop(running);
            (ended, answering.join().unwrap_or_default())
        });
        let before = self.verdicts.clone();
        let was_unsure = !answers.by_group.is_empty() && before.iter().any(|it| !it.is_empty());
        self.take(answers);
        if was_unsure
            || before
                .iter()
                .zip(&self.verdicts)
                .any(|(then, now)| then.is_empty() != now.is_empty())
        {
            say!("the run has shown what the changes come to");
            self.say_causes();
            self.summarise();
        }
        ended
    }

    pub(super) fn answer(
        &self,
        project: &Project,
        shown: &Shown,
        answers: &mut Answers,
    ) -> Verdicts {
        let group = match shown {
            Shown::Loaded(group, _) => group.clone(),
            Shown::Launch(launch) => launch.stored(),
            Shown::Built { .. } => bstr::BString::default(),
        };
        let known = answers.by_group.get(&group).filter(|_| !group.is_empty());
        let (Some(asked), None) = (&self.asked, known) else {
            return known.unwrap_or(&self.verdicts).clone();
        };
        let (graph, question) = (&self.graph, asked.question(project));
        let (mut verdicts, tests) = match shown {
            Shown::Launch(now) => select::after_launch(graph, question, now, &self.verdicts),
            Shown::Built { unit, knows_definitions } => {
                let state = (select::state_of_build(graph, project), *knows_definitions);
                let judge =
                    || select::after_building(graph, question, asked.time, *knows_definitions);
                let narrow = answers.by_build.entry(state).or_insert_with(judge).clone();
                let tests = (0..graph.tests.len())
                    .filter(|at| graph.tests[*at].name.unit.starts_with(unit));
                (narrow.unwrap_or_else(|| self.verdicts.clone()), tests.collect())
            }
            Shown::Loaded(_, now) => {
                let narrow = select::after_loading(graph, question, now, &self.verdicts);
                answers.settled.extend(narrow.iter().flat_map(|_| now.settled.iter().cloned()));
                let tests = (0..graph.tests.len())
                    .filter(|at| now.tests.contains_key(&graph.tests[*at].name));
                (narrow.unwrap_or_else(|| self.verdicts.clone()), tests.collect())
            }
        };
        if !self.of_other_shards.is_empty() {
            self.of_other_shards.iter().for_each(|at| verdicts[*at].clear());
            select::bring_writers(graph, &mut verdicts);
        }
        for at in tests {
            let known = answers.reasons.entry(at).or_default();
            if known.is_empty() {
                known.clone_from(&verdicts[at]);
            }
        }
        answers.by_group.insert(group, verdicts.clone());
        verdicts
    }

    /// A later pass asks no more.
    pub(super) fn take(&mut self, answers: Answers) {
        answers.reasons.into_iter().for_each(|(at, reasons)| self.verdicts[at] = reasons);
        (self.asks, self.settled) = (false, answers.settled);
    }
}
