//! All that the tracer knows of the tasks that it follows.

use std::rc::Rc;

use hashbrown::HashMap;
use nix::unistd::Pid;

use super::handover::Handovers;
use super::leak_check::LeakChecks;
use super::report::{Entered, Reporter};
use super::restarts::Restarts;
use super::strays::Strays;
use super::task::Task;
use crate::sys::tracee::{self, Entry, Resume};

pub struct Tree {
    pub command: Pid,
    pub tasks: HashMap<Pid, Rc<Task>>,
    pub calls: HashMap<Pid, Call>,
    pub strays: Strays,
    pub handovers: Handovers,
    pub leak_checks: LeakChecks,
    pub restarts: Restarts,
    pub reporter: Reporter,
}

/// A syscall between its entry and its exit.
pub struct Call {
    pub entry: Entry,
    /// Set if it is to be reported.
    pub entered: Option<Box<Entered>>,
    /// The flags of a clone that asked not to be traced.
    pub untraced: Option<u64>,
}

impl Tree {
    /// The task that has `number` in the PID namespace of `asker`.
    pub fn known_to(&self, asker: &Task, number: i32) -> Option<Rc<Task>> {
        let numbers = asker.numbers();
        if numbers.len() <= super::task::own_depth() {
            return self.tasks.get(&Pid::from_raw(number)).cloned();
        }
        let has_number = |task: &&Rc<Task>| task.numbers().get(numbers.len() - 1) == Some(&number);
        let is_elsewhere = |task: &&Rc<Task>| task.link("ns/pid") != asker.link("ns/pid");
        self.tasks.values().filter(has_number).min_by_key(is_elsewhere).cloned()
    }

    /// For a task that has ended or is traced no more.
    pub fn forget(&mut self, id: Pid) {
        self.tasks.remove(&id);
        self.calls.remove(&id);
        self.restarts.forget(id);
        self.leak_checks.forget(id);
        self.reporter.forget(id);
        if let Some((asker, _)) = self.handovers.take_request(id) {
            tracee::resume(asker, Resume::UntilSyscall, 0);
        }
        self.handovers.forget_asker(id);
    }

    pub fn ended(&mut self, task: &Task, status: i32) {
        self.forget(task.id);
        if task.id == task.process {
            self.handovers.forget_process(task.id);
            self.reporter.ended(task, status);
        }
        if task.id == self.command {
            self.reporter.outbox.close();
        }
    }
}
