//! The ptrace requests that nix lacks, or refuses for real-time signals.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::Pid;
use rtrace_tracer_ebpf::slot;

pub use super::registers::{Entry, SyscallStop, register_set};
use crate::processor::{self, ARGUMENT, AUDIT_ARCH};

pub type Registers = [u64; slot::COUNT];

#[derive(Clone, Copy)]
pub enum Resume {
    /// Until it next enters or leaves a syscall.
    UntilSyscall,
    Untraced,
    /// Stay stopped, as job control asked, until a SIGCONT.
    Listen,
}

/// A task that was killed in the meantime needs no resuming, so there is no error to report.
pub fn resume(task: Pid, how: Resume, signal: i32) {
    let request = match how {
        Resume::UntilSyscall => libc::PTRACE_SYSCALL,
        Resume::Untraced => libc::PTRACE_DETACH,
        Resume::Listen => libc::PTRACE_LISTEN,
    };
    // SAFETY: these requests take only integers.
    unsafe { libc::ptrace(request, task.as_raw(), 0usize, signal as usize) };
}

impl Entry {
    /// The arguments in the slots that a capture names.
    pub fn registers(&self) -> Registers {
        let mut registers = [0; slot::COUNT];
        for (slot, argument) in ARGUMENT.into_iter().zip(self.arguments) {
            registers[usize::from(slot)] = argument;
        }
        registers
    }
}

/// `is_in_call` says whether the task's last such stop was an entry.
pub fn syscall_stop(task: Pid, is_in_call: bool) -> Option<SyscallStop> {
    const GET_SYSCALL_INFO: libc::c_uint = 0x420e;
    #[repr(C)]
    #[derive(Default)]
    struct Information {
        stop: u8,
        architecture: u32,
        pointers: [u64; 2],
        number_or_result: u64,
        arguments: [u64; 6],
    }
    let mut found = Information::default();
    // SAFETY: the kernel writes at most the size that it is given, and any bytes are integers.
    let size = unsafe {
        libc::ptrace(GET_SYSCALL_INFO as _, task.as_raw(), size_of_val(&found), &mut found)
    };
    if size < 0 {
        return processor::syscall_stop(task, is_in_call);
    }
    let foreign = found.architecture != AUDIT_ARCH;
    match found.stop {
        1 => Some(SyscallStop::Entry(Entry {
            number: found.number_or_result as u32,
            foreign,
            arguments: found.arguments.map(|it| if foreign { u64::from(it as u32) } else { it }),
        })),
        2 => Some(SyscallStop::Exit(found.number_or_result as i64)),
        _ => None,
    }
}

/// A task that has stopped or ended, with its wait status. Does not wait for one.
pub fn next_status() -> io::Result<Option<(Pid, i32)>> {
    let mut status = 0;
    // SAFETY: fills in an integer.
    match unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::WNOHANG) } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        task => Ok(Some((Pid::from_raw(task), status))),
    }
}

pub fn leads_process(task: Pid) -> bool {
    // SAFETY: signal 0 only checks that the thread is in that process.
    let result = unsafe { libc::syscall(libc::SYS_tgkill, task.as_raw(), task.as_raw(), 0) };
    result == 0 || Errno::last() == Errno::EPERM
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
    let handle = process_handle(process)?;
    // SAFETY: takes only integers.
    owned(unsafe { libc::syscall(libc::SYS_pidfd_getfd, handle.as_raw_fd(), descriptor, 0) })
}

/// Whether a TCP socket is closed, and its peer never acknowledged it. Leaves its error in place.
pub fn never_connected(socket: &OwnedFd) -> bool {
    const CLOSED: u8 = 7;
    const BYTES_ACKNOWLEDGED: usize = 120;
    let mut facts = [0u8; BYTES_ACKNOWLEDGED + 8];
    let (into, mut length) = (facts.as_mut_ptr().cast(), facts.len() as libc::socklen_t);
    // SAFETY: the kernel writes at most `length` bytes.
    unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, into, &mut length)
    };
    length as usize == facts.len() && facts[0] == CLOSED && facts[BYTES_ACKNOWLEDGED..] == [0; 8]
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
