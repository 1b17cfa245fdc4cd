//! Keeping track of leak checkers, and of the threads that each holds still.

use hashbrown::HashMap;
use libc::c_long;
use nix::unistd::Pid;

use super::task::Task;
use crate::processor;
use crate::sys::tracee::{self, Entry, Resume};

pub struct Held {
    checker: Pid,
    /// How it would have gone on.
    next: (Resume, i32),
    /// Whether the checker has heard of its stop.
    pub awaited: bool,
}

#[derive(Default)]
pub struct LeakChecks {
    /// The process that each checker looks at.
    checkers: HashMap<Pid, Pid>,
    pub held: HashMap<Pid, Held>,
}

impl LeakChecks {
    pub fn begin(&mut self, checker: Pid, process: Pid) {
        self.checkers.insert(checker, process);
    }

    pub fn any(&self) -> bool {
        !self.checkers.is_empty()
    }

    pub fn is_checker(&self, task: Pid) -> bool {
        self.checkers.contains_key(&task)
    }

    pub fn is_checking(&self, checker: Pid, target: &Task) -> bool {
        self.checkers.get(&checker) == Some(&target.process)
    }

    /// `target` has stopped, which completes the checker's attach.
    pub fn hold(&mut self, checker: Pid, target: Pid, next: (Resume, i32)) {
        self.held.insert(target, Held { checker, next, awaited: false });
        processor::set_result(checker, 0);
    }

    pub fn release(&mut self, target: Pid) {
        if let Some(Held { next: (how, signal), .. }) = self.held.remove(&target) {
            tracee::resume(target, how, signal);
        }
    }

    pub fn forget(&mut self, task: Pid) {
        self.held.remove(&task);
        if self.checkers.remove(&task).is_some() {
            let held = self.held.iter().filter(|(_, held)| held.checker == task);
            Vec::from_iter(held.map(|(id, _)| *id)).into_iter().for_each(|id| self.release(id));
        }
    }
}

/// Takes `CLONE_UNTRACED` from a clone that has it, and returns the flags as they were.
pub fn keep_child_traced(task: &Task, entry: &Entry) -> Option<u64> {
    const UNTRACED: u64 = libc::CLONE_UNTRACED as u64;
    let first = entry.arguments[0];
    let flags = if has_flags_in_memory(entry) { task.read_word(first)? } else { first };
    (flags & UNTRACED != 0).then(|| {
        set_clone_flags(task, entry, flags & !UNTRACED, processor::set_first_argument);
        flags
    })
}

/// For when that clone returns.
pub fn restore_clone_flags(task: &Task, entry: &Entry, flags: u64) {
    set_clone_flags(task, entry, flags, processor::restore_first_argument);
}

fn set_clone_flags(task: &Task, entry: &Entry, flags: u64, set_argument: fn(Pid, bool, u64)) {
    if has_flags_in_memory(entry) {
        task.write(entry.arguments[0], &flags.to_ne_bytes());
    } else {
        set_argument(task.id, entry.foreign, flags);
    }
}

fn has_flags_in_memory(entry: &Entry) -> bool {
    c_long::from(entry.number) == libc::SYS_clone3
}
