//! Starting rtrace again as one of its helper processes.

use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};

pub const LOADER: &str = "__load-probes";
pub const PTRACE: &str = "__ptrace";
pub const CLOSER: &str = "__close";
pub const WAKER: &str = "__wake";

/// The command that starts a helper, with no output.
pub fn command(name: &str) -> Command {
    let mut helper = Command::new("/proc/self/exe");
    std::os::unix::process::CommandExt::arg0(&mut helper, "rtrace").arg(name);
    helper.stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/");
    helper
}

/// Spares this process the wait for a descriptor that is slow to close.
pub fn close_elsewhere(descriptor: OwnedFd) {
    let mut helper = command(CLOSER);
    let child = helper.stdin(Stdio::piped()).stdout(descriptor).spawn();
    // The helper exits when its input ends, and by then its copy must be the last.
    drop(helper);
    drop(child);
}
