//! The variables in which rtrace puts an entry beside the user's, and how a test gets rid of it.
//!
//! A test could notice them, and a runner that it starts would skip tests. Each plugin does in its
//! own language what `withdraw` does.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;

use bstr::ByteSlice;

use super::selection;

/// Every entry of rtrace's holds this.
pub const SIGN: &str = "/.rtrace-";
/// Set only while rtrace records tests.
pub const DETAIL: &str = "RTRACE_DETAIL";

pub struct Addition {
    pub variable: &'static str,
    pub theirs: UserValue,
}

/// How to find the user's own value again.
pub enum UserValue {
    /// It is the other entries, between these signs.
    Beside(&'static str),
    /// The variable has no room for two, so it is in the file of this name beside rtrace's entry.
    InFile(&'static str),
    /// `None` if this process has nothing of rtrace's there.
    FoundBy(fn() -> Option<Vec<u8>>),
}

impl Addition {
    pub const fn beside(variable: &'static str, separator: &'static str) -> Self {
        Self { variable, theirs: UserValue::Beside(separator) }
    }

    fn theirs(&self, stays: fn(&[u8]) -> bool) -> Option<Vec<u8>> {
        match self.theirs {
            UserValue::Beside(separator) => Some(split(self.variable, separator, stays)?.1),
            UserValue::InFile(name) => {
                let (own, _) = split(self.variable, "\0", stays)?;
                Some(file_beside(&own, name).unwrap_or_default())
            }
            UserValue::FoundBy(find) => find(),
        }
    }
}

/// rtrace's first entry in a variable of this process, and all that is not rtrace's or `stays`.
pub fn split(
    variable: &str,
    separator: &str,
    stays: fn(&[u8]) -> bool,
) -> Option<(Vec<u8>, Vec<u8>)> {
    let value = std::env::var_os(variable)?;
    let (own, theirs): (Vec<_>, Vec<_>) =
        value.as_bytes().split_str(separator).partition(|it| it.contains_str(SIGN) && !stays(it));
    Some((own.first()?.to_vec(), bstr::join(separator, theirs)))
}

/// The contents of a file in the folder that an entry of rtrace's names.
pub fn file_beside(entry: &[u8], name: &str) -> Option<Vec<u8>> {
    let path = Path::new(OsStr::from_bytes(entry.rsplit_str("=").next()?));
    std::fs::read(path.with_file_name(name)).ok()
}

/// Those of all runners.
#[derive(Clone, Copy)]
pub struct Additions(pub &'static [&'static Addition]);

impl Additions {
    /// The variables of this process that hold an entry of rtrace's, each with what the user had
    /// there. An entry that `stays` counts as the user's.
    pub fn leftovers(
        self,
        stays: fn(&[u8]) -> bool,
    ) -> impl Iterator<Item = (&'static str, Option<OsString>)> {
        self.0.iter().filter_map(move |addition| {
            let theirs = addition.theirs(stays)?;
            Some((addition.variable, (!theirs.is_empty()).then(|| OsString::from_vec(theirs))))
        })
    }

    /// Keeps the plugins and the selection from a test. What it starts belongs to it, and is never skipped.
    pub fn withdraw(self, command: &mut Command) -> &mut Command {
        for (name, theirs) in self.leftovers(|_| false) {
            match theirs {
                Some(theirs) => command.env(name, theirs),
                None => command.env_remove(name),
            };
        }
        command.env_remove(selection::VARIABLE).env_remove(DETAIL)
    }
}
