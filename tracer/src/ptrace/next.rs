//! What becomes of a task whose stop has been dealt with.

use crate::sys::tracee::Resume;

#[derive(Clone, Copy)]
pub enum Next {
    Resume(Resume, i32),
    /// It has been let go, or waits for another task to stop.
    Settled,
}

pub const GO_ON: Next = Next::Resume(Resume::UntilSyscall, 0);
