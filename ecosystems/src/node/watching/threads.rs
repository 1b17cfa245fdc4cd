//! A worker thread has modules and memory of its own. So it has its own floor, as a process does.

use hashbrown::HashMap;
use rtrace_collector::{Actor, Charge, Decision, ProcessId, Rule, Run, ScopeEntry};
use rtrace_model::{Relation, ScopeId, ScopeKind};

const THREAD: Rule = Rule {
    name: "worker-thread",
    reason: "a worker thread touched it, so it counts for that thread's tests",
};

#[derive(Default)]
struct Floor {
    scope: Option<ScopeId>,
    /// What the running test has added.
    new: Vec<ScopeEntry>,
}

#[derive(Default)]
pub struct Threads(HashMap<(ProcessId, u32), Floor>);

impl Threads {
    pub fn add(&mut self, by: Actor) {
        self.0.insert((by.process, by.thread), Floor::default());
    }

    fn test_of(&mut self, run: &Run, by: Actor) -> Option<(ScopeId, &mut Floor)> {
        let floor = self.0.get_mut(&(by.process, by.thread))?;
        Some((run.processes[by.process].test_of_thread(by.thread)?, floor))
    }

    pub fn decide_charge(&mut self, run: &mut Run, by: Actor, charge: Charge) -> Decision {
        let Some((test, floor)) = self.test_of(run, by) else { return Decision::Charge };
        run.recording.add(test, charge.item);
        floor.new.push(charge.item);
        Decision::Defer(&THREAD)
    }

    pub fn charge_code(&mut self, run: &mut Run, by: Actor, item: ScopeEntry, is_shared: bool) {
        match self.test_of(run, by) {
            Some((test, floor)) => {
                run.recording.add(test, item);
                floor.new.extend(is_shared.then_some(item));
            }
            None if is_shared => run.charge_to_floor(by.process, item),
            None => run.charge_off_floor(by.process, item),
        }
    }

    pub fn end_test(&mut self, run: &mut Run, by: Actor) {
        let Some((test, floor)) = self.test_of(run, by) else { return };
        let before = floor.scope.map(|scope| ScopeEntry::Use(scope, Relation::Floor));
        before.into_iter().for_each(|before| run.recording.add(test, before));
        let scope = run.recording.scope(ScopeKind::Process, "a worker thread".into());
        run.recording.send(scope, floor.new.drain(..).chain(before).collect(), &run.files.tree);
        floor.scope = Some(scope);
    }

    pub fn forget(&mut self, process: ProcessId) {
        self.0.retain(|key, _| key.0 != process);
    }
}
