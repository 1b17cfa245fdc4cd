//! What the registers of a stopped task say.

use nix::errno::Errno;
use nix::unistd::Pid;

/// A syscall as a task asks for it.
#[derive(Clone, Copy, PartialEq)]
pub struct Entry {
    pub number: u32,
    /// A 32-bit call, whose number is from another table.
    pub foreign: bool,
    pub arguments: [u64; 6],
}

pub enum SyscallStop {
    Entry(Entry),
    Exit(i64),
}

/// Up to `room` bytes of one of a task's sets of registers.
pub fn register_set(task: Pid, set: u64, room: usize) -> nix::Result<Vec<u8>> {
    let mut bytes = vec![0u8; room];
    let mut buffer = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: room };
    // SAFETY: the kernel writes within the buffer, and then how much that was.
    Errno::result(unsafe {
        libc::ptrace(libc::PTRACE_GETREGSET, task.as_raw(), set, &mut buffer)
    })?;
    bytes.truncate(buffer.iov_len);
    Ok(bytes)
}
