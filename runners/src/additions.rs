//! The variables in which rtrace puts an entry beside the user's, and how a test gets rid of it.
//!
//! A test could notice them, and a runner that it starts would skip tests. Each plugin does in its
//! own language what `leftovers` does.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;

use bstr::ByteSlice;

use crate::{cargo, injection, junit, selection};

/// Each with the sign that separates its entries.
pub(crate) const VARIABLES: [(&str, &str); 7] = [
    ("NODE_OPTIONS", " "),
    ("GOFLAGS", " "),
    ("LD_PRELOAD", ":"),
    // nextest gives its tests a copy.
    ("NEXTEST_LD_PRELOAD", ":"),
    (cargo::RUNNER_VARIABLES[0], " "),
    (cargo::RUNNER_VARIABLES[1], " "),
    ("RUSTDOC", " "),
];
/// Every entry of rtrace's holds this.
pub(crate) const SIGN: &str = "/.rtrace-";
/// The file that holds the user's own `RUSTDOC`, which has no room for two entries.
pub(crate) const DISPLACED_RUSTDOC: &str = "displaced-rustdoc";
/// The file that holds what rtrace copied into `GOFLAGS` from Go's stored settings.
pub(crate) const STORED_GOFLAGS: &str = "stored-goflags";

/// The variables of this process that hold an entry of rtrace's, and what else they hold.
pub(crate) fn leftovers() -> impl Iterator<Item = (&'static str, Option<OsString>)> {
    leftovers_but(|_| false)
}

/// As `leftovers`, with some of rtrace's entries counted as the user's.
pub(crate) fn leftovers_but(
    stays: impl Fn(&[u8]) -> bool,
) -> impl Iterator<Item = (&'static str, Option<OsString>)> {
    let shared = VARIABLES.into_iter().filter_map(move |(name, separator)| {
        let value = std::env::var_os(name)?;
        let (own, theirs): (Vec<_>, Vec<_>) = value
            .as_bytes()
            .split_str(separator)
            .partition(|it| it.contains_str(SIGN) && !stays(it));
        let (own, theirs) = (own.first()?, bstr::join(separator, theirs));
        let beside = |file: &str| {
            let link = Path::new(OsStr::from_bytes(own.rsplit_str("=").next()?));
            std::fs::read(link.with_file_name(file)).ok()
        };
        Some(match name {
            "RUSTDOC" => (name, beside(DISPLACED_RUSTDOC).unwrap_or_default()),
            "GOFLAGS" if beside(STORED_GOFLAGS).as_ref() == Some(&theirs) => (name, Vec::new()),
            _ => (name, theirs),
        })
    });
    let all = shared.chain(junit::leftover());
    all.map(|(name, theirs)| (name, (!theirs.is_empty()).then(|| OsString::from_vec(theirs))))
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
