//! Answers a runner that has loaded its tests, and asks which of them it still has to run.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use rtrace_ecosystems::Injection;
use rtrace_model::{Loaded, Project};
use rtrace_selector::select::{self, Verdicts};

use super::Plan;
use crate::output::say;

const POLL: Duration = Duration::from_millis(5);

/// What the answers of one run come to.
#[derive(Default)]
pub(super) struct Answers {
    by_group: HashMap<bstr::BString, Verdicts>,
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
                    for request in requests.take() {
                        let known = answers.by_group.get(&request.group).cloned();
                        let known = known.filter(|_| !request.group.is_empty());
                        let verdicts = known
                            .unwrap_or_else(|| plan.answer(project, &request.loaded, &mut answers));
                        request.answer(&plan.selection_of(&verdicts));
                        answers.by_group.insert(request.group, verdicts);
                    }
                }
                answers
            });
            let ended = run();
            drop(running);
            (ended, answering.join().unwrap_or_default())
        });
        let before = self.verdicts.clone();
        self.take(answers);
        if before.iter().zip(&self.verdicts).any(|(then, now)| then.is_empty() != now.is_empty()) {
            say!("once the tests were loaded, it showed what the changes come to");
            self.say_causes();
            self.summarise();
        }
        ended
    }

    pub(super) fn answer(
        &self,
        project: &Project,
        now: &Loaded,
        answers: &mut Answers,
    ) -> Verdicts {
        let question = self.asked.as_ref().map(|asked| asked.question(project));
        let narrow = question.and_then(|it| select::spare(&self.graph, it, now, &self.verdicts));
        answers.settled.extend(narrow.iter().flat_map(|_| now.settled.iter().cloned()));
        let verdicts = narrow.unwrap_or_else(|| self.verdicts.clone());
        for (at, (test, reasons)) in self.graph.tests.iter().zip(&verdicts).enumerate() {
            if now.tests.contains_key(&test.name) {
                let known = answers.reasons.entry(at).or_default();
                if known.is_empty() {
                    known.clone_from(reasons);
                }
            }
        }
        verdicts
    }

    /// A later pass asks no more.
    pub(super) fn take(&mut self, answers: Answers) {
        answers.reasons.into_iter().for_each(|(at, reasons)| self.verdicts[at] = reasons);
        (self.asks, self.settled) = (false, answers.settled);
    }
}
