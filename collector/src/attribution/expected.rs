//! Tests that a runner announces by their commands, because it does not name them as it starts them.

use std::rc::Rc;
use std::time::Duration;

use bstr::BString;
use hashbrown::HashMap;
use rtrace_model::{Note, Relation, ScopeId, TestName};
use rtrace_tracer::Exec;

use super::attempts::{Attempt, Tests};
use super::run::Run;
use crate::makers::ProcessId;
use crate::marker::{Expected, Judge};
use crate::recording::ScopeEntry;

/// The kernel puts each interpreter, with its one argument, before a script's own words.
const INTERPRETER_WORDS: usize = 4;

/// What one runner has announced.
#[derive(Default)]
struct Announced {
    by_command: HashMap<Vec<BString>, Vec<Rc<Expected>>>,
    by_name: HashMap<TestName, Rc<Expected>>,
}

impl Announced {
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

#[derive(Default)]
pub struct Expectations {
    by_runner: HashMap<ProcessId, Announced>,
    /// The processes that run the cases of an announced test, with when each began to.
    with_cases: HashMap<ProcessId, (Rc<Expected>, Duration)>,
}

impl Expectations {
    pub fn add(&mut self, runner: ProcessId, test: Rc<Expected>) {
        let announced = self.by_runner.entry(runner).or_default();
        announced.by_name.insert(test.name.clone(), test.clone());
        if test.judge != Judge::Disabled {
            announced.by_command.entry(test.command.clone()).or_default().push(test);
        }
    }

    pub fn named(&self, runner: ProcessId, name: &TestName) -> Option<Rc<Expected>> {
        self.by_runner.get(&runner)?.by_name.get(name).cloned()
    }

    /// The announced test whose cases the process runs.
    pub fn cases_of(&self, process: ProcessId) -> Option<&(Rc<Expected>, Duration)> {
        self.with_cases.get(&process)
    }

    /// Call this only once the process has no children left, which could still start a test.
    pub fn forget(&mut self, process: ProcessId) {
        self.by_runner.remove(&process);
        self.with_cases.remove(&process);
    }

    /// Returns whether the process is an expected test, or runs the cases of one.
    pub fn begin(
        &mut self,
        run: &mut Run,
        tests: &mut Tests,
        process: ProcessId,
        exec: &Exec,
    ) -> bool {
        let Some(runner) = run.processes.parent(process) else { return false };
        let matching = self.by_runner.get(&runner).map(|it| it.matching(exec)).unwrap_or_default();
        if let [only] = &matching[..]
            && only.judge == Judge::Cases
        {
            self.with_cases.insert(process, (only.clone(), exec.time));
            return true;
        }
        let attempts = Vec::from_iter(matching.iter().map(|test| Attempt {
            awaits_verdict: test.judge == Judge::Runner || matching.len() > 1,
            skip_status: test.skip_status.filter(|_| matching.len() == 1),
            ..Attempt::new(run, runner, test.name.clone(), exec.time)
        }));
        let scopes = tests.begin_process(run, process, attempts);
        scopes.iter().zip(&matching).for_each(|(scope, test)| describe(run, tests, *scope, test));
        !matching.is_empty()
    }
}

/// Gives a test, or one of its cases, what its runner said of it.
pub fn describe(run: &mut Run, tests: &Tests, scope: ScopeId, test: &Expected) {
    let recording = &mut run.recording;
    if !test.definition.is_empty() {
        let note = recording.note(Note::DEFINITION, test.definition.clone());
        recording.add(scope, note);
    }
    for id in &test.needs {
        let needed = TestName { unit: test.name.unit.clone(), id: id.clone() };
        let note = recording.note(Note::NEEDS, needed.label());
        recording.add(scope, note);
        let files = match tests.scope(&needed) {
            Some(needed) => ScopeEntry::Use(needed, Relation::Declared),
            None => recording.gap("plugin", format!("it needs {id}, which rtrace did not see")),
        };
        recording.add(scope, files);
    }
}
