//! The one definition of what crosses between rtrace and its probes.
//!
//! A record is a [`Header`] and then the bytes of each [`Field`], in the order of that enum.
//! This crate is internal to rtrace and has no stable API.
#![no_std]

/// A path that starts like this is a message to the tracer. It can never name a file.
pub const MARKER_PREFIX: &[u8; 16] = b"/dev/null/rtrace";

/// The longest name that the kernel accepts, with its terminator.
pub const NAME_MAX: usize = 4096;

/// Syscall numbers from here on have no entry in the capture table.
pub const SYSCALL_LIMIT: usize = 640;

/// How much of a file, an inode or a dentry the probes can copy at once. A power of two.
pub const WINDOW_BYTES: usize = 2048;

/// Declares a plain struct that both sides may view as bytes. The derive refuses padding.
macro_rules! shared {
    ($item:item) => {
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[cfg_attr(
            feature = "host",
            derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable)
        )]
        $item
    };
}

/// Values of [`Header::kind`].
pub mod kind {
    /// `number` is the syscall.
    pub const SYSCALL: u16 = 1;
    /// `Name` holds the marker.
    pub const MARKER: u16 = 2;
    /// `number` is the child, and `options` its mount namespace.
    pub const FORK: u16 = 3;
    /// `Name` is the program as requested, and `File` what runs in the end.
    pub const EXEC: u16 = 4;
    /// `Name` holds a piece of the arguments of the `EXEC` that follows.
    pub const ARGUMENTS: u16 = 5;
    /// `Name` holds a piece of the environment of the `EXEC` that follows.
    pub const ENVIRONMENT: u16 = 6;
    /// `File` is open as descriptor `number` in the `EXEC` that follows.
    pub const DESCRIPTOR: u16 = 7;
    /// `result` is the wait status.
    pub const EXIT: u16 = 8;
    /// `Name` is the library as requested.
    pub const DLOPEN: u16 = 9;
    /// One mount of the table that the next `SYSCALL` of this thread made: `Name` is the type,
    /// `options` the device, `Base` the folder within the file system and `File` the mount point.
    pub const MOUNT: u16 = 10;
    /// `number` is a value of [`super::blind`].
    pub const BLIND: u16 = 11;
    /// Carries `lost`, and in `number` how many runs of a probe the kernel skipped.
    pub const SYNC: u16 = 12;
    /// `number` is a value of [`super::disturbance`].
    pub const DISTURBANCE: u16 = 13;
    /// `File` came over a socket, and is now descriptor `number`.
    pub const RECEIVED: u16 = 14;
}

/// Things that a process did and the tracer cannot follow.
pub mod blind {
    pub const FOREIGN_ABI: u32 = 1;
    pub const IO_URING: u32 = 2;
    pub const UNKNOWN_SYSCALL: u32 = 3;
    pub const PRIVILEGED: u32 = 4;
    pub const DEBUGGED: u32 = 5;
    pub const UNREADABLE: u32 = 6;
}

/// Things that work differently under ptrace.
pub mod disturbance {
    pub const SETUID: u32 = 1;
}

/// The layout of `struct msghdr`, in words, and of what it points to.
pub mod message {
    /// Each of these two is a pointer, and its length follows it.
    pub const ADDRESS: usize = 0;
    pub const CONTROL: usize = 4;
    /// The bytes of a `struct mmsghdr`, and the most that one call takes.
    pub const STRIDE: u64 = 64;
    pub const MOST: u64 = 1024;
    /// The bytes of a `struct cmsghdr`: a word of length, and a word of level and type.
    pub const CONTROL_HEADER: u64 = 16;
    /// That second word for descriptors, and the most that one message holds.
    pub const RIGHTS: u64 = 1 << 32 | 1;
    pub const MOST_RIGHTS: u64 = 253;
}

