//! Tests that a runner announces by their commands, because it does not name them as it starts them.

use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use bstr::BString;
use hashbrown::HashMap;
use rtrace_model::{Note, Outcome, Relation, ScopeId, TestName};
use rtrace_tracer::Exec;

use super::Attribution;
use super::attempts::Attempt;
use super::process::Process;
use crate::ledger::{Item, Remark};
use crate::marker::{Expected, Judge};

/// The kernel puts each interpreter, with its one argument, before a script's own words.
const INTERPRETER_WORDS: usize = 4;

#[derive(Default)]
pub struct Expectations {
    by_command: HashMap<Vec<BString>, Vec<Rc<Expected>>>,
    by_name: HashMap<TestName, Rc<Expected>>,
}

impl Expectations {
    /// Two tests may be started in the very same way. Both are then charged.
    fn matching(&self, exec: &Exec) -> Vec<Rc<Expected>> {
        let commands = (0..=INTERPRETER_WORDS).filter_map(|skipped| exec.arguments.get(skipped..));
        let mut known = commands.filter_map(|command| self.by_command.get(command));
        let fits = |test: &&Rc<Expected>| {
            (test.folder.is_empty() || test.folder == exec.lookup.base)
                && test.environment.iter().all(|entry| exec.environment.contains(entry))
        };
        let same_command = known.next().into_iter().flatten();
        let fitting = Vec::from_iter(same_command.clone().filter(fits).cloned());
        if fitting.is_empty() { same_command.cloned().collect() } else { fitting }
    }
}

impl Attribution {
    pub(super) fn expect(&mut self, runner: &Rc<Process>, test: Expected, time: Duration) {
        let test = Rc::new(test);
        runner.expectations.borrow_mut().by_name.insert(test.name.clone(), test.clone());
        if test.judge == Judge::Disabled {
            return self.record_unseen(runner, &test, Outcome::Skipped, time);
        }
        runner
            .expectations
            .borrow_mut()
            .by_command
            .entry(test.command.clone())
            .or_default()
            .push(test);
    }

    /// Returns whether the process is an expected test, or runs the cases of one.
    pub(super) fn begin_expected(&mut self, id: u32, process: &Rc<Process>, exec: &Exec) -> bool {
        let Some((runner, _)) = &process.parent else { return false };
        let tests = runner.expectations.borrow().matching(exec);
        if let [only] = &tests[..]
            && only.judge == Judge::Cases
        {
            process.stands_for.replace(Some((only.clone(), exec.time)));
            return true;
        }
        let attempts = Vec::from_iter(tests.iter().map(|test| Attempt {
            awaits_verdict: test.judge == Judge::Runner || tests.len() > 1,
            skip_status: test.skip_status.filter(|_| tests.len() == 1),
            ..self.attempt(runner, test.name.clone(), exec.time)
        }));
        let scopes = self.begin_process_tests(id, process, attempts);
        scopes.iter().zip(&tests).for_each(|(scope, test)| self.describe(*scope, test));
        !tests.is_empty()
    }

    /// Gives a test, or one of its cases, what its runner said of it.
    pub(super) fn describe(&mut self, scope: ScopeId, test: &Expected) {
        if !test.definition.is_empty() {
            let note = Note::new(Note::DEFINITION, test.definition.clone());
            let note = self.ledger.remark(Remark::Note(note));
            self.ledger.add(scope, note);
        }
        for id in &test.needs {
            let needed = TestName { unit: test.name.unit.clone(), id: id.clone() };
            let note = self.ledger.remark(Remark::Note(Note::new(Note::NEEDS, needed.label())));
            self.ledger.add(scope, note);
            match self.tests.scope(&needed) {
                Some(needed) => self.ledger.add(scope, Item::Use(needed, Relation::Declared)),
                None => {
                    let gap = self
                        .ledger
                        .gap("plugin", format!("it needs {id}, which rtrace did not see"));
                    self.ledger.add(scope, gap);
                }
            }
        }
    }

    /// A program that should have named its cases, and did not, is the test after all.
    pub(super) fn end_stand_in(
        &mut self,
        process: &Rc<Process>,
        status: ExitStatus,
        time: Duration,
    ) {
        let stood_for = process.stands_for.take().filter(|_| process.runner.borrow().is_none());
        let (Some((test, began)), Some((runner, _))) = (stood_for, &process.parent) else { return };
        let (attempt, scope) =
            (self.attempt(runner, test.name.clone(), began), self.begin_test(process, &test.name));
        self.describe(scope, &test);
        self.end_test(process, attempt, self.outcome_of(status), time);
    }

    pub(super) fn verdict(
        &mut self,
        runner: &Rc<Process>,
        name: &TestName,
        outcome: Outcome,
        time: Duration,
    ) {
        let Some(test) = runner.expectations.borrow().by_name.get(name).cloned() else { return };
        match (self.tests.scope(name), test.judge) {
            (_, Judge::Disabled) | (None, Judge::Cases) => {}
            (Some(_), _) => self.judge(name, outcome),
            (None, _) => self.record_unseen(runner, &test, outcome, time),
        }
    }

    /// If it ran at all, it ran as a helper of its runner, which has taken over what it touched.
    fn record_unseen(
        &mut self,
        runner: &Rc<Process>,
        test: &Expected,
        outcome: Outcome,
        time: Duration,
    ) {
        let (attempt, scope) =
            (self.attempt(runner, test.name.clone(), time), self.begin_test(runner, &test.name));
        self.describe(scope, test);
        self.end_test(runner, attempt, Some(outcome), time);
    }
}
