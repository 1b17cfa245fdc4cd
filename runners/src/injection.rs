//! The files and variables that one command gets from rtrace.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rtrace_index::internal::TestName;
use tempfile::TempDir;

use crate::RUNNERS;
use crate::selection::{self, Selection};

/// The files go away when this is dropped.
pub struct Injection {
    folder: TempDir,
    pub environment: Vec<(OsString, OsString)>,
    /// Why a runner will run more than was selected.
    pub warnings: Vec<String>,
}

impl Injection {
    /// Starts from rtrace's own environment.
    pub fn new(selection: Option<&Selection>) -> io::Result<Self> {
        // A test may switch to another user, who must still be able to load the plugins.
        let readable = PermissionsExt::from_mode(0o755);
        let folder = tempfile::Builder::new().prefix(".rtrace-").permissions(readable).tempdir()?;
        // A selection from an rtrace further out is about another suite.
        let environment = std::env::vars_os().filter(|(name, _)| name != selection::VARIABLE);
        let mut injection =
            Self { folder, environment: environment.collect(), warnings: Vec::new() };
        for runner in RUNNERS {
            runner.inject(&mut injection)?;
        }
        if let Some(selection) = selection {
            selection.write(&mut injection)?;
            for runner in RUNNERS {
                runner.hand_over(&mut injection, selection)?;
            }
        }
        Ok(injection)
    }

    /// The tests that runners which followed the selection came across, if any runner did.
    pub fn seen(&self) -> Option<BTreeSet<TestName>> {
        selection::read_seen(self.folder())
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let path = self.folder().join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(self.folder()))?;
        std::fs::write(&path, contents)?;
        Ok(path)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_os_str())
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.retain(|(known, _)| known != name);
        self.environment.push((name.into(), value.into()));
    }

    /// Puts `first` before what the user already has in the variable.
    pub(crate) fn prepend(&mut self, name: &str, first: impl Into<OsString>, separator: &str) {
        let mut value = first.into();
        if let Some(theirs) = self.variable(name).filter(|theirs| !theirs.is_empty()) {
            value.extend([separator.as_ref(), theirs]);
        }
        self.set(name, value);
    }
}
