//! Hiding the interruptions that only a traced task has.
//!
//! The kernel drops an ignored signal as it is sent, unless its receiver is traced. Then it wakes the
//! receiver, and the calls listed here fail with `EINTR` where others start again. So their error is
//! changed to the kernel's own for "start again unless a handler runs", and their time limit is kept.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use nix::sys::ptrace;
use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::Pid;

use super::task::Task;
use crate::processor;
use crate::processor::names::*;
use crate::sys::tracee::{self, Entry};

const ERESTARTNOHAND: i64 = 514;

/// Where a call has its time limit.
#[derive(Clone, Copy)]
enum Limit {
    None,
    Milliseconds(u64),
    Timespec(u64),
    Receiving,
    Sending,
}

/// A call's limit, and its result when that is reached.
#[allow(non_upper_case_globals, reason = "libc's names")]
fn limit_of(entry: &Entry) -> Option<(Limit, c_int)> {
    const ENTER_WITH_TIMEOUT: u64 = 1 << 3;
    let [_, _, third, fourth, fifth, _] = entry.arguments;
    Some(match c_long::from(entry.number) {
        SYS_epoll_wait | SYS_epoll_pwait => (Limit::Milliseconds(fourth), 0),
        SYS_epoll_pwait2 => (Limit::Timespec(fourth), 0),
        SYS_io_getevents => (Limit::Timespec(fifth), 0),
        SYS_io_uring_enter if fourth & ENTER_WITH_TIMEOUT == 0 => (Limit::None, 0),
        SYS_rt_sigtimedwait => (Limit::Timespec(third), -EAGAIN),
        SYS_semtimedop => (Limit::Timespec(fourth), -EAGAIN),
        SYS_semop => (Limit::None, 0),
        SYS_read | SYS_readv | SYS_recvfrom | SYS_recvmsg | SYS_recvmmsg | SYS_accept
        | SYS_accept4 => (Limit::Receiving, -EAGAIN),
        SYS_write | SYS_writev | SYS_sendto | SYS_sendmsg | SYS_sendmmsg => {
            (Limit::Sending, -EAGAIN)
        }
        _ => return None,
    })
}

impl Limit {
    /// `None` if that cannot be told. A call with no limit has the longest duration.
    fn read(self, task: &Task, entry: &Entry) -> Option<Duration> {
        let socket = || tracee::copy_descriptor(task.process, entry.arguments[0] as i32);
        let time = match self {
            Self::None | Self::Timespec(0) => return Some(Duration::MAX),
            Self::Milliseconds(count) => {
                return Some(
                    u64::try_from(count as i32).map_or(Duration::MAX, Duration::from_millis),
                );
            }
            Self::Timespec(at) => {
                let nanoseconds = Duration::from_nanos(task.read_word(at.checked_add(8)?)?);
                return Some(Duration::from_secs(task.read_word(at)?).saturating_add(nanoseconds));
            }
            Self::Receiving => getsockopt(&socket()?, sockopt::ReceiveTimeout).ok()?,
            Self::Sending => getsockopt(&socket()?, sockopt::SendTimeout).ok()?,
        };
        let time = Duration::new(time.tv_sec() as u64, time.tv_usec() as u32 * 1000);
        // With no limit the kernel would have started the call again, so the error is another's.
        (!time.is_zero()).then_some(time)
    }
}

#[derive(PartialEq)]
enum Stage {
    Waiting,
    /// The call has failed, and the task is on its way to its signals.
    Interrupted,
    Restarting,
}

struct Wait {
    entry: Entry,
    since: Instant,
    deadline: Option<Instant>,
    stage: Stage,
}

#[derive(Default)]
pub struct Restarts {
    /// Each task's latest call, if it is one of the listed.
    waits: HashMap<Pid, Wait>,
    /// When calls that were started again have to end.
    alarms: HashMap<Pid, Instant>,
}

impl Restarts {
    pub fn entered(&mut self, task: Pid, entry: &Entry) {
        self.alarms.remove(&task);
        match self.waits.get_mut(&task) {
            Some(wait) if wait.stage == Stage::Restarting && wait.entry == *entry => {
                wait.stage = Stage::Waiting;
                self.alarms.extend(wait.deadline.map(|deadline| (task, deadline)));
            }
            _ if limit_of(entry).is_some() => {
                let (since, stage) = (Instant::now(), Stage::Waiting);
                self.waits.insert(task, Wait { entry: *entry, since, deadline: None, stage });
            }
            _ => drop(self.waits.remove(&task)),
        }
    }

    /// The call is returning `EINTR`.
    pub fn interrupted(&mut self, task: &Task, entry: &Entry) {
        self.alarms.remove(&task.id);
        let (Some(wait), Some((limit, result))) = (self.waits.get_mut(&task.id), limit_of(entry))
        else {
            return;
        };
        let Some(limit) = limit.read(task, entry) else { return };
        // Until it has been started again, the call has the kernel's own timer.
        if wait.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            return processor::set_result(task.id, result.into());
        }
        wait.deadline = wait.since.checked_add(limit);
        // The new error means something only where the kernel looks for signals. Another thread may
        // have taken the signal by now, so make sure that the task gets there.
        if ptrace::interrupt(task.id).is_ok() {
            wait.stage = Stage::Interrupted;
            if processor::REWINDS_EARLY {
                self.trapped(task.id);
            }
        }
    }

    /// The task has stopped where the kernel looks for signals.
    pub fn trapped(&mut self, task: Pid) {
        if let Some(wait) = self.waits.get_mut(&task).filter(|it| it.stage == Stage::Interrupted) {
            wait.stage = Stage::Restarting;
            processor::set_result(task, -ERESTARTNOHAND);
        }
    }

    /// Job control has stopped the task, which fails these calls with no tracer too.
    pub fn suspended(&mut self, task: Pid) {
        if let Some(wait) = self.waits.remove(&task).filter(|it| it.stage == Stage::Restarting) {
            processor::cancel_restart(task, -ERESTARTNOHAND, wait.entry.arguments[0]);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.alarms.values().min().copied()
    }

    pub fn end_overdue(&mut self) {
        let now = Instant::now();
        for (task, _) in self.alarms.extract_if(|_, deadline| *deadline <= now) {
            let _ = ptrace::interrupt(task);
        }
    }

    pub fn forget(&mut self, task: Pid) {
        self.waits.remove(&task);
        self.alarms.remove(&task);
    }
}
