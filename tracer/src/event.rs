//! What the tracer reports. Paths are bytes, as the process that used them saw the file system.

use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use bstr::BString;

use crate::view::View;

#[derive(Debug, Clone)]
pub struct Event {
    /// Tells processes apart. It need not be the ID that rtrace or the process sees.
    pub process: u32,
    pub thread: u32,
    /// Set where the process has other mounts or another root than rtrace.
    pub view: Option<Arc<View>>,
    pub action: Action,
}

#[derive(Debug, Clone)]
pub enum Action {
    Fork {
        child: u32,
    },
    Exec(Box<Exec>),
    Exit {
        status: ExitStatus,
        time: Duration,
    },
    /// `text` is the path after the marker prefix.
    Marker {
        text: BString,
        time: Duration,
    },
    /// A descriptor that the command got from rtrace's caller.
    Inherit(Descriptor),
    Open {
        lookup: Option<Lookup>,
        file: Descriptor,
        opening: Opening,
    },
    Look {
        lookup: Lookup,
        found: Found,
    },
    ReadLink(Lookup),
    List(File),
    /// Mapped as code.
    Map(File),
    /// The name as given to `dlopen`.
    Dlopen(BString),
    Create {
        lookup: Lookup,
        what: Created,
    },
    Remove(Lookup),
    RemoveFolder(Lookup),
    /// Changed in place, if only in its attributes.
    Change(Lookup),
    Rename {
        from: Lookup,
        to: Lookup,
        target: Target,
    },
    HardLink {
        from: Lookup,
        to: Lookup,
    },
    /// Also a datagram socket that is bound, and shared memory or a message queue that is made.
    Listen(Address),
    /// Also a datagram that is sent, and the use of shared memory or a message queue.
    Connect(Address),
    /// The process did something that the tracer cannot follow.
    Blind(Blind),
    /// This many events, of any process, were lost just before.
    Lost(u64),
    /// The process does something that may work differently under this backend.
    Disturbed(Disturbance),
}

/// What an open did to the name, and would have done.
#[derive(Debug, Clone, Copy, Default)]
pub struct Opening {
    pub created: bool,
    pub truncated: bool,
    /// It would have worked had nothing been there.
    pub may_create: bool,
    /// It would have failed had anything been there.
    pub exclusive: bool,
    /// The file is new and has no name yet.
    pub unnamed: bool,
}

/// What a rename does with whatever has the new name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Replaced,
    Exchanged,
    /// The call would have failed.
    Kept,
}

/// A name as a process gave it to the kernel.
#[derive(Debug, Clone)]
pub struct Lookup {
    /// The true path of the folder at which a relative `name` starts.
    pub base: BString,
    pub name: BString,
    /// Whether a symlink in the last place is followed.
    pub follow: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Found {
    Missing,
    /// It could not be created, as when its folder is missing.
    NoFolderForIt,
    /// It, or something on the way to it, had to be a folder and is none.
    NotAFolder,
    /// A folder that had to be empty and is not.
    Members,
    /// It exists, and the call told no more.
    Something,
    /// The call asked whether it may be run.
    Permissions,
    /// Its permissions forbid the call, or those of a folder on the way to it do.
    Forbidden,
    Inode(Inode),
    /// The call failed without telling what is there.
    Unclear,
}

#[derive(Debug, Clone)]
pub enum Created {
    Folder,
    Symlink(BString),
    Other,
}

#[derive(Debug, Clone)]
pub struct File {
    /// The true path, or `None` for a pipe, socket or the like.
    pub path: Option<BString>,
    pub inode: Inode,
}

#[derive(Debug, Clone)]
pub struct Descriptor {
    pub file: File,
    pub readable: bool,
    pub writable: bool,
}

/// Enough of a file's state to prove later that it has not changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Inode {
    pub number: u64,
    pub size: u64,
    /// The ctime, in nanoseconds since 1970.
    pub changed: i64,
    pub mode: u32,
}

impl Inode {
    pub(crate) fn new(number: u64, size: u64, changed: (i64, i64), mode: u32) -> Self {
        let changed = changed.0.saturating_mul(1_000_000_000).saturating_add(changed.1);
        Self { number, size, changed, mode }
    }

    pub fn is_file(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFREG
    }

    pub fn is_folder(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFDIR
    }

    pub fn is_symlink(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFLNK
    }

    pub fn is_pipe(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFIFO
    }
}

impl From<&std::fs::Metadata> for Inode {
    fn from(found: &std::fs::Metadata) -> Self {
        Self::new(found.ino(), found.size(), (found.ctime(), found.ctime_nsec()), found.mode())
    }
}

#[derive(Debug, Clone)]
pub struct Exec {
    /// The program as requested, which may be a script.
    pub lookup: Lookup,
    /// The binary that runs in the end.
    pub program: File,
    pub arguments: Vec<BString>,
    /// `NAME=value` entries.
    pub environment: Vec<BString>,
    /// Standard input, output and error, where open.
    pub streams: Vec<Descriptor>,
    pub time: Duration,
}

impl Exec {
    pub fn variable(&self, name: &str) -> Option<&[u8]> {
        let mut entries = self.environment.iter();
        entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    }
}

#[derive(Debug, Clone)]
pub enum Address {
    /// A listener's host is unspecified where it is not known.
    Network(SocketAddr),
    Path(Lookup),
    /// A name that is no file: an abstract socket's, or one that the tracer makes up for a datagram
    /// port, shared memory or a message queue.
    Abstract(BString),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Blind {
    /// A 32-bit or x32 call that takes a path.
    ForeignAbi,
    IoUring,
    UnknownSyscall,
    /// A path was too long, too deep or could not be read.
    UnreadablePath,
    /// It has privileges that the user lacks. Nothing more is told of it or its children but its end.
    Privileged,
    /// It was let go for a debugger, since a task has one tracer.
    Debugged,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disturbance {
    /// A program did not gain its privileges, since nothing showed before its exec that it has any.
    Setuid,
}
