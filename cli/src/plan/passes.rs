//! Whether the command must run again, because its tests have left something in memory that skipped
//! ones can reach, or have come to need one.

use rtrace_ecosystems::{Injection, Shown};
use rtrace_model::{Graph, Loaded, Project, Report, Reported, ScopeKind, TestName};
use rtrace_selector::replay::tests_of_last_run;
use rtrace_selector::select::{self, Reason, Shortfall, Watched};

use super::asking::Answers;
use super::{Plan, causes};
use crate::output::{count, say};

/// The last of them runs every test.
const FOLLOW_UPS: usize = 2;

impl Plan {
    /// If it must, the plan now has those tests too.
    pub fn follow_up(&mut self, project: &Project, injection: &Injection, passed: bool) -> bool {
        self.add_tests(project, injection.effects(), &injection.seen().unwrap_or_default(), passed)
    }

    /// Ends up as a selected run would have, going by a full recording of the same tree.
    pub fn follow_recording(&mut self, project: &Project, after: &Graph) {
        self.is_supposed = true;
        if self.asks {
            let mut answers = Answers::default();
            let loaded = Loaded::all_in(after).into_iter().map(|it| Shown::Loaded("".into(), it));
            let launches = select::launches(after).into_iter().map(|it| Shown::Launch(it.0));
            let built = rtrace_ecosystems::requests_after_building(after);
            loaded
                .chain(launches)
                .chain(built)
                .for_each(|it| _ = self.answer(project, &it, &mut answers));
            self.take(answers);
        }
        select::by_definitions(&self.graph, after, &mut self.verdicts);
        let mut order = tests_of_last_run(after);
        order.sort_by_key(|test| after.scope(test.scope).number);
        let order = Vec::from_iter(order.into_iter().map(|test| test.name.clone()));
        loop {
            let selection = self.selection();
            let reports = select::reports_of(after, |name| selection.runs(name));
            if !self.add_tests(project, reports, &order, true) {
                break;
            }
        }
    }

    fn add_tests(
        &mut self,
        project: &Project,
        mut reports: Vec<Report>,
        order: &[TestName],
        passed: bool,
    ) -> bool {
        reports.retain(|it| {
            let is_early = matches!(it.kind, ScopeKind::Module | ScopeKind::Collector);
            !(is_early
                && matches!(it.what, Reported::Wrote(_))
                && self.settled.contains(&it.name.id))
        });
        let Some(asked) = self.asked.as_ref().filter(|_| !reports.is_empty()) else { return false };
        let mut verdicts = self.verdicts.clone();
        let may_put_off = self.follow_ups == 0 && !self.has_put_off;
        let run =
            Watched { question: asked.question(project), reports: &reports, order, may_put_off };
        let Shortfall { needy, is_put_off } = select::follow_up(&self.graph, &mut verdicts, run);
        let added = verdicts.iter().zip(&self.verdicts).filter(|(_, before)| before.is_empty());
        let added = Vec::from_iter(added.map(|(now, _)| now.clone()));
        let tests = added.iter().filter(|reasons| !reasons.is_empty()).count();
        // A run that has failed stays so, unless it was for want of an earlier test.
        if tests == 0 || !passed && needy.is_empty() {
            return false;
        }
        causes::say_all(&added);
        let (all, skipped) = self.seconds();
        self.seconds_repeated += all - skipped;
        self.follow_ups += usize::from(!is_put_off);
        self.has_put_off |= is_put_off;
        if self.follow_ups == FOLLOW_UPS {
            let skipped = verdicts.iter_mut().filter(|it| it.is_empty());
            skipped.for_each(|it| it.push(Reason::unsettled()));
        }
        let start = if self.is_supposed { "a selected run would run" } else { "running" };
        match self.follow_ups {
            FOLLOW_UPS => say!("{start} the command again, with every test"),
            _ => say!("{start} the command again, with {} as well", count(tests, "more test")),
        }
        // The order was made for fewer tests.
        (self.verdicts, self.ranked) = (verdicts, None);
        true
    }
}
