//! Every system interface that needs `unsafe`.
#![allow(unsafe_code, reason = "this module wraps the calls that no crate offers safely")]

pub mod child;
pub mod privilege;
pub mod registers;
pub mod signals;
pub mod tracee;

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{ForkResult, dup2_stderr, dup2_stdin, dup2_stdout, fork, setsid};

/// Shows the probes a token.
pub fn handshake(token: u64) {
    // SAFETY: `getsid` takes an integer and changes nothing.
    unsafe { libc::syscall(crate::syscalls::HANDSHAKE, token) };
}

/// A file of the kernel's that never changes. A read gives a page at a time, and Linux 6.16 can map it.
pub fn kernel_file(path: &str) -> io::Result<Box<dyn Deref<Target = [u8]>>> {
    let file = File::open(path)?;
    // SAFETY: nothing can write to the file.
    match unsafe { memmap2::MmapOptions::new().map_copy_read_only(&file) } {
        Ok(mapped) => Ok(Box::new(mapped)),
        Err(_) => Ok(Box::new(std::fs::read(path)?)),
    }
}

/// A copy of this process's uprobe link, whose descriptor aya keeps to itself.
/// Call this while the process has one thread.
pub fn copy_perf_link() -> Option<OwnedFd> {
    std::fs::read_dir("/proc/self/fdinfo").ok()?.flatten().find_map(|entry| {
        let descriptor = entry.file_name().to_str()?.parse().ok()?;
        let information = std::fs::read_to_string(entry.path()).ok()?;
        information.lines().find(|line| *line == "link_type:\tperf")?;
        // SAFETY: it was open just now, and no other thread could close it.
        unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned().ok()
    })
}

/// The open flags of a descriptor that a child would inherit.
pub fn inheritable_flags(descriptor: RawFd) -> Option<i32> {
    // SAFETY: these requests only read flags, and fail on a number that is not open.
    unsafe {
        (libc::fcntl(descriptor, libc::F_GETFD) == 0)
            .then(|| libc::fcntl(descriptor, libc::F_GETFL))
    }
}

/// Closes what a helper inherited from rtrace's caller, who may be waiting for a pipe to close.
/// Call this before the process opens anything.
pub fn close_inherited() {
    let Ok(entries) = std::fs::read_dir("/proc/self/fd") else { return };
    let open: Vec<RawFd> =
        entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: nothing in this process owns these yet.
        unsafe { libc::close(descriptor) };
    }
}

/// Goes on in a child with no terminal, while the parent exits. Call this before any thread.
pub fn detach() -> io::Result<()> {
    SigSet::from(Signal::SIGHUP).thread_block()?;
    // SAFETY: the process has one thread.
    if let ForkResult::Parent { .. } = unsafe { fork() }? {
        std::process::exit(0);
    }
    setsid()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null)?;
    dup2_stdout(&null)?;
    Ok(dup2_stderr(&null)?)
}
