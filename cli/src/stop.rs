//! Ctrl-C and SIGTERM, for a command that starts others and has to wait for them.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::exit::Exit;

/// A terminal signals the child too. Anyone else may have signalled only this process.
const GRACE: Duration = Duration::from_secs(2);

pub struct Stop(Arc<AtomicUsize>);

impl Stop {
    pub fn listen() -> std::io::Result<Self> {
        let signal = Arc::new(AtomicUsize::new(0));
        for number in [Signal::SIGINT, Signal::SIGTERM] {
            signal_hook::flag::register_usize(number as i32, signal.clone(), number as usize)?;
        }
        Ok(Self(signal))
    }

    pub fn signal(&self) -> Option<i32> {
        Some(self.0.load(Ordering::SeqCst) as i32).filter(|signal| *signal != 0)
    }

    pub fn exit(&self) -> Option<Exit> {
        self.signal().map(|signal| Exit::Like(ExitStatus::from_raw(signal)))
    }

    /// Call this again and again while a child runs. `since` starts as `None`.
    pub fn pass_on(&self, child: &Child, since: &mut Option<Instant>) {
        if self.signal().is_some() && since.get_or_insert_with(Instant::now).elapsed() > GRACE {
            let _ = kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM);
            *since = None;
        }
    }
}
