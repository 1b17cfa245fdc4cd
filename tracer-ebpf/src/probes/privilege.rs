//! Keeping from the user what a process does with privileges that they lack.
//!
//! Only an exec gives a process more than it had, so that is where it is judged.
#![allow(unsafe_code, reason = "a global is raw memory")]

use rtrace_tracer_ebpf::Inode;

use crate::{kernel, offset, setting};

#[repr(C)]
#[derive(Clone, Copy)]
struct Credentials {
    namespace: u64,
    capabilities: u64,
    user: u32,
    group: u32,
}

/// Those of the command before its exec. The namespace is zero until it has enrolled.
static mut USER: Credentials = Credentials { namespace: 0, capabilities: 0, user: 0, group: 0 };

#[inline(always)]
fn user() -> Credentials {
    // SAFETY: an aligned read of a static.
    unsafe { (&raw const USER).read_volatile() }
}

/// `user` says which of the process's users to take.
#[inline(always)]
fn current(user: u64) -> Credentials {
    let credentials: u64 = kernel::read(kernel::task() + offset!(task_credentials));
    Credentials {
        namespace: kernel::read(credentials + offset!(credentials_namespace)),
        capabilities: kernel::read(credentials + offset!(credentials_capabilities)),
        user: kernel::read(credentials + user),
        group: kernel::read(credentials + offset!(credentials_effective_group)),
    }
}

/// Takes this process for the user's command. Returns false if there is one already.
#[inline(always)]
pub fn enrol() -> bool {
    let is_first = user().namespace == 0;
    if is_first {
        // SAFETY: an aligned write of a static, before any probe has a reason to read it.
        unsafe { (&raw mut USER).write_volatile(current(offset!(credentials_user))) };
    }
    is_first
}

/// Whether the program that this process has just started is out of the user's reach.
#[inline(always)]
pub fn is_beyond_user(binprm: u64, program: &Inode) -> bool {
    const UNREADABLE: u32 = 1;
    let (user, now) = (user(), current(offset!(credentials_effective_user)));
    if user.user == 0 {
        return false;
    }
    // The names that it uses would give away what is in its file.
    if kernel::read::<u32>(binprm + offset!(binprm_flags)) & UNREADABLE != 0 {
        return true;
    }
    // A user namespace holds no power that the user who made it lacks.
    if now.namespace != user.namespace {
        return false;
    }
    // rtrace gives up its own capabilities as it starts, and `rtrace case` must stay in view.
    now.user != user.user
        || now.group != user.group
        || now.capabilities & !user.capabilities != 0 && !is_rtrace(program)
}

/// No user can give a privileged file a ctime of their choice.
#[inline(always)]
fn is_rtrace(program: &Inode) -> bool {
    let own = setting!(own_program);
    program.size == own.size
        && program.changed_seconds == own.changed_seconds
        && program.changed_nanoseconds == own.changed_nanoseconds
}
