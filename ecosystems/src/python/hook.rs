//! The start-up hook that every Python of the run loads, as `sitecustomize`.
//!
//! `PYTEST_PLUGINS` would abort pytest wherever a script replaces `PYTHONPATH`. This hook is
//! simply not loaded there.

use std::io;

use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};

pub struct Hook;

pub const ADVICE: &str = "something replaced PYTHONPATH, or Python ran with -I, -E or -S. \
                      Keep rtrace's entry, as in PYTHONPATH=$PYTHONPATH:src";

/// The files of these names beside the caller, each with its text.
macro_rules! embedded {
    ($($name:literal,)+) => { &[$(($name, include_str!($name)),)+] };
}
pub(crate) use embedded;

const FILES: &[(&str, &str)] = embedded![
    "sitecustomize.py",
    "_rtrace/__init__.py",
    "_rtrace/hooks.py",
    "_rtrace/importer.py",
    "_rtrace/markers.py",
    "_rtrace/scopes.py",
    "_rtrace/selection.py",
    "_rtrace/variables.py",
    "_rtrace/evidence/__init__.py",
    "_rtrace/evidence/accesses.py",
    "_rtrace/evidence/calls.py",
    "_rtrace/evidence/frames.py",
    "_rtrace/evidence/imports.py",
    "_rtrace/evidence/memos.py",
    "_rtrace/evidence/monitoring.py",
    "_rtrace/evidence/profiling.py",
    "_rtrace/evidence/watcher.py",
];

impl Runner for Hook {
    fn inject(&self, injection: &mut Injection, options: RunOptions) -> io::Result<()> {
        for (name, source) in FILES {
            injection.write(format!("python/{name}"), source)?;
        }
        // A test's children have no variable that says so.
        if options.detail.is_some() {
            injection.write("python/recording", "")?;
        }
        injection.prepend("PYTHONPATH", injection.folder().join("python"), ":");
        Ok(())
    }
}
