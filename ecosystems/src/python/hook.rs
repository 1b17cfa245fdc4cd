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
    "_rtrace/evidence/anatomy.py",
    "_rtrace/evidence/callbacks.py",
    "_rtrace/evidence/changes.py",
    "_rtrace/evidence/code.py",
    "_rtrace/evidence/copies.py",
    "_rtrace/evidence/dice.py",
    "_rtrace/evidence/effects.py",
    "_rtrace/evidence/extension.py",
    "_rtrace/evidence/imports.py",
    "_rtrace/evidence/keys.py",
    "_rtrace/evidence/kinds.py",
    "_rtrace/evidence/labels.py",
    "_rtrace/evidence/loading.py",
    "_rtrace/evidence/memos.py",
    "_rtrace/evidence/purity.py",
    "_rtrace/evidence/reflection.py",
    "_rtrace/evidence/roots.py",
    "_rtrace/evidence/run.py",
    "_rtrace/evidence/scope.py",
    "_rtrace/evidence/shapes.py",
    "_rtrace/evidence/sources.py",
    "_rtrace/evidence/speech.py",
    "_rtrace/evidence/values.py",
    "_rtrace/evidence/watcher.py",
];

impl Runner for Hook {
    fn inject(&self, injection: &mut Injection, options: RunOptions) -> io::Result<()> {
        for (name, source) in FILES {
            injection.write(format!("python/{name}"), source)?;
        }
        let extension = include_bytes!(concat!(env!("OUT_DIR"), "/python.so"));
        injection.write("python/_rtrace/evidence/native.so", extension)?;
        // A test's children have no variable that says so.
        if options.detail.is_some() {
            injection.write("python/recording", "")?;
        }
        injection.prepend("PYTHONPATH", injection.folder().join("python"), ":");
        Ok(())
    }
}
