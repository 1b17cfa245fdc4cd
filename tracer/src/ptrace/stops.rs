//! Waiting for tasks to stop, for a deadline, or for rtrace to stop listening.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

use crate::sys::tracee;

/// A task that was just resumed usually stops again at once. Waking from sleep for that costs
/// more than the rest of the stop.
const SPIN: Duration = Duration::from_micros(50);
/// A tree that never rests must not keep the helper from noticing its dismissal.
const BATCHES_BETWEEN_LOOKS: u32 = 4096;

pub struct Stops {
    children: SignalFd,
    /// rtrace sends nothing more, so this is readable only at its end.
    rtrace: UnixStream,
    dismissed: bool,
    batches: u32,
}

impl Stops {
    /// Call this before any thread starts.
    pub fn new(rtrace: UnixStream) -> io::Result<Self> {
        let signals = SigSet::from(Signal::SIGCHLD);
        signals.thread_block()?;
        let children = SignalFd::with_flags(&signals, SfdFlags::SFD_NONBLOCK)?;
        Ok(Self { children, rtrace, dismissed: false, batches: 0 })
    }

    pub fn is_dismissed(&self) -> bool {
        self.dismissed
    }

    /// Adds tasks and their wait statuses to `batch`, or nothing if woken for another reason.
    /// Returns false if no task is left.
    ///
    /// With `several`, it takes all that have stopped. The kernel always offers them in the same
    /// order, so a busy one could starve the rest.
    pub fn next(
        &mut self,
        batch: &mut Vec<(Pid, i32)>,
        several: bool,
        deadline: Option<Instant>,
    ) -> bool {
        self.batches = self.batches.wrapping_add(1);
        let start = Instant::now();
        if self.batches.is_multiple_of(BATCHES_BETWEEN_LOOKS) {
            self.sleep(Some(start));
        }
        loop {
            match tracee::next_status() {
                Ok(Some((id, status))) => {
                    // Only a kill or another thread's exec moves a stopped task on.
                    batch.retain(|(other, earlier)| *other != id || !libc::WIFSTOPPED(*earlier));
                    batch.push((id, status));
                    if !several {
                        return true;
                    }
                }
                _ if !batch.is_empty() => return true,
                Err(error) if error.raw_os_error() == Some(libc::ECHILD) => return false,
                _ if start.elapsed() < SPIN => std::thread::yield_now(),
                _ if self.sleep(deadline) => {}
                _ => return true,
            }
        }
    }

    /// Returns whether a task may have stopped.
    fn sleep(&mut self, deadline: Option<Instant>) -> bool {
        let mut sources = [self.children.as_fd(), self.rtrace.as_fd()]
            .map(|source| PollFd::new(source, PollFlags::POLLIN));
        let patience = deadline.map(|at| at.saturating_duration_since(Instant::now()).into());
        let _ = ppoll(&mut sources[..if self.dismissed { 1 } else { 2 }], patience, None);
        let [stopped, dismissed] = sources.map(|source| source.any() == Some(true));
        self.dismissed |= dismissed;
        !dismissed && stopped && self.children.read_signal().is_ok()
    }
}
