//! x86-64, whose 32-bit calls are those of i386.

use libc::c_long;
use nix::sys::ptrace;
use nix::unistd::Pid;
use rtrace_tracer_ebpf::slot;

use crate::sys::registers::{Entry, SyscallStop};

/// glibc's loader, and musl's.
pub const LOADERS: [&str; 2] = ["/lib64/ld-linux-x86-64.so.2", "/lib/ld-musl-x86_64.so.1"];
pub const AUDIT_ARCH: u32 = 0xc000_003e;

/// The slots of a syscall's six arguments. All but the first are their places in `pt_regs`.
pub const ARGUMENT: [u8; 6] = [slot::FIRST, 13, 12, 7, 9, 8];
/// Where the kernel keeps a syscall's number and first argument, and a function's first argument.
pub const SYSCALL_NUMBER: &str = "pt_regs.orig_ax";
pub const SYSCALL_ARGUMENT: &str = "pt_regs.di";
pub const FUNCTION_ARGUMENT: &str = "pt_regs.di";
/// The member and the bit that mark a 32-bit call.
pub const FOREIGN_STATUS: (&str, u32) = ("task_struct.thread_info.status", 2);

pub const FOREIGN_EXECVEAT: u32 = 358;
/// The earlier i386 syscalls that do what one of those that rtrace records does, but for `mmap`,
/// which follows an open, and the writes, which follow a connect.
const FOREIGN: &[u32] = &[
    5, 8, 9, 10, 11, 12, 14, 15, 16, 18, 21, 22, 30, 33, 38, 39, 40, 51, 52, 61, 83, 84, 85, 86,
    87, 89, 92, 94, 99, 102, 106, 107, 117, 133, 141, 182, 193, 195, 196, 198, 212, 217, 220, 226,
    227, 229, 230, 232, 233, 235, 236, 268, 271, 277, 292, 295, 296, 297, 298, 299, 300, 301, 302,
    303, 304, 305, 306, 307, 310, 320, 337, 339, 341, 342, 345, 346, 353, 358, 361, 362, 363, 369,
    370, 372, 383, 395, 397, 399, 400, 401, 412, 417,
];

/// For a number that means another call in the 64-bit table.
pub fn is_foreign_wanted(number: u32) -> bool {
    FOREIGN.contains(&number)
}

/// Whether the kernel readies a call to start again before it stops for a signal, and not after.
pub const REWINDS_EARLY: bool = false;
/// Requests that read a whole set of registers.
pub const REGISTER_REQUESTS: &[(u32, i32)] =
    &[(libc::PTRACE_GETREGS, libc::NT_PRSTATUS), (libc::PTRACE_GETFPREGS, libc::NT_FPREGSET)];

/// libc's names, with a number for each call that any processor has.
pub use libc as names;

/// For kernels before 5.3, which do not say what a stop is.
pub fn syscall_stop(task: Pid, is_in_call: bool) -> Option<SyscallStop> {
    const FOREIGN_SEGMENT: u64 = 0x23;
    /// `int 0x80`, by which a 64-bit program makes a 32-bit call.
    const FOREIGN_INSTRUCTION: u16 = 0x80cd;
    let it = ptrace::getregs(task).ok()?;
    if is_in_call || it.rax as i64 != -i64::from(libc::ENOSYS) {
        return Some(SyscallStop::Exit(it.rax as i64));
    }
    let instruction = ptrace::read(task, it.rip.wrapping_sub(2) as _);
    let foreign = it.cs == FOREIGN_SEGMENT
        || instruction.is_ok_and(|word| word as u16 == FOREIGN_INSTRUCTION);
    let arguments = if foreign {
        [it.rbx, it.rcx, it.rdx, it.rsi, it.rdi, it.rbp].map(|word| u64::from(word as u32))
    } else {
        [it.rdi, it.rsi, it.rdx, it.r10, it.r8, it.r9]
    };
    Some(SyscallStop::Entry(Entry { number: it.orig_rax as u32, foreign, arguments }))
}

fn set_register(task: Pid, index: i32, value: u64) {
    let _ = ptrace::write_user(task, (index * 8) as _, value as c_long);
}

/// For a task that is entering a call.
pub fn set_first_argument(task: Pid, foreign: bool, value: u64) {
    set_register(task, if foreign { libc::RBX } else { libc::RDI }, value);
}

/// For a task that is leaving a call, and expects the register to be as it was.
pub fn restore_first_argument(task: Pid, foreign: bool, value: u64) {
    set_first_argument(task, foreign, value);
}

/// Sets what the call that a task is leaving returns.
pub fn set_result(task: Pid, result: i64) {
    set_register(task, libc::RAX, result as u64);
}

/// If a task was told by the result `restart` to start its call again, makes that fail instead.
pub fn cancel_restart(task: Pid, restart: i64, _first_argument: u64) {
    if ptrace::read_user(task, (libc::RAX * 8) as _) == Ok(restart) {
        set_result(task, (-libc::EINTR).into());
    }
}
