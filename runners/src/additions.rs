//! The variables in which rtrace puts an entry beside the user's, and how a test gets rid of it.
//!
//! A JVM says on stderr that it has picked up an agent, so a test that starts one could notice.
//! Each plugin does in its own language what `leftovers` does.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::Command;

use bstr::ByteSlice;

use crate::{injection, selection};

/// Each with the sign that separates its entries.
pub(crate) const VARIABLES: [(&str, &str); 4] =
    [("JAVA_TOOL_OPTIONS", " "), ("NODE_OPTIONS", " "), ("GOFLAGS", " "), ("LD_PRELOAD", ":")];
/// Every entry of rtrace's holds this.
pub(crate) const SIGN: &str = "/.rtrace-";

/// The variables of this process that hold an entry of rtrace's, and what else they hold.
pub(crate) fn leftovers() -> impl Iterator<Item = (&'static str, Option<OsString>)> {
    VARIABLES.into_iter().filter_map(|(name, separator)| {
        let value = std::env::var_os(name).filter(|it| it.as_bytes().contains_str(SIGN))?;
        let theirs = value.as_bytes().split_str(separator).filter(|it| !it.contains_str(SIGN));
        let theirs = bstr::join(separator, theirs);
        Some((name, (!theirs.is_empty()).then(|| OsString::from_vec(theirs))))
    })
}

/// Keeps the plugins and the selection from a test. What it starts belongs to it, and is never skipped.
pub(crate) fn withdraw(command: &mut Command) -> &mut Command {
    for (name, theirs) in leftovers() {
        match theirs {
            Some(theirs) => command.env(name, theirs),
            None => command.env_remove(name),
        };
    }
    command.env_remove(selection::VARIABLE).env_remove(injection::DETAIL)
}
