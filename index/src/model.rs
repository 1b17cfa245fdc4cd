//! What an index holds. The newest format is these types as they stand, until it is released. Then
//! a frozen copy of them goes into `store/`, as for format 1.
#![allow(missing_docs, reason = "only the three types that lib.rs exports are API")]

use std::time::Duration;

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::repository::Snapshot;
use crate::{FileType, Fingerprint};

/// The format that this rtrace writes.
pub const FORMAT: u32 = 2;

/// Positions in the tables of a [`Graph`](crate::graph::Graph).
pub type PathId = u32;
pub type FactId = u32;
pub type SetId = u32;
pub type ScopeId = u32;
pub type RecordingId = u32;

/// How a path was touched.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AccessKind {
    /// Opened so that it could be read, or the source of a rename or hard link.
    Read,
    /// Run as a program, `#!` interpreter or ELF loader.
    Exec,
    /// Mapped as code, or named in `dlopen`.
    Load,
    /// Looked at.
    Stat,
    /// A folder that was listed.
    List,
    /// Looked for and not there.
    Absent,
    /// A symlink that was followed or read.
    Link,
    /// Created, opened for writing, changed, renamed or removed.
    Write,
}

impl AccessKind {
    /// The word that rtrace prints, such as `read`.
    pub fn name(self) -> &'static str {
        ["read", "exec", "load", "stat", "list", "absent", "link", "write"][self as usize]
    }
}

/// Whether the access used the file itself, which a look or a listing does not.
pub fn is_use(kind: AccessKind) -> bool {
    matches!(kind, AccessKind::Read | AccessKind::Exec | AccessKind::Load | AccessKind::Link)
}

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

/// Something that rtrace could not see, so that a manifest may be incomplete.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gap {
    /// A stable word for programs, such as `lost-events`.
    pub code: String,
    /// The cause, for people.
    pub message: String,
}

pub fn gap(code: &str, message: impl Into<String>) -> Gap {
    Gap { code: code.into(), message: message.into() }
}

/// Worth knowing, but no reason to run a test.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Note {
    pub code: String,
    pub subject: BString,
}

impl Note {
    /// On a scope. The subject is the address of a server outside the run.
    pub const CONNECTION: &str = "connection";
    /// On a test's scope. The subject is its runner's digest of how it is run and judged.
    pub const DEFINITION: &str = "definition";
    /// On a scope. The subject is the name of an environment variable that was read.
    pub const VARIABLE: &str = "variable";
    /// On a scope: every environment variable was read.
    pub const ALL_VARIABLES: &str = "all-variables";
    /// On a test's scope. The subject is the label of a test that it has declared it needs.
    pub const NEEDS: &str = "needs";
    /// On a scope. The subject is the label of a test that made a folder which it uses.
    pub const AFTER: &str = "after";
    /// On a recording: a runner left tests out. The subject says which runner.
    pub const DESELECTED: &str = "deselected";
    /// On a recording: it came to serve this address itself, so a connection to it was only early.
    pub const SERVED: &str = "served";
    /// On a recording: no runner named a test, so the command is one.
    pub const WHOLE_COMMAND: &str = "whole-command";

    /// On a recording that met compiled code with no origin. The subject is a digest of the
    /// tracked files at its start.
    pub const TRACKED_FILES: &str = "tracked-files";

    /// Whether it says something to a user, rather than only to the selector.
    pub fn is_shown(&self) -> bool {
        [Self::CONNECTION, Self::DEFINITION, Self::NEEDS].contains(&self.code.as_str())
    }

    pub fn new(code: &str, subject: impl Into<BString>) -> Self {
        Self { code: code.into(), subject: subject.into() }
    }
}

/// Where a file came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Source {
    /// It was there before the run, and is judged by its fingerprint.
    Given,
    /// The run or a known build made it. Each scope that holds the fact uses its origin.
    Generated,
    /// Git does not track it and its origin is unknown.
    Untracked,
    /// As `Untracked`, and it is a program, library, class or JAR.
    UntrackedCode,
}

/// One path, touched in one way, in one state.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fact {
    pub path: PathId,
    pub kind: AccessKind,
    /// For a listing, the pattern of the names that were wanted. For an archive, an entry.
    pub part: Option<Box<[u8]>>,
    pub source: Source,
    pub fingerprint: Fingerprint,
    /// For a source file that was run as code, the piece of it that matters.
    pub code: Option<Box<Code>>,
    pub need: Option<Need>,
    /// For a listing, more on each of the fingerprint's names.
    pub members: Box<[Member]>,
    /// For a look, whether git tracked the path or a file below it.
    pub was_tracked: bool,
}

