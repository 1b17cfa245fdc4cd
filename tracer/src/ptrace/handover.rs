//! The tasks that a debugger or leak checker waits for, and the processes that were let go.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use nix::sys::ptrace;
use nix::unistd::Pid;

use super::next::{GO_ON, Next};
use super::task::Task;
use crate::sys::tracee::{self, Resume};

/// A task in `vfork` or on a dead disk does not stop, and the one that asked must not hang for it.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Purpose {
    Debug,
    CheckLeaks,
}

struct Request {
    /// Stays stopped until the request is settled.
    asker: Pid,
    purpose: Purpose,
    deadline: Instant,
}

#[derive(Default)]
pub struct Handovers {
    /// By the task that has to stop first.
    requests: HashMap<Pid, Request>,
    /// The processes that were let go, each with its ID in every PID namespace.
    pub loose: HashMap<Pid, Vec<i32>>,
}

impl Handovers {
    /// Has `asker` wait until `target` stops.
    pub(super) fn request(&mut self, asker: Pid, target: &Task, purpose: Purpose) -> Next {
        if self.requests.contains_key(&target.id)
            || target.has_ended()
            || ptrace::interrupt(target.id).is_err()
        {
            return GO_ON;
        }
        let deadline = Instant::now() + PATIENCE;
        self.requests.insert(target.id, Request { asker, purpose, deadline });
        Next::Settled
    }

    pub fn take_request(&mut self, target: Pid) -> Option<(Pid, Purpose)> {
        self.requests.remove(&target).map(|request| (request.asker, request.purpose))
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.requests.values().map(|request| request.deadline).min()
    }

    pub fn give_up_overdue(&mut self) {
        let now = Instant::now();
        for (_, request) in self.requests.extract_if(|_, it| it.deadline <= now) {
            tracee::resume(request.asker, Resume::UntilSyscall, 0);
        }
    }

    pub fn forget_asker(&mut self, asker: Pid) {
        self.requests.retain(|_, request| request.asker != asker);
    }

    pub fn forget_process(&mut self, process: Pid) {
        self.loose.remove(&process);
    }
}