/// Bits of [`Header::flags`].
pub mod flag {
    /// A field could not be read, or did not fit.
    pub const INCOMPLETE: u16 = 1;
    /// `File` is a pipe, a socket or the like.
    pub const NAMELESS: u16 = 2;
    /// The open made the file.
    pub const CREATED: u16 = 4;
    /// `File` holds only the part of its path that is below `Base`.
    pub const BELOW_BASE: u16 = 8;
}

/// The variable parts of a record.
///
/// `Root`, `Base`, `SecondBase` and `File` are paths from the top of the mount namespace: either
/// plain, or as the probes find them, which is last component first and each ended by NUL.
#[derive(Clone, Copy)]
pub enum Field {
    Name,
    SecondName,
    Extra,
    Root,
    Base,
    SecondBase,
    File,
}

pub const FIELDS: usize = 8;

shared! {
    pub struct Inode {
        pub number: u64,
        pub size: u64,
        pub changed_seconds: i64,
        pub changed_nanoseconds: u32,
        pub mode: u32,
    }
}

shared! {
    pub struct Header {
        pub kind: u16,
        pub flags: u16,
        /// How many records did not fit in the ring so far.
        pub lost: u32,
        pub pid: u32,
        pub tid: u32,
        pub number: u32,
        pub mount_namespace: u32,
        pub result: i64,
        pub options: u64,
        /// Monotonic nanoseconds, on markers, execs and exits.
        pub time: u64,
        pub inode: Inode,
        pub open_flags: u32,
        pub socket_type: u16,
        pub local_port: u16,
        pub lengths: [u16; FIELDS],
        pub call_flags: u32,
        pub unused: u32,
    }
}

const _: () = assert!(size_of::<Header>() == 112);

/// Slots of the register file that a [`Capture`] can name, beyond the saved registers.
pub mod slot {
    /// How many of the saved registers the probes copy. All arguments but the first are among them.
    pub const SAVED: usize = 16;
    /// The first argument, whose own register may by now hold the result.
    pub const FIRST: u8 = 27;
    /// Where the message in hand is sent to, and the length of that.
    pub const ADDRESS: u8 = 28;
    pub const ADDRESS_LENGTH: u8 = 29;
    pub const RESULT: u8 = 30;
    pub const NONE: u8 = 31;
    pub const COUNT: usize = 32;
}

/// Bits of [`Capture::flags`].
pub mod capture {
    /// Report this syscall.
    pub const WANTED: u16 = 1;
    /// In the 32-bit table this number takes a path.
    pub const FOREIGN_WANTED: u16 = 1 << 1;
    /// Success changes what later calls would find.
    pub const MUTATES: u16 = 1 << 2;
    /// As `MUTATES`, if the file is open for writing.
    pub const OPENS: u16 = 1 << 3;
    /// An empty name asks about a descriptor, whose open was already reported.
    pub const NEEDS_NAME: u16 = 1 << 4;
    /// Report only if `options` has `PROT_EXEC`.
    pub const NEEDS_EXECUTE: u16 = 1 << 5;
    /// Success is reported by the exec tracepoint.
    pub const EXECS: u16 = 1 << 6;
    /// Success may change the mount table.
    pub const MOUNTS: u16 = 1 << 7;
    /// `descriptor` is a socket.
    pub const SOCKET: u16 = 1 << 8;
    /// Even an absolute name may start at the base.
    pub const ALWAYS_BASE: u16 = 1 << 9;
    /// The first argument may be one of the tokens in [`super::Settings`].
    pub const HANDSHAKE: u16 = 1 << 10;
    /// This release does not know what the syscall does.
    pub const UNKNOWN: u16 = 1 << 11;
    /// Report only a send to an address, or on a datagram socket. `message` is the address, if the
    /// call has one, and the last argument its length.
    pub const SENDS: u16 = 1 << 12;
    /// Report only the descriptors that arrive.
    pub const RECEIVES: u16 = 1 << 13;
    /// `message` is a `struct msghdr`.
    pub const HEADERS: u16 = 1 << 14;
    /// `message` is an array of them, and the result says how many were used.
    pub const MANY: u16 = 1 << 15;
}

