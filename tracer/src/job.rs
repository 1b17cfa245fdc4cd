//! rtrace and its command as one job: a signal to the group arrives once, and they stop together.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill, raise};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getppid};

use crate::helper_command;
use crate::ptrace::Task;

const WAKER_MILLISECONDS: u8 = 20;

/// A signal does not say whether it was sent to one process or to its group. So an idle process
/// sits in rtrace's group with the same signals blocked, and collects those that the group gets.
///
/// It is not a copy of rtrace, which `pkill rtrace` would signal too.
pub struct Witness {
    /// Ends when its input closes, and is reaped with the orphans.
    process: Option<Child>,
    /// What earlier witnesses got, and rtrace has not yet asked about.
    collected: u64,
}

impl Witness {
    /// Call this with the signals blocked.
    pub fn start() -> Self {
        let mut idle = Command::new("/bin/cat");
        idle.env_clear().current_dir("/");
        idle.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self { process: idle.spawn().ok(), collected: 0 }
    }

    /// Whether a signal that rtrace got went to the whole group. The kernel signals a group's
    /// youngest member first, so the witness has it by then.
    pub fn saw(&mut self, signal: Signal) -> bool {
        let witness = self.process.as_ref().map(|it| Task::of(Pid::from_raw(it.id() as i32)));
        let pending = witness.and_then(|task| task.status()).map(|status| status.shdpnd);
        if let Some(pending @ 1..) = pending {
            *self = Self { collected: self.collected | pending, ..Self::start() };
        }
        let bit = 1 << (signal as u32 - 1);
        let saw = self.collected & bit != 0;
        self.collected &= !bit;
        saw
    }
}

/// Stops rtrace, as its command has stopped, and returns when either has been continued.
pub fn stop_with(command: Pid) {
    // The first process of a PID namespace cannot stop itself.
    if Pid::this().as_raw() == 1 {
        return;
    }
    let mut waker = helper_command::command(helper_command::WAKER);
    waker.arg(command.to_string()).process_group(0).stdin(Stdio::piped());
    let Ok(_waker) = waker.spawn() else { return };
    let _ = raise(Signal::SIGSTOP);
    let changes = WaitPidFlag::WCONTINUED | WaitPidFlag::WSTOPPED | WaitPidFlag::WEXITED;
    let peek = WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    if waitid(Id::Pid(command), changes | peek) == Ok(WaitStatus::StillAlive) {
        let _ = kill(command, Signal::SIGCONT);
    }
}

/// Continues rtrace if its command is continued alone, or killed. Returns when the input closes.
pub fn serve_waker(command: Pid) -> io::Result<()> {
    let (rtrace, command, input) = (getppid(), Task::of(command), io::stdin());
    while poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], WAKER_MILLISECONDS)? == 0 {
        if !command.is_stopped() {
            kill(rtrace, Signal::SIGCONT)?;
        }
    }
    Ok(())
}
