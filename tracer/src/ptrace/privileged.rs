//! Telling whether a program would gain privileges. The kernel withholds them from a traced process.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;
use caps::{CapSet, Capability};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{AccessFlags, access};
use procfs::process::Status;

use super::exec_call::ExecCall;
use super::task::Task;
use crate::sys::tracee::{self, Entry};

/// How many `#!` lines the kernel follows, and how much of each it reads.
const INTERPRETERS: usize = 5;
const LINE_BYTES: u64 = 256;

/// A tracer with this capability takes nothing away.
static MAY_TRACE_ANYONE: LazyLock<bool> = LazyLock::new(|| {
    caps::has_cap(None, CapSet::Effective, Capability::CAP_SYS_PTRACE).unwrap_or(false)
});

pub enum Outlook {
    Ordinary,
    /// With a path by which this process reaches the binary.
    Privileged(PathBuf),
    /// The task hides its memory, so it could be starting anything.
    Unreadable,
}

/// For an exec that is about to begin.
pub fn outlook(task: &Task, entry: &Entry) -> Outlook {
    if *MAY_TRACE_ANYONE {
        return Outlook::Ordinary;
    }
    let call = ExecCall::new(entry);
    let Some(name) = task.read_string(call.name) else {
        let is_hidden = task.link("cwd").is_none();
        return if is_hidden && can_gain(task) { Outlook::Unreadable } else { Outlook::Ordinary };
    };
    let mut program = reach(task, &call.start(&name), &name);
    for _ in 0..=INTERPRETERS {
        let Ok(file) = std::fs::metadata(&program) else { break };
        match file.is_file().then(|| interpreter(&program)) {
            Some(Some(name)) => program = reach(task, "cwd", &name),
            Some(None)
                if grants(task, &program, &file) && access(&program, AccessFlags::X_OK).is_ok() =>
            {
                return Outlook::Privileged(program);
            }
            _ => break,
        }
    }
    Outlook::Ordinary
}

/// For an exec that has happened, which [`outlook`] may have misjudged.
pub fn was_denied(task: &Task) -> bool {
    !*MAY_TRACE_ANYONE
        && task.metadata("exe").is_some_and(|file| grants(task, &task.folder.join("exe"), &file))
}

/// A path for this process to what `name` is for the task.
fn reach(task: &Task, start: &str, name: &[u8]) -> PathBuf {
    let own = [("/proc/self/", ""), ("/proc/thread-self/", ""), ("/dev/fd/", "fd"), ("/", "root")];
    let mut places = own.iter();
    let found = places.find_map(|(it, start)| Some((*start, name.strip_prefix(it.as_bytes())?)));
    let (start, rest) = found.unwrap_or((start, name));
    let mut path = task.folder.join(start);
    path.extend(rest.split_str("/").filter(|part| !part.is_empty()).map(OsStr::from_bytes));
    path
}

fn interpreter(script: &Path) -> Option<Vec<u8>> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(script).ok()?;
    let mut start = Vec::with_capacity(LINE_BYTES as usize);
    file.take(LINE_BYTES).read_to_end(&mut start).ok()?;
    let line = start.strip_prefix(b"#!")?.lines().next()?;
    Some(line.fields_with(|it| matches!(it, ' ' | '\t')).next()?.into())
}

fn grants(task: &Task, path: &Path, file: &Metadata) -> bool {
    const SETGID: u32 = libc::S_ISGID | libc::S_IXGRP;
    let differs = |id: fn(Status) -> u32, new| task.status().is_some_and(|it| id(it) != new);
    // rtrace's own capabilities are for loading the probes, and `rtrace case` must stay in view.
    let is_rtrace = || {
        let own = std::fs::metadata("/proc/self/exe");
        own.is_ok_and(|own| (own.dev(), own.ino()) == (file.dev(), file.ino()))
    };
    let has_more = file.mode() & libc::S_ISUID != 0 && differs(|it| it.ruid, file.uid())
        || file.mode() & SETGID == SETGID && differs(|it| it.rgid, file.gid())
        || tracee::attribute(path, c"security.capability").is_some() && !is_rtrace();
    has_more
        && can_gain(task)
        && !statvfs(path).is_ok_and(|mount| mount.flags().contains(FsFlags::ST_NOSUID))
}

/// Whether being traced is all that keeps the task from a program's privileges.
fn can_gain(task: &Task) -> bool {
    let is_root = |it: &Status| it.ruid == 0 && it.capeff & Capability::CAP_SETUID.bitmask() != 0;
    // The tracer has every capability in a user namespace that its user made.
    let own = std::fs::read_link("/proc/self/ns/user").unwrap_or_default();
    let is_below = task.link("ns/user").is_some_and(|it| it != own.as_os_str().as_bytes());
    !is_below && !task.status().is_some_and(|it| is_root(&it) || it.nonewprivs == Some(1))
}