shared! {
    /// What to copy when a syscall returns. Each `u8` but the last is a [`slot`].
    pub struct Capture {
        pub flags: u16,
        pub directory: [u8; 2],
        pub name: [u8; 2],
        pub options: u8,
        pub call_flags: u8,
        pub message: u8,
        pub descriptor: u8,
        pub extra: u8,
        pub extra_length: u8,
    }
}

shared! {
    /// Where the running kernel keeps things, in bytes from the start of the first struct named.
    pub struct Offsets {
        pub task_pid: u32,
        pub task_tgid: u32,
        pub task_files: u32,
        pub task_fs: u32,
        pub task_mm: u32,
        pub task_signal: u32,
        pub task_nsproxy: u32,
        pub task_exit_code: u32,
        pub task_status: u32,
        pub task_credentials: u32,
        pub credentials_user: u32,
        pub credentials_effective_user: u32,
        pub credentials_effective_group: u32,
        pub credentials_capabilities: u32,
        pub credentials_namespace: u32,
        pub signal_live: u32,
        pub signal_exit_code: u32,
        pub files_table: u32,
        pub table_size: u32,
        pub table_files: u32,
        pub fs_root: u32,
        pub fs_pwd: u32,
        pub file_path: u32,
        pub file_inode: u32,
        pub file_flags: u32,
        pub file_mode: u32,
        /// Where the last of the members above ends.
        pub file_window: u32,
        pub file_private: u32,
        pub dentry_parent: u32,
        pub dentry_name: u32,
        /// Where the last of those two ends.
        pub dentry_window: u32,
        pub dentry_inode: u32,
        pub inode_number: u32,
        pub inode_size: u32,
        pub inode_mode: u32,
        pub inode_changed_seconds: u32,
        pub inode_changed_nanoseconds: u32,
        /// Where the last of the members above ends.
        pub inode_window: u32,
        pub mount_vfsmount: u32,
        pub mount_root: u32,
        pub mount_super: u32,
        pub mount_parent: u32,
        pub mount_point: u32,
        pub mount_children: u32,
        pub mount_sibling: u32,
        pub super_device: u32,
        pub super_type: u32,
        pub type_name: u32,
        pub nsproxy_mounts: u32,
        pub namespace_number: u32,
        pub namespace_root: u32,
        pub mm_program: u32,
        pub mm_arguments: [u32; 2],
        pub mm_environment: [u32; 2],
        pub binprm_filename: u32,
        pub binprm_flags: u32,
        pub socket_type: u32,
        pub socket_sock: u32,
        pub sock_port: u32,
        pub sock_error: u32,
        pub request_opcode: u32,
        pub registers_syscall: u32,
        pub registers_syscall_argument: u32,
        pub registers_function_argument: u32,
    }
}

shared! {
    /// What one run tells its probes.
    pub struct Settings {
        /// The process that passes this to the handshake syscall is the command.
        pub enrol_token: u64,
        /// Passing this asks for a `SYNC` record.
        pub sync_token: u64,
        /// The bit of `task_status` that marks a 32-bit call.
        pub foreign_status: u32,
        /// Which argument of the io_uring tracepoint is the request.
        pub request_argument: u32,
        /// The slot of a call's last argument.
        pub last_argument: u64,
        /// The file of rtrace itself.
        pub own_program: Inode,
    }
}

/// Whether an io_uring opcode takes a path or an address, or is newer than this list.
pub const fn io_uring_hides_access(opcode: u8) -> bool {
    // CONNECT, OPENAT, STATX, OPENAT2, RENAMEAT to LINKAT, SETXATTR, GETXATTR, BIND.
    matches!(opcode, 16 | 18 | 21 | 28 | 35..=39 | 42 | 44 | 56 | 65..)
        // SENDMSG, RECVMSG and SENDMSG_ZC, whose messages can hold an address or descriptors.
        || matches!(opcode, 9 | 10 | 48)
}
