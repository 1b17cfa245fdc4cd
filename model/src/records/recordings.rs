//! A run, with its tests and the files that it built.

use std::time::Duration;

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::ids::{PathId, RecordingId, ScopeId, SetId};
use super::scopes::Note;
use crate::repository::Snapshot;

/// The format that this rtrace writes.
pub const FORMAT: u32 = 2;

/// How a test ended, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Outcome {
    /// It ran and passed.
    Passed,
    /// The runner skipped it.
    Skipped,
    /// rtrace did not see how it ended.
    Unknown,
    /// It failed or crashed.
    Failed,
}

impl Outcome {
    /// The word that rtrace prints, such as `passed`.
    pub fn name(self) -> &'static str {
        ["passed", "skipped", "unknown", "failed"][self as usize]
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    /// The format in which it was first stored.
    pub format: u32,
    /// Random.
    pub id: u64,
    /// Nanoseconds since 1970.
    pub started: u64,
    pub suite: BString,
    pub commit: Option<String>,
    pub command: Vec<BString>,
    pub backend: String,
    /// Named values that must be equal for this recording to speak for another run.
    pub context: Vec<(String, BString)>,
    /// The whole environment, sorted by name.
    pub variables: Vec<Variable>,
    /// `None` if rtrace was killed, or is still running.
    pub ending: Option<Ending>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: BString,
    pub digest: [u8; 8],
    /// For what may be a secret, the name of the key that the digest is under.
    pub key: Option<u16>,
}

impl Recording {
    pub fn new(id: u64, started: u64, suite: BString) -> Self {
        Self {
            format: FORMAT,
            id,
            started,
            suite,
            commit: None,
            command: Vec::new(),
            backend: String::new(),
            context: Vec::new(),
            variables: Vec::new(),
            ending: None,
        }
    }

    /// Format 1 has no environment, and not what each call needed, so it vouches for no test.
    pub fn is_outdated(&self) -> bool {
        self.format < 2
    }

    pub fn context_value(&self, key: &str) -> Option<&BString> {
        self.context.iter().find(|(known, _)| known == key).map(|(_, value)| value)
    }

    pub fn note(&self, code: &str) -> Option<&BString> {
        self.ending.as_ref()?.notes.iter().find(|note| note.code == code).map(|note| &note.subject)
    }

    pub fn ended_normally(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| !ending.interrupted)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub interrupted: bool,
    /// Forget the suite's tests from before this recording that it did not run.
    pub replaces: bool,
    /// Every fact of the run, also those that no test depends on.
    pub touched: SetId,
    pub notes: Vec<Note>,
    /// The project's files at the start, if a test talked to a server outside the run, or used a
    /// file whose origin is inferred.
    pub tracked: Option<Snapshot>,
    pub left_out: Vec<LeftOut>,
}

/// The paths that one rule kept out of some manifest. They serve only to explain that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    pub rule: String,
    pub reason: String,
    /// Each path also stands for all that is below it.
    pub covers_folders: bool,
    /// In their stored form, with NUL between them.
    pub paths: BString,
}

/// Identifies a test within its suite.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestName {
    /// The package, module or binary, where the runner's IDs need one. Otherwise empty.
    pub unit: BString,
    pub id: BString,
}

impl TestName {
    /// As lists print it: the unit, if any, a space, and the ID.
    pub fn label(&self) -> BString {
        match self.unit.is_empty() {
            true => self.id.clone(),
            false => [&self.unit, b" ".as_slice(), &self.id].concat().into(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestEntry {
    pub recording: RecordingId,
    pub name: TestName,
    pub runner: String,
    pub outcome: Outcome,
    pub duration: Duration,
    pub scope: ScopeId,
    /// When earlier recordings started and how the test ended in them, oldest first.
    pub history: Vec<(u64, Outcome)>,
}

impl TestEntry {
    /// The `runner` of a test that is the whole command.
    pub const COMMAND: &str = "command";
    /// The `runner` of a test that is the whole of a run by a runner with no plugin.
    pub const UNSPLIT: &str = "unsplit";

    pub fn is_whole_command(&self) -> bool {
        self.runner == Self::COMMAND
    }
}

/// A file that a traced build left behind, and what it was made from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub recording: RecordingId,
    pub path: PathId,
    pub hash: [u8; 32],
    pub origin: ScopeId,
}
