//! A path, how it was touched, and what was there.

use serde::{Deserialize, Serialize};

use super::ids::PathId;
use crate::fingerprint::{FileType, Fingerprint};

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

/// Where a file came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Provenance {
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
    pub provenance: Provenance,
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
    /// What was learned of a definition without running it.
    Described { part: Description, name: String, digest: Digest },
    /// A function or variable of a linked program. A fact about the whole file goes with it.
    /// With `may_vanish`, it is no change that the program no longer has it.
    Compiled { name: String, digest: Digest, may_vanish: bool },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Description {
    Documentation,
    /// A function's signature with its types, or the members of a class.
    Shape,
    /// All that a type checker reads of a source. With a name, that part of it.
    Types,
    /// One entry of a file of settings, which may be missing.
    Entry,
}

impl Description {
    /// In place of a name: the file and all its classes.
    pub const ANY: &str = "*";
    /// The name of the part of a source's types that other files see without importing it. It equals
    /// the whole for a file that declares anything global.
    pub const GLOBALS: &str = "globals";
}

impl Code {
    pub fn name(&self) -> &str {
        match self {
            Self::TopLevel { .. } => "(top level)",
            Self::Declarations(_) => "(declarations)",
            Self::Bodies(_) => "(all functions)",
            Self::Described { part: Description::Documentation, .. } => "(documentation)",
            Self::Described { part: Description::Shape, .. } => "(signatures)",
            Self::Described { part: Description::Types, .. } => "(types)",
            Self::Described { part: Description::Entry, name, .. }
            | Self::Function { name, .. }
            | Self::Compiled { name, .. } => name,
        }
    }
}

impl Fact {
    /// The part of a `stat` with which a build tool checks a file that may be out of date.
    pub const EXISTENCE: &[u8] = b"existence";

    /// The part of an archive that is the names of its entries.
    pub const NAMES: &[u8] = b"(names)";

    /// The part of a listing with which a type checker finds the files that may declare globals.
    pub const FOR_TYPES: &[u8] = b"*|(types)";

    /// The part of a `write` which says that the run made the name, and did not leave it behind.
    pub const SCRATCH: &[u8] = b"scratch";

    pub fn new(path: PathId, kind: AccessKind, fingerprint: Fingerprint) -> Self {
        Self {
            path,
            kind,
            part: None,
            provenance: Provenance::Given,
            fingerprint,
            code: None,
            need: None,
            members: Box::default(),
            was_tracked: false,
        }
    }

    /// Whether it can matter to a question about named paths only if it is near one of them.
    pub fn is_plain(&self) -> bool {
        self.provenance == Provenance::Given
            && self.kind != AccessKind::Write
            && self.fingerprint != Fingerprint::Unknown
            && self.need != Some(Need::Free)
            // Git's answers are the parts of a read.
            && (self.part.is_none() || self.kind == AccessKind::List)
    }

    /// Whether it is about one part of a linked program.
    pub fn is_compiled_part(&self) -> bool {
        matches!(self.code.as_deref(), Some(Code::Compiled { .. }))
    }

    /// Whether `who` names the tests that reach it. make checks every source for every target.
    pub fn is_dependency(&self) -> bool {
        let is_check =
            self.kind == AccessKind::Stat && self.part.as_deref() == Some(Self::EXISTENCE);
        self.kind != AccessKind::Write && !is_check
    }
}
