//! Letting a task go, where it could not do under this tracer what it does untraced.
//!
//! A task has one tracer, so it is let go for a debugger. It is also let go for a program that
//! gains privileges. It is never taken back, and its test gets a gap.

use nix::errno::Errno;
use nix::unistd::Pid;
use rtrace_tracer_ebpf::{blind, kind};

use super::handover::Purpose;
use super::next::{GO_ON, Next};
use super::privileged::{self, Outlook};
use super::task::Task;
use super::tree::Tree;
use crate::sys::tracee::{self, Entry, Resume};

impl Tree {
    /// The task must be stopped. It gets `signal` as it goes.
    pub(super) fn let_go(&mut self, task: &Task, reason: u32, signal: i32) {
        self.reporter.note(task, kind::BLIND, reason);
        if let Some(leader) = self.tasks.get(&task.process) {
            self.handovers.loose.insert(task.process, leader.numbers());
        }
        tracee::resume(task.id, Resume::Untraced, signal);
        self.forget(task.id);
    }

    pub(super) fn before_exec(&mut self, task: &Task, entry: &Entry) -> Next {
        match privileged::outlook(task, entry) {
            Outlook::Ordinary => return GO_ON,
            Outlook::Unreadable => self.let_go(task, blind::UNREADABLE, 0),
            Outlook::Privileged(program) => {
                self.reporter.about_to_execute(task, entry, &program);
                self.let_go(task, blind::PRIVILEGED, 0);
            }
        }
        Next::Settled
    }

    pub(super) fn before_ptrace(&mut self, task: &Task, entry: &Entry) -> Next {
        let [request, number, ..] = entry.arguments;
        match request as libc::c_uint {
            libc::PTRACE_TRACEME => {
                self.let_go(task, blind::DEBUGGED, 0);
                Next::Settled
            }
            request @ (libc::PTRACE_ATTACH | libc::PTRACE_SEIZE) => {
                match self.known_to(task, number as i32) {
                    Some(target) if target.process == task.process => GO_ON,
                    Some(target)
                        if request == libc::PTRACE_ATTACH
                            && self.leak_checks.is_checking(task.id, &target) =>
                    {
                        GO_ON
                    }
                    Some(target) => self.handovers.request(task.id, &target, Purpose::Debug),
                    None => GO_ON,
                }
            }
            _ => GO_ON,
        }
    }

    /// Only its parent hears how a process ends that was let go.
    pub(super) fn learn_of_exit(&mut self, parent: &Task, entry: &Entry, result: i64) {
        if self.handovers.loose.is_empty() {
            return;
        }
        let Some((number, status)) = reaped(parent, entry, result) else { return };
        let is_reaped = |process: &Pid, numbers: &mut Vec<i32>| {
            numbers.contains(&number) && nix::sys::signal::kill(*process, None) == Err(Errno::ESRCH)
        };
        let found = self.handovers.loose.extract_if(is_reaped).next();
        if let Some((process, _)) = found {
            self.ended(&Task::of(process), status);
        }
    }
}

/// The child that a wait has told of, and its wait status.
fn reaped(parent: &Task, entry: &Entry, result: i64) -> Option<(i32, i32)> {
    let word = |address: u64| parent.read_array(address).map(i32::from_ne_bytes);
    match libc::c_long::from(entry.number) {
        libc::SYS_wait4 if result > 0 => Some((result as i32, word(entry.arguments[1])?)),
        libc::SYS_waitid if result == 0 => {
            let member = |offset| word(entry.arguments[2].checked_add(offset)?);
            let (code, number, status) = (member(8)?, member(16)?, member(24)?);
            Some((number, if code == libc::CLD_EXITED { status << 8 } else { status }))
        }
        _ => None,
    }
}
