//! arm64, whose 32-bit calls are those of ARM.

use nix::sys::ptrace;
use nix::unistd::Pid;
use rtrace_tracer_ebpf::slot;

use crate::sys::registers::{Entry, SyscallStop, register_set};

/// glibc's loader, and musl's.
pub const LOADERS: [&str; 2] = ["/lib/ld-linux-aarch64.so.1", "/lib/ld-musl-aarch64.so.1"];
pub const AUDIT_ARCH: u32 = 0xc000_00b7;

/// The slots of a syscall's six arguments. All but the first are their places in `pt_regs`.
pub const ARGUMENT: [u8; 6] = [slot::FIRST, 1, 2, 3, 4, 5];
/// Where the kernel keeps a syscall's number and first argument, and a function's first argument.
pub const SYSCALL_NUMBER: &str = "pt_regs.syscallno";
pub const SYSCALL_ARGUMENT: &str = "pt_regs.orig_x0";
pub const FUNCTION_ARGUMENT: &str = "pt_regs.regs";
/// The member and the bit that mark a 32-bit call.
pub const FOREIGN_STATUS: (&str, u32) = ("task_struct.thread_info.flags", 1 << 22);

pub const FOREIGN_EXECVEAT: u32 = 387;

/// Only a 32-bit program can make such a call, so any of them is a gap.
pub fn is_foreign_wanted(_number: u32) -> bool {
    true
}

/// Whether the kernel readies a call to start again before it stops for a signal, and not after.
pub const REWINDS_EARLY: bool = true;
/// Requests that read a whole set of registers.
pub const REGISTER_REQUESTS: &[(u32, i32)] = &[];

/// libc's names, with a number for each call that any processor has. Those that arm64 lacks are negative.
#[allow(non_upper_case_globals, reason = "libc's names")]
pub mod names {
    pub use libc::*;

    macro_rules! absent {
        ($number:expr;) => {};
        ($number:expr; $name:ident $($rest:ident)*) => {
            pub const $name: libc::c_long = $number;
            absent!($number - 1; $($rest)*);
        };
    }
    absent!(-2;
        SYS_access SYS_chmod SYS_chown SYS_creat SYS_epoll_wait SYS_futimesat SYS_getdents
        SYS_lchown SYS_link SYS_lstat SYS_mkdir SYS_mknod SYS_open SYS_readlink SYS_rename
        SYS_rmdir SYS_stat SYS_symlink SYS_unlink SYS_uselib SYS_utime SYS_utimes
    );
}

/// For kernels before 5.3, which do not say what a stop is.
pub fn syscall_stop(task: Pid, _is_in_call: bool) -> Option<SyscallStop> {
    let size = size_of::<libc::user_regs_struct>();
    let bytes = register_set(task, libc::NT_PRSTATUS as u64, size).ok()?;
    let foreign = bytes.len() < size;
    // During the stop, the kernel uses one register to say whether it is an exit.
    let (words, number, is_exit) = if foreign {
        let words = bytes.as_chunks().0.iter().map(|it| u32::from_ne_bytes(*it).into());
        (Vec::from_iter(words), 7, 12)
    } else {
        (Vec::from_iter(bytes.as_chunks().0.iter().map(|it| u64::from_ne_bytes(*it))), 8, 7)
    };
    Some(match words.get(is_exit)? {
        0 => {
            let (number, arguments) = (words[number] as u32, *words.first_chunk()?);
            SyscallStop::Entry(Entry { number, foreign, arguments })
        }
        _ => SyscallStop::Exit(words[0] as i64),
    })
}

fn change_registers(task: Pid, change: impl FnOnce(&mut libc::user_regs_struct)) {
    if let Ok(mut registers) = ptrace::getregs(task) {
        change(&mut registers);
        let _ = ptrace::setregs(task, registers);
    }
}

/// For a task that is entering a call. A 32-bit one is a gap already, and is left alone.
pub fn set_first_argument(task: Pid, foreign: bool, value: u64) {
    if !foreign {
        change_registers(task, |it| it.regs[0] = value);
    }
}

/// The result has taken the argument's place, so there is nothing to restore.
pub fn restore_first_argument(_task: Pid, _foreign: bool, _value: u64) {}

/// Sets what the call that a task is leaving returns.
pub fn set_result(task: Pid, result: i64) {
    change_registers(task, |it| it.regs[0] = result as u64);
}

/// If a task was told by the result `restart` to start its call again, makes that fail instead.
pub fn cancel_restart(task: Pid, _restart: i64, first_argument: u64) {
    const SVC: u32 = 0xd400_0001;
    change_registers(task, |it| {
        let is_at_call = ptrace::read(task, it.pc as _).is_ok_and(|word| word as u32 == SVC);
        if is_at_call && it.regs[0] == first_argument {
            (it.pc, it.regs[0]) = (it.pc + 4, -i64::from(libc::EINTR) as u64);
        }
    });
}