/// What a call needed of a path in order to end as it did, beyond what the fingerprint says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Need {
    /// On an `absent`: the call made the name, and would have failed had it been taken.
    Free,
    /// On an `absent`: something on the way was no folder, which is another error.
    BelowFile,
    /// On a `stat`: the call made a name in this folder.
    Folder,
    /// On a `list`: the folder had to be empty or full, so no member is mere noise.
    EveryMember,
    /// On a `write` by an open: nothing, or a plain file with this execute bit.
    NothingOrFile { executable: bool },
    /// On a `write` by the rename of a file: anything but a folder.
    NoFolder,
    /// On a `write` by the rename of a folder: nothing, or an empty folder.
    NothingOrEmptyFolder,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Member {
    /// `None` if it was gone before rtrace could look.
    pub file_type: Option<FileType>,
    pub was_tracked: bool,
}

/// Of the syntax, so that comments and blank lines do not count.
pub type Digest = [u8; 16];

/// A piece of a source file, as it was.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Code {
    /// What runs as the file is loaded. Its declarations matter only to code that names them.
    TopLevel { digest: Digest, declarations: Vec<(String, Digest)> },
    /// All declarations, for a user whose code rtrace cannot read.
    Declarations(Digest),
    /// The bodies of all functions.
    Bodies(Digest),
    /// The body of one function.
    Function { name: String, digest: Digest },
}

impl Code {
    pub fn name(&self) -> &str {
        match self {
            Self::TopLevel { .. } => "(top level)",
            Self::Declarations(_) => "(declarations)",
            Self::Bodies(_) => "(all functions)",
            Self::Function { name, .. } => name,
        }
    }
}

impl Fact {
    /// The part of a `stat` with which a build tool checks a file that may be out of date.
    pub const EXISTENCE: &[u8] = b"existence";

    /// The part of an archive that is the names of its entries.
    pub const NAMES: &[u8] = b"(names)";

    /// The part of a `write` which says that the run made the name, and did not leave it behind.
    pub const SCRATCH: &[u8] = b"scratch";

    pub fn new(path: PathId, kind: AccessKind, fingerprint: Fingerprint) -> Self {
        Self {
            path,
            kind,
            part: None,
            source: Source::Given,
            fingerprint,
            code: None,
            need: None,
            members: Box::default(),
            was_tracked: false,
        }
    }

    /// Whether `who` names the tests that reach it. make checks every source for every target.
    pub fn is_dependency(&self) -> bool {
        let is_check =
            self.kind == AccessKind::Stat && self.part.as_deref() == Some(Self::EXISTENCE);
        self.kind != AccessKind::Write && !is_check
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ScopeKind {
    /// A stretch of a process's life outside any other scope.
    Process,
    Test,
    Collector,
    Fixture,
    Module,
    Class,
    /// The inputs of a generated file, from a build's metadata or from being a copy.
    Origin,
    /// What was read or run beneath a function that may have kept the result.
    Cache,
    /// An executable or library whose functions were watched. It holds the top level of each source
    /// whose functions have facts of their own.
    Program,
}

impl ScopeKind {
    pub fn name(self) -> &'static str {
        ["process", "test", "collector", "fixture", "module", "class", "origin", "cache", "program"]
            [self as usize]
    }
}

/// Why one scope depends on all that another does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Relation {
    /// A fixture, collector or the like that the runner says it uses.
    Declared,
    /// A function that it called may have answered from memory.
    Cache,
    /// What its process had touched before, and may have cached.
    Floor,
    /// What the processes around it had touched: its launchers and their helpers.
    Launcher,
    /// A server that it connected to.
    Service,
    /// What made this file, which it touched.
    Origin(PathId),
}

impl Relation {
    /// The last is greater than any origin.
    pub const FROM_DIRECT_TO_REMOTE: [Self; 6] = [
        Self::Declared,
        Self::Cache,
        Self::Floor,
        Self::Launcher,
        Self::Service,
        Self::Origin(PathId::MAX),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Declared => "declared",
            Self::Cache => "cache",
            Self::Floor => "floor",
            Self::Launcher => "launcher",
            Self::Service => "service",
            Self::Origin(_) => "origin",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Use {
    pub scope: ScopeId,
    pub relation: Relation,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// With `number`, this names the scope in every index that holds it.
    pub recording: RecordingId,
    pub number: u32,
    pub kind: ScopeKind,
    pub name: BString,
    pub contents: Contents,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    pub sets: Vec<SetId>,
    pub uses: Vec<Use>,
    /// The part of its floor that a plugin's evidence lets it do without.
    pub spared: Vec<ScopeId>,
    pub gaps: Vec<Gap>,
    pub notes: Vec<Note>,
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
