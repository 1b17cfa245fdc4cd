//! The reasons that lie in a recording itself, whatever has changed since.

use rtrace_model::*;

use super::question::Question;
use super::reason::{Reason, ReasonCode, Trails};
use super::selector::Selector;

impl Selector<'_> {
    pub(super) fn by_outcome(&mut self) {
        let graph = self.graph;
        let is_steady = |test: &TestEntry| graph.scope(test.scope).has_note(Note::STEADY);
        self.add(|test| match test.outcome {
            Outcome::Passed => None,
            Outcome::Skipped if is_steady(test) => None,
            Outcome::Failed => Some(Reason::failed()),
            Outcome::Skipped => {
                Some(Reason::new(ReasonCode::Skipped, "it was skipped when it was recorded"))
            }
            _ => Some(Reason::new(ReasonCode::Incomplete, "rtrace did not see how it ended")),
        });
    }

    /// Call this last: it is a reason only where there is no better one.
    pub(super) fn by_format(&mut self) {
        for (test, reasons) in self.graph.tests.iter().zip(&mut self.verdicts) {
            if reasons.is_empty() && self.graph.recording(test).is_outdated() {
                let cause =
                    "an older rtrace recorded it, and left out things that can change a result";
                reasons.push(Reason::new(ReasonCode::Outdated, cause));
            }
        }
    }

    pub(super) fn by_gaps(&mut self) {
        let graph = self.graph;
        let mut trails = Trails::new(graph, graph.spread_gaps());
        self.add(|test| {
            let gap = graph.scope(trails.seed(test.scope)?).contents.gaps.first()?;
            Some(Reason::new(ReasonCode::Gap, format!("its manifest has a gap: {}", gap.message)))
        });
    }

    pub(super) fn by_context(&mut self) {
        let graph = self.graph;
        for (key, now) in self.question.context {
            self.add(|test| {
                if graph.recording(test).is_outdated() {
                    return None;
                }
                let then = graph.recording(test).context_value(key);
                let message = match then {
                    Some(then) if then == now => return None,
                    _ if key == Question::SECRETS => format!(
                        "a secret in the command differs, or was recorded under another {}",
                        rtrace_model::secrets::KEY_VARIABLE
                    ),
                    None => format!("its recording does not have the {key}"),
                    Some(then) => {
                        format!("the {key} is `{now}`, and was `{then}` when it was recorded")
                    }
                };
                Some(Reason::new(ReasonCode::Context, message))
            });
        }
    }

    /// A runner that answers from its cache touches nothing, which proves nothing.
    pub(super) fn by_empty_trace(&mut self) {
        let graph = self.graph;
        let is_project_use =
            |fact: &Fact| is_use(fact.kind) && Project::is_inside(graph.path(fact.path));
        self.add(|test| {
            let empty = test.is_whole_command()
                && !graph.facts_of(test.scope).any(|f| is_project_use(graph.fact(f)));
            empty.then(|| {
                Reason::new(
                    ReasonCode::Incomplete,
                    "it used no file of the project, so it may not have run",
                )
            })
        });
    }
}
