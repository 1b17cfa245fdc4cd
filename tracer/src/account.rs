//! What the system knows of a user.

use std::ffi::{CString, OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use nix::unistd::{Gid, Uid, User, getgrouplist};

/// Its programs run as root, so the caller's `PATH` has no say. The last folder is that of NixOS.
const SYSTEM_PATH: &str = "/usr/bin:/bin:/run/current-system/sw/bin";

pub struct Account {
    pub name: OsString,
    pub home: OsString,
    pub groups: Vec<Gid>,
}

impl Account {
    /// `None` if no account has that number.
    pub fn from_library(user: Uid, group: Gid) -> io::Result<Option<Self>> {
        let Some(User { name, dir, .. }) = User::from_uid(user)? else { return Ok(None) };
        let groups = getgrouplist(&CString::new(name.as_str())?, group)?;
        Ok(Some(Self { name: name.into(), home: dir.into(), groups }))
    }

    /// For a static binary, which cannot load the modules that reach a directory service.
    pub fn from_programs(user: Uid, group: Gid) -> Option<Self> {
        let entry = ask("getent", &["passwd".as_ref(), user.to_string().as_ref()])?;
        let fields = Vec::from_iter(entry.split_str(":").map(OsStr::from_bytes));
        let [name, _, _, _, _, home, ..] = fields[..] else { return None };
        let groups = ask("id", &["-G".as_ref(), "--".as_ref(), name])?;
        let groups =
            groups.to_str().ok()?.split_whitespace().map(|it| it.parse().ok().map(Gid::from_raw));
        let mut groups = groups.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())?;
        groups.extend((!groups.contains(&group)).then_some(group));
        Some(Self { name: name.into(), home: home.into(), groups })
    }
}

fn ask(program: &str, arguments: &[&OsStr]) -> Option<Vec<u8>> {
    let mut command = Command::new(program);
    command.args(arguments).env_clear().env("PATH", SYSTEM_PATH);
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let mut answer = Vec::new();
    let read = child.stdout.take()?.read_to_end(&mut answer);
    // If rtrace's caller ignores SIGCHLD, there is no status to get.
    let _ = child.wait();
    read.ok().map(|_| answer)
}
