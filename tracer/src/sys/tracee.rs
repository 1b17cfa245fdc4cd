//! The ptrace requests that nix lacks, or refuses for real-time signals.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::unistd::Pid;
use rtrace_tracer_ebpf::slot;

pub type Registers = [u64; slot::COUNT];

#[derive(Clone, Copy)]
pub enum Resume {
    Freely,
    UntilSyscallExit,
    /// Stay stopped, as job control asked, until a SIGCONT.
    Listen,
}

/// A task that was killed in the meantime needs no resuming, so there is no error to report.
pub fn resume(task: Pid, how: Resume, signal: i32) {
    let request = match how {
        Resume::Freely => libc::PTRACE_CONT,
        Resume::UntilSyscallExit => libc::PTRACE_SYSCALL,
        Resume::Listen => libc::PTRACE_LISTEN,
    };
    // SAFETY: these requests take only integers.
    unsafe { libc::ptrace(request, task.as_raw(), 0usize, signal as usize) };
}

pub fn registers(task: Pid) -> Option<Registers> {
    const _: () = assert!(size_of::<libc::user_regs_struct>() <= slot::RESULT as usize * 8);
    let mut registers = [0; slot::COUNT];
    // SAFETY: the kernel writes a `user_regs_struct`, which fits.
    let result =
        unsafe { libc::ptrace(libc::PTRACE_GETREGS, task.as_raw(), 0usize, &mut registers) };
    (result == 0).then_some(registers)
}

/// The next task that stopped or ended, with its wait status.
pub fn wait_any(block: bool) -> io::Result<Option<(Pid, i32)>> {
    let mut status = 0;
    let flags = libc::__WALL | if block { 0 } else { libc::WNOHANG };
    // SAFETY: fills in an integer.
    match unsafe { libc::waitpid(-1, &mut status, flags) } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        task => Ok(Some((Pid::from_raw(task), status))),
    }
}

pub fn leads_process(task: Pid) -> bool {
    // SAFETY: signal 0 only checks that the thread is in that process.
    let result = unsafe { libc::syscall(libc::SYS_tgkill, task.as_raw(), task.as_raw(), 0) };
    result == 0 || nix::errno::Errno::last() == nix::errno::Errno::EPERM
}

fn owned(result: libc::c_long) -> Option<OwnedFd> {
    // SAFETY: the callers pass the result of a call that makes a new descriptor.
    (result >= 0).then(|| unsafe { OwnedFd::from_raw_fd(result as RawFd) })
}

pub fn process_handle(process: Pid) -> Option<OwnedFd> {
    // SAFETY: takes only integers.
    owned(unsafe { libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0) })
}

pub fn copy_descriptor(process: Pid, descriptor: RawFd) -> Option<OwnedFd> {
    use std::os::fd::AsRawFd;
    let handle = process_handle(process)?;
    // SAFETY: takes only integers.
    owned(unsafe { libc::syscall(libc::SYS_pidfd_getfd, handle.as_raw_fd(), descriptor, 0) })
}

/// A short extended attribute.
pub fn attribute(path: &Path, name: &CStr) -> Option<Vec<u8>> {
    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    let mut value = [0u8; 64];
    // SAFETY: the kernel writes at most the buffer's length.
    let length = unsafe {
        libc::getxattr(path.as_ptr(), name.as_ptr(), value.as_mut_ptr().cast(), value.len())
    };
    Some(value.get(..usize::try_from(length).ok()?)?.into())
}
