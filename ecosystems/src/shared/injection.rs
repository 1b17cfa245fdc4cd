//! The files and variables that one command gets from rtrace.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rtrace_model::{Report, TestName, name_matches};
use tempfile::TempDir;

use super::additions::{self, Additions, DETAIL};
use super::requests::Requests;
use super::selection::{self, Selection};
use super::signs::{self, Plugin};
use super::thresholds;

/// Files that tell the plugins where rtrace started, and where the project's root is.
pub const START: &str = "start";
pub const ROOT: &str = "root";
/// How the name of the folder starts.
pub const PREFIX: &str = ".rtrace-";
/// Variables are split at spaces and colons, and a JVM in the C locale knows only ASCII.
fn is_plain(folder: &Path) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+@".contains(byte);
    folder.is_absolute() && folder.as_os_str().as_bytes().iter().all(is_plain)
}

/// How much a plugin watches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Kernel,
    Files,
    Functions,
    /// Functions wherever a plugin sees what they leave in memory, and else files.
    Usual,
}

/// What the command is run for.
#[derive(Clone, Copy)]
pub struct RunOptions<'a> {
    pub root: &'a Path,
    pub selection: Option<&'a Selection>,
    /// `None` if no test is recorded.
    pub detail: Option<Detail>,
}

/// The files go away when this is dropped.
pub struct Injection {
    folder: TempDir,
    other_folders: Vec<TempDir>,
    places: [PathBuf; 2],
    additions: Additions,
    names: OnceCell<Vec<Vec<u8>>>,
    pub environment: Vec<(OsString, OsString)>,
    /// Why a runner will name no tests, or run more than was selected.
    pub warnings: Vec<String>,
}

impl Injection {
    /// Starts from rtrace's own environment.
    pub(crate) fn new(options: RunOptions, additions: Additions) -> io::Result<Self> {
        // A test may switch to another user, who must still be able to load the plugins.
        let readable = PermissionsExt::from_mode(0o755);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(readable).tempdir()?;
        let mut injection = Self {
            folder,
            other_folders: Vec::new(),
            places: [std::env::current_dir()?, options.root.into()],
            additions,
            names: OnceCell::new(),
            environment: std::env::vars_os().collect(),
            warnings: Vec::new(),
        };
        // What an rtrace further out has added is about another suite.
        injection.unset(selection::VARIABLE);
        for (name, theirs) in additions.leftovers(|_| false) {
            injection.unset(name);
            injection.environment.extend(theirs.map(|theirs| (name.into(), theirs)));
        }
        for (name, place) in [START, ROOT].into_iter().zip(&injection.places) {
            injection.write(name, place.as_os_str().as_bytes())?;
        }
        injection.unset(DETAIL);
        if let Some(detail) = options.detail {
            injection.set(DETAIL, ["kernel", "files", "functions", "functions"][detail as usize]);
        }
        if let Some(selection) = options.selection {
            match thresholds::tool().filter(|_| selection.skips()) {
                Some(tool) => {
                    let why = format!(
                        "every test will run, because the coverage threshold of {tool} needs them all"
                    );
                    injection.warnings.push(why);
                    injection.hand_over(&selection.with_every_test())?;
                }
                None => injection.hand_over(selection)?,
            }
        }
        Ok(injection)
    }

    fn hand_over(&mut self, selection: &Selection) -> io::Result<()> {
        selection.write(self.folder())?;
        self.set(selection::VARIABLE, self.folder().to_owned());
        Ok(())
    }

    fn overrides(&self) -> Vec<String> {
        let list = self.variable(signs::OVERRIDE).unwrap_or_default().to_string_lossy();
        list.split([',', ' ']).filter(|it| !it.is_empty()).map(str::to_lowercase).collect()
    }

    /// Warns of a name in `RTRACE_PLUGINS` that is none of these.
    pub(crate) fn check_choice_of(&mut self, plugins: impl Iterator<Item = Plugin>) {
        let known = BTreeSet::from_iter(plugins.map(|plugin| plugin.name));
        for name in self.overrides() {
            if !known.contains(name.trim_start_matches('-')) {
                let known = Vec::from_iter(known.iter().copied()).join(", ");
                self.warnings
                    .push(format!("{} names {name:?}. Choose from {known}", signs::OVERRIDE));
            }
        }
    }

    pub(crate) fn wants(&mut self, plugin: Plugin) -> bool {
        let overrides = self.overrides();
        let wanted = match overrides.iter().rfind(|it| it.trim_start_matches('-') == plugin.name) {
            Some(choice) => !choice.starts_with('-'),
            None => {
                let mut starts = Vec::from_iter(self.places.iter().map(PathBuf::as_path));
                starts.dedup();
                let names = self.names.get_or_init(|| signs::survey(&starts));
                names.iter().any(|name| name_matches(name, Some(plugin.signs)))
            }
        };
        if wanted && !is_plain(self.folder()) {
            self.warnings.push(format!(
                "the {} plugin is left out, because TMPDIR has a space or an odd sign in its path. Set it to a plain one",
                plugin.name
            ));
            return false;
        }
        wanted
    }

    /// The tests that runners which followed the selection came across, in their order, if any runner did.
    pub fn seen(&self) -> Option<Vec<TestName>> {
        selection::read_seen(self.folder())
    }

    /// What the selected tests left in memory, if the selection asked for that.
    pub fn effects(&self) -> Vec<Report> {
        selection::read_effects(self.folder())
    }

    /// Set if the selection lets runners ask for a shorter one.
    pub fn requests(&self) -> Option<Requests> {
        self.folder().join(selection::ASKS).exists().then(|| Requests(self.folder().into()))
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn keep(&mut self, folder: TempDir) {
        self.other_folders.push(folder);
    }

    pub(crate) fn write(
        &self,
        name: impl AsRef<Path>,
        contents: impl AsRef<[u8]>,
    ) -> io::Result<PathBuf> {
        let path = self.folder().join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(self.folder()))?;
        std::fs::write(&path, contents)?;
        Ok(path)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_os_str())
    }

    pub(crate) fn unset(&mut self, name: &str) {
        self.environment.retain(|(known, _)| known != name);
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.unset(name);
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

    /// Whether the plugins so far have added something that a test should not inherit.
    pub(crate) fn has_additions(&self) -> bool {
        let values = self.additions.0.iter().filter_map(|it| self.variable(it.variable));
        values.into_iter().any(|value| value.as_bytes().contains_str(additions::SIGN))
    }
}
