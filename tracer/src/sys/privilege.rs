//! Becoming the user who asked for the run.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;
use caps::CapSet;
use nix::errno::Errno;
use nix::unistd::{Gid, Uid, getegid, geteuid, getgid, getuid, setgroups, setresgid, setresuid};

use crate::account::Account;
use crate::error::{During, Error};

/// Gives up, for good, whatever `sudo`, setuid or file capabilities lent to this process.
/// Root who did not come through `sudo` stays root.
///
/// Call this before any thread starts: capabilities belong to a thread, and the environment changes.
pub fn drop_privileges() -> Result<(), Error> {
    #[cfg(target_env = "gnu")]
    look_up_users_in_files();
    // SAFETY: reads the auxiliary vector.
    if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
        shed_file_privileges().during("give up privileges")?;
        restore_environment().during("read the environment")?;
    }
    let number = |name| std::env::var(name).ok()?.parse::<u32>().ok();
    match (getuid().is_root(), number("SUDO_UID"), number("SUDO_GID")) {
        (true, Some(user @ 1..), Some(group)) => {
            become_user(user.into(), group.into()).during("become the user who ran sudo")
        }
        _ => Ok(()),
    }
}

fn shed_file_privileges() -> io::Result<()> {
    // A traced process is lent nothing, and must stay readable to its tracer.
    let has_none = caps::read(None, CapSet::Permitted).is_ok_and(|set| set.is_empty());
    if has_none && (geteuid(), getegid()) == (getuid(), getgid()) {
        return Ok(());
    }
    setresgid(getgid(), getgid(), getgid())?;
    setresuid(getuid(), getuid(), getuid())?;
    caps::clear(None, CapSet::Effective).map_err(io::Error::other)?;
    caps::clear(None, CapSet::Permitted).map_err(io::Error::other)?;
    // The user must not reach the probes' descriptors through a debugger.
    Ok(nix::sys::prctl::set_dumpable(false)?)
}

/// glibc hides `TMPDIR`, `LD_LIBRARY_PATH` and more from a privileged program, but only by
/// removing their pointers. The strings are still where the kernel put them.
fn restore_environment() -> io::Result<()> {
    let own = procfs::process::Process::myself().and_then(|own| own.stat());
    let own = own.map_err(io::Error::other)?;
    let (Some(start @ 1..), Some(end)) = (own.env_start, own.env_end) else {
        return Err(io::ErrorKind::NotFound.into());
    };
    // SAFETY: the kernel says that this part of the first stack holds the strings.
    let strings = unsafe { std::slice::from_raw_parts(start as *const u8, (end - start) as usize) };
    for (name, value) in strings.split_str(b"\0").filter_map(|entry| entry.split_once_str("=")) {
        if !name.is_empty() && std::env::var_os(OsStr::from_bytes(name)).is_none() {
            set_variable(OsStr::from_bytes(name), OsStr::from_bytes(value));
        }
    }
    Ok(())
}

fn become_user(user: Uid, group: Gid) -> io::Result<()> {
    match setresgid(group, group, group) {
        // The variables came from outside this user namespace, where that user does not exist.
        Err(Errno::EINVAL) => return Ok(()),
        other => other?,
    }
    let account = match is_static().then(|| Account::from_programs(user, group)).flatten() {
        None => Account::from_library(user, group)?,
        found => found,
    };
    setgroups(account.as_ref().map_or(&[group], |it| &it.groups))?;
    setresuid(user, user, user)?;
    nix::sys::prctl::set_dumpable(false)?;
    if let Some(account) = account {
        set_variable("HOME".as_ref(), &account.home);
        set_variable("USER".as_ref(), &account.name);
        set_variable("LOGNAME".as_ref(), &account.name);
    }
    Ok(())
}

fn is_static() -> bool {
    // SAFETY: reads the auxiliary vector, which says where the loader is.
    unsafe { libc::getauxval(libc::AT_BASE) == 0 }
}

/// In a static binary, glibc would otherwise load the system's modules, which belong to another glibc.
#[cfg(target_env = "gnu")]
fn look_up_users_in_files() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for database in [c"passwd", c"group", c"initgroups"].into_iter().filter(|_| is_static()) {
        // SAFETY: takes two strings, and the process has one thread.
        unsafe { __nss_configure_lookup(database.as_ptr(), c"files".as_ptr()) };
    }
}

fn set_variable(name: &OsStr, value: &OsStr) {
    // SAFETY: the process has one thread, as `drop_privileges` demands.
    unsafe { std::env::set_var(name, value) }
}
