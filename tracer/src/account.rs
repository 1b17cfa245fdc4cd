//! What the system knows of a user.
//!
//! Its own programs are asked, since a static binary cannot load the modules that reach a directory service.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use bstr::ByteSlice;
use nix::unistd::{Gid, Uid};

/// They run as root, so the caller's `PATH` has no say. The last folder is that of NixOS.
const SYSTEM_PATH: &str = "/usr/bin:/bin:/run/current-system/sw/bin";

pub struct Account {
    pub name: OsString,
    pub home: OsString,
    pub groups: Vec<Gid>,
}

impl Account {
    /// `None` if no account has that number.
    pub fn of(user: Uid) -> io::Result<Option<Self>> {
        let entry = ask("getent", &["passwd".as_ref(), user.to_string().as_ref()])?;
        let fields = Vec::from_iter(entry.split_str(":").map(OsStr::from_bytes));
        let [name, _, _, _, _, home, ..] = fields[..] else { return Ok(None) };
        let groups = ask("id", &["-G".as_ref(), "--".as_ref(), name])?;
        let groups = groups.fields_with(char::is_whitespace);
        let groups = groups.filter_map(|it| Some(Gid::from_raw(it.to_str().ok()?.parse().ok()?)));
        Ok(Some(Self { name: name.into(), home: home.into(), groups: groups.collect() }))
    }
}

fn ask(program: &str, arguments: &[&OsStr]) -> io::Result<Vec<u8>> {
    let output =
        Command::new(program).args(arguments).env_clear().env("PATH", SYSTEM_PATH).output();
    let failure = |error| io::Error::other(format!("cannot run {program} from /usr/bin: {error}"));
    Ok(output.map_err(failure)?.stdout)
}
