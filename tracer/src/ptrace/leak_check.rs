//! Serving a leak checker, such as AddressSanitizer's, without letting its program go.
//!
//! A checker is a child that shares its parent's memory and asks not to be traced. It attaches to
//! the parent's threads to hold them still and read their registers. The kernel refuses, as they
//! have a tracer. That tracer then does what was asked and puts its own result in place.

use hashbrown::HashMap;
use libc::{c_long, c_uint};
use nix::unistd::Pid;

use super::handover::Purpose;
use super::task::Task;
use super::{GO_ON, Next, Tree};
use crate::sys::tracee::{self, Entry, Resume};
use crate::syscalls::{ARGUMENT, FOREIGN_FIRST_ARGUMENT};

/// More than any processor's register set.
const REGISTER_BYTES: u64 = 1 << 20;

struct Held {
    checker: Pid,
    /// How it would have gone on.
    next: (Resume, i32),
    /// Whether the checker has heard of its stop.
    awaited: bool,
}

#[derive(Default)]
pub struct LeakChecks {
    /// The process that each checker looks at.
    checkers: HashMap<Pid, Pid>,
    held: HashMap<Pid, Held>,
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
        tracee::set_result(checker, 0);
    }

    fn release(&mut self, target: Pid) {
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

impl Tree {
    /// For a call of a checker that has failed.
    pub(super) fn stand_in(&mut self, checker: &Task, entry: &Entry) -> Next {
        let [first, second, address, data, ..] = entry.arguments;
        let (request, number) = match c_long::from(entry.number) {
            libc::SYS_ptrace => (Some(first as c_uint), second as i32),
            libc::SYS_wait4 => (None, first as i32),
            _ => return GO_ON,
        };
        let target = self.known_to(checker, number);
        let Some(target) = target.filter(|it| self.leak_checks.is_checking(checker.id, it)) else {
            return GO_ON;
        };
        let result = match (request, self.leak_checks.held.get_mut(&target.id)) {
            (Some(libc::PTRACE_ATTACH), None) => {
                return self.handovers.request(checker.id, &target, Purpose::CheckLeaks);
            }
            (None, Some(held)) if !held.awaited => {
                held.awaited = true;
                checker.write(second, &libc::W_STOPCODE(libc::SIGSTOP).to_ne_bytes());
                Some(number.into())
            }
            (Some(libc::PTRACE_DETACH), Some(_)) => {
                self.leak_checks.release(target.id);
                Some(0)
            }
            (Some(libc::PTRACE_KILL), Some(_)) => {
                nix::sys::signal::kill(target.process, nix::sys::signal::SIGKILL).ok().map(|()| 0)
            }
            (Some(request), Some(_)) => copy(checker, &target, request, address, data),
            _ => None,
        };
        if let Some(result) = result {
            tracee::set_result(checker.id, result);
        }
        GO_ON
    }
}

/// Serves a request that only reads.
fn copy(checker: &Task, target: &Task, request: c_uint, address: u64, data: u64) -> Option<i64> {
    let fixed = |set: i32| tracee::register_set(target.id, set as u64, 512).ok();
    let bytes = match request {
        libc::PTRACE_PEEKTEXT | libc::PTRACE_PEEKDATA => target.read(address, 8)?,
        libc::PTRACE_GETREGS => fixed(libc::NT_PRSTATUS)?,
        libc::PTRACE_GETFPREGS => fixed(libc::NT_FPREGSET)?,
        libc::PTRACE_GETREGSET => {
            let length_at = data.checked_add(8)?;
            let (buffer, room) = (checker.read_word(data)?, checker.read_word(length_at)?);
            let room = room.min(REGISTER_BYTES) as usize;
            return match tracee::register_set(target.id, address, room) {
                Ok(set) => (checker.write(buffer, &set)
                    && checker.write(length_at, &set.len().to_ne_bytes()))
                .then_some(0),
                Err(error) => Some(-(error as i64)),
            };
        }
        _ => return None,
    };
    checker.write(data, &bytes).then_some(0)
}

/// Takes `CLONE_UNTRACED` from a clone that has it, and returns the flags as they were.
pub fn keep_child_traced(task: &Task, entry: &Entry) -> Option<u64> {
    const UNTRACED: u64 = libc::CLONE_UNTRACED as u64;
    let first = entry.arguments[0];
    let flags = if has_flags_in_memory(entry) { task.read_word(first)? } else { first };
    (flags & UNTRACED != 0).then(|| {
        set_clone_flags(task, entry, flags & !UNTRACED);
        flags
    })
}

pub fn set_clone_flags(task: &Task, entry: &Entry, flags: u64) {
    if has_flags_in_memory(entry) {
        task.write(entry.arguments[0], &flags.to_ne_bytes());
    } else {
        let slot = if entry.foreign { FOREIGN_FIRST_ARGUMENT } else { ARGUMENT[0] };
        tracee::set_register(task.id, slot.into(), flags);
    }
}

fn has_flags_in_memory(entry: &Entry) -> bool {
    c_long::from(entry.number) == libc::SYS_clone3
}
