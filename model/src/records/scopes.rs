//! What facts are charged to, and how those scopes depend on each other.

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::ids::{PathId, RecordingId, ScopeId, SetId};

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
    /// On a scope. The subject is the [`Names`](crate::Names) that it looked up at run time.
    pub const NAMED: &str = "named";
    /// On a scope. The subject is some [`Names`](crate::Names) that code outside the project spells.
    pub const FOREIGN: &str = "foreign";
    /// On a scope. The subject is an [`Effect`](crate::Effect) that it had.
    pub const WROTE: &str = "wrote";
    /// On a scope: all its effect lies in what its process had [`Loaded`](crate::Loaded).
    pub const SETTLED: &str = "settled";
    /// On a scope. The subject is some [`Values`](crate::Values) of what its process had loaded.
    pub const LOADED: &str = "loaded";
    /// On a test's scope. The subject is [`Values`](crate::Values) with the one that defines it.
    pub const COLLECTED: &str = "collected";
    /// On a process's scope. The subject is its [`Launch`](crate::Launch).
    pub const LAUNCH: &str = "launch";
    /// On a scope. The subject is the [`Answer`](crate::Answer) that speaks for it.
    pub const ANSWER: &str = "answer";
    /// On a process's scope: from here on it is a build tool, which acts only through files and launches.
    pub const BUILDS: &str = "builds";
    /// On a build tool's scope: it has also talked to a server or a test.
    pub const TALKS: &str = "talks";
    /// On a scope: it holds what an installer read, whose whole effect is in the files that it left.
    pub const INSTALLS: &str = "installs";
    /// On a program's scope: each of its parts that a test can have used has a fact of its own.
    pub const COMPILED: &str = "compiled";
    /// On a test's scope: it shared a native process, whose memory was compared.
    pub const IN_MEMORY: &str = "in-memory";
    /// On a scope: it started a build, so a program may still be out of date when its runner starts.
    pub const REBUILDS: &str = "rebuilds";
    /// On a test's scope: if it was skipped, then only what it depends on can change that.
    pub const STEADY: &str = "steady";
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
    /// What went into a cache, or into other state that outlives a test.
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
    /// It could reach what that scope left in memory.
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

impl Scope {
    pub fn has_note(&self, code: &str) -> bool {
        self.contents.notes.iter().any(|note| note.code == code)
    }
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
