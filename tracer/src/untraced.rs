//! Running a command with the same care for signals and streams, and no tracer.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::command::Command;
use crate::error::{During, Error};
use crate::session::Ended;
use crate::sys::child::{Enrolment, Parked};
use crate::sys::signals::{self, Inherited};

pub struct Untraced(Inherited);

impl Untraced {
    /// Call this while no other thread runs.
    pub fn new() -> Result<Self, Error> {
        Inherited::take().map(Self).during("hold signals")
    }

    pub fn run(&self, command: &Command) -> Result<Ended, Error> {
        // No probes know this token.
        let mut child = Parked::fork(command, Enrolment::Token(0), &self.0).during("fork")?;
        child.enrol().during("start the command")?;
        let program = command.arguments.first().cloned().unwrap_or_default();
        let pid = child.release().map_err(|source| Error::Exec { program, source })?;
        let interrupted = AtomicBool::new(false);
        let status = signals::wait(pid, &interrupted).during("wait for the command")?;
        Ok(Ended { status, interrupted: interrupted.load(Ordering::SeqCst) })
    }
}
