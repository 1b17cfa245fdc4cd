//! Which syscalls matter, and where their arguments are.

use std::mem::offset_of;
use std::sync::LazyLock;

use rtrace_tracer_ebpf::{Capture, SYSCALL_LIMIT, capture, slot};

use crate::processor::names::*;
use crate::processor::{self, ARGUMENT};

/// A harmless and rare syscall, which carries the tokens.
pub const HANDSHAKE: c_long = SYS_getsid;
/// Linux 7.3 has no syscall from here on.
pub const FIRST_UNKNOWN: usize = 473;

/// Where `struct stat` and `struct statx` keep inode, size, ctime, its nanoseconds, and mode.
pub const STAT_FIELDS: [usize; 5] = [
    offset_of!(stat, st_ino),
    offset_of!(stat, st_size),
    offset_of!(stat, st_ctime),
    offset_of!(stat, st_ctime_nsec),
    offset_of!(stat, st_mode),
];
pub const STATX_FIELDS: [usize; 5] = [32, 40, 96, 104, 28];

/// From here on, a number means the same call in both tables.
const FIRST_SHARED: u32 = 424;

/// Whether a 32-bit call could touch what rtrace records.
pub fn is_foreign_wanted(number: u32) -> bool {
    match number {
        ..FIRST_SHARED => processor::is_foreign_wanted(number),
        _ => {
            by_number(number).is_some()
                || number as i32 >= FIRST_UNKNOWN as i32
                || c_long::from(number) == SYS_io_uring_enter
        }
    }
}

/// The 64-bit number of a call. Of the 32-bit ones, it knows only those that start or trace a task.
pub fn native_number(number: u32, foreign: bool) -> c_long {
    match number {
        _ if !foreign || number >= FIRST_SHARED => number.into(),
        11 => SYS_execve,
        26 => SYS_ptrace,
        120 => SYS_clone,
        processor::FOREIGN_EXECVEAT => SYS_execveat,
        _ => -1,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Open,
    Creat,
    /// `openat2`, whose flags are in a struct.
    OpenHow,
    Stat,
    Statx,
    Access,
    /// `faccessat2`. Its flags are captured in place of its mode, so any may have been asked for.
    AccessWithFlags,
    Look,
    ReadLink,
    List,
    Map,
    Exec,
    MakeFolder,
    MakeNode,
    Symlink,
    /// With `AT_REMOVEDIR` in its options, it removes a folder.
    Remove,
    RemoveFolder,
    Change,
    Rename,
    HardLink,
    ChangeFolder,
    ChangeRoot,
    ChangeMounts,
    Bind,
    Listen,
    Connect,
    Send,
    Receive,
    /// Finds or makes System V's shared memory or message queue, by the key in its options.
    FindShared(&'static str),
    /// Uses the one whose ID is in its options.
    UseShared(&'static str),
    OpenQueue,
}

/// Whether a symlink in the last place is followed.
#[derive(Debug, Clone, Copy)]
pub enum Follow {
    Always,
    Never,
    Unless(c_int),
    If(c_int),
}

#[derive(Debug, Clone, Copy)]
pub struct Syscall {
    pub operation: Operation,
    pub follow: Follow,
    pub capture: Capture,
}

impl Syscall {
    fn new(operation: Operation) -> Self {
        use Operation::*;
        use capture::*;
        let flags = match operation {
            Open | Creat => OPENS,
            OpenHow => OPENS | ALWAYS_BASE,
            Stat | Statx | Access | AccessWithFlags | Look => NEEDS_NAME,
            ReadLink | List => 0,
            Map => NEEDS_EXECUTE,
            Exec => EXECS,
            MakeFolder | MakeNode | Symlink | Remove | RemoveFolder | Change | Rename
            | HardLink => MUTATES,
            ChangeFolder => MUTATES | ALWAYS_BASE,
            ChangeRoot => MUTATES,
            ChangeMounts => MUTATES | MOUNTS,
            Bind | Connect => SOCKET | ALWAYS_BASE,
            Listen => SOCKET,
            Send => SENDS | SOCKET | ALWAYS_BASE,
            Receive => RECEIVES,
            FindShared(_) | OpenQueue => MUTATES,
            UseShared(_) => 0,
        };
        let follow = match operation {
            ReadLink | MakeFolder | MakeNode | Symlink | Remove | RemoveFolder | Rename
            | HardLink | Bind => Follow::Never,
            _ => Follow::Always,
        };
        let none = slot::NONE;
        let capture = Capture {
            flags: WANTED | flags,
            directory: [none; 2],
            name: [none; 2],
            options: none,
            call_flags: none,
            message: none,
            descriptor: if flags & OPENS != 0 { slot::RESULT } else { none },
            extra: none,
            extra_length: 0,
        };
        Self { operation, follow, capture }
    }

    /// Adds a name. The first call gives the one that the operation is about.
    fn path(mut self, name: usize) -> Self {
        let which = usize::from(self.capture.name[0] != slot::NONE);
        self.capture.name[which] = ARGUMENT[name];
        self
    }

    /// Adds a name that follows its directory descriptor.
    fn at(mut self, directory: usize) -> Self {
        let which = usize::from(self.capture.name[0] != slot::NONE);
        self.capture.directory[which] = ARGUMENT[directory];
        self.path(directory + 1)
    }

    fn options(mut self, argument: usize) -> Self {
        self.capture.options = ARGUMENT[argument];
        self
    }

    /// The argument holds `AT_` flags.
    fn at_flags(self, argument: usize) -> Self {
        self.options(argument).follow(Follow::Unless(AT_SYMLINK_NOFOLLOW))
    }

    fn descriptor(mut self, argument: usize) -> Self {
        self.capture.descriptor = ARGUMENT[argument];
        self
    }

    fn extra(mut self, argument: usize, length: u8) -> Self {
        (self.capture.extra, self.capture.extra_length) = (ARGUMENT[argument], length);
        self
    }

    /// For a call whose options are taken up by something else.
    fn call_flags(mut self, argument: usize) -> Self {
        self.capture.call_flags = ARGUMENT[argument];
        self
    }

    /// `layout` has the capture flags that say what the argument points to.
    fn message(mut self, argument: usize, layout: u16) -> Self {
        self.capture.message = ARGUMENT[argument];
        self.capture.flags |= layout;
        self
    }

    fn send(descriptor: usize) -> Self {
        let mut call = Self::new(Operation::Send).descriptor(descriptor).extra(0, 110);
        (call.capture.extra, call.capture.options) = (slot::ADDRESS, slot::ADDRESS_LENGTH);
        call
    }

    fn follow(self, follow: Follow) -> Self {
        Self { follow, ..self }
    }

    fn no_follow(self) -> Self {
        self.follow(Follow::Never)
    }

    pub fn has(&self, flag: u16) -> bool {
        self.capture.flags & flag != 0
    }

    pub fn follows(&self, options: u64) -> bool {
        match self.follow {
            Follow::Always => true,
            Follow::Never => false,
            Follow::Unless(flag) => options as c_int & flag == 0,
            Follow::If(flag) => options as c_int & flag != 0,
        }
    }
}

#[allow(non_upper_case_globals, reason = "libc's names")]
fn describe(number: c_long) -> Option<Syscall> {
    use Operation::*;
    use capture::{HEADERS, MANY};
    const SYS_fchmodat2: c_long = 452;
    const SYS_setxattrat: c_long = 463;
    const SYS_getxattrat: c_long = 464;
    const SYS_listxattrat: c_long = 465;
    const SYS_removexattrat: c_long = 466;
    const SYS_open_tree_attr: c_long = 467;
    const SYS_file_getattr: c_long = 468;
    const SYS_file_setattr: c_long = 469;
    const SYS_fchroot: c_long = 472;
    const IN_DONT_FOLLOW: c_int = libc::IN_DONT_FOLLOW as c_int;
    let call = Syscall::new;
    Some(match number {
        SYS_open => call(Open).path(0).options(1),
        SYS_openat => call(Open).at(0).options(2),
        SYS_open_by_handle_at => call(Open).options(2),
        SYS_creat => call(Creat).path(0),
        SYS_openat2 => call(OpenHow).at(0).extra(2, 24),
        SYS_stat => call(Stat).path(0).extra(1, 120),
        SYS_lstat => call(Stat).path(0).extra(1, 120).no_follow(),
        SYS_newfstatat => call(Stat).at(0).extra(2, 120).at_flags(3),
        SYS_statx => call(Statx).at(0).at_flags(2).extra(4, 112).call_flags(3),
        SYS_access => call(Access).path(0).options(1),
        SYS_faccessat => call(Access).at(0).options(2),
        SYS_faccessat2 => call(AccessWithFlags).at(0).at_flags(3),
        SYS_statfs | SYS_getxattr | SYS_listxattr | SYS_acct | SYS_swapon | SYS_uselib => {
            call(Look).path(0)
        }
        SYS_lgetxattr | SYS_llistxattr => call(Look).path(0).no_follow(),
        SYS_getxattrat | SYS_listxattrat | SYS_open_tree | SYS_open_tree_attr => {
            call(Look).at(0).at_flags(2)
        }
        SYS_file_getattr => call(Look).at(0).at_flags(4),
        SYS_name_to_handle_at => call(Look).at(0).options(4).follow(Follow::If(AT_SYMLINK_FOLLOW)),
        SYS_inotify_add_watch => {
            call(Look).path(1).options(2).follow(Follow::Unless(IN_DONT_FOLLOW))
        }
        SYS_fanotify_mark => call(Look).at(3),
        SYS_readlink => call(ReadLink).path(0),
        SYS_readlinkat => call(ReadLink).at(0),
        SYS_getdents | SYS_getdents64 => call(List).descriptor(0),
        SYS_mmap => call(Map).options(2).descriptor(4),
        SYS_execve => call(Exec).path(0),
        SYS_execveat => call(Exec).at(0).at_flags(4),
        SYS_mkdir => call(MakeFolder).path(0),
        SYS_mkdirat => call(MakeFolder).at(0),
        SYS_mknod => call(MakeNode).path(0),
        SYS_mknodat => call(MakeNode).at(0),
        SYS_symlink => call(Symlink).path(1).path(0),
        SYS_symlinkat => call(Symlink).at(1).path(0),
        SYS_unlink => call(Remove).path(0),
        SYS_rmdir => call(RemoveFolder).path(0),
        SYS_unlinkat => call(Remove).at(0).options(2),
        SYS_truncate | SYS_chmod | SYS_chown | SYS_utime | SYS_utimes | SYS_setxattr
        | SYS_removexattr => call(Change).path(0),
        SYS_lchown | SYS_lsetxattr | SYS_lremovexattr => call(Change).path(0).no_follow(),
        SYS_fchmod => call(Change).descriptor(0),
        SYS_fchmodat | SYS_futimesat => call(Change).at(0),
        SYS_fchmodat2 | SYS_utimensat => call(Change).at(0).at_flags(3),
        SYS_fchownat | SYS_file_setattr => call(Change).at(0).at_flags(4),
        SYS_setxattrat | SYS_removexattrat => call(Change).at(0).at_flags(2),
        SYS_rename => call(Rename).path(0).path(1),
        SYS_renameat => call(Rename).at(0).at(2),
        SYS_renameat2 => call(Rename).at(0).at(2).options(4),
        SYS_link => call(HardLink).path(0).path(1),
        SYS_linkat => call(HardLink).at(0).at(2).options(4).follow(Follow::If(AT_SYMLINK_FOLLOW)),
        SYS_chdir => call(ChangeFolder).path(0),
        SYS_fchdir => call(ChangeFolder),
        SYS_chroot => call(ChangeRoot).path(0),
        SYS_fchroot => call(ChangeRoot),
        SYS_mount | SYS_umount2 | SYS_move_mount | SYS_pivot_root | SYS_setns | SYS_unshare => {
            call(ChangeMounts)
        }
        SYS_bind => call(Bind).descriptor(0).extra(1, 110).options(2),
        SYS_connect => call(Connect).descriptor(0).extra(1, 110).options(2),
        SYS_listen => call(Listen).descriptor(0),
        SYS_write | SYS_writev | SYS_pwritev2 | SYS_sendfile => Syscall::send(0),
        SYS_sendto => Syscall::send(0).message(4, 0).call_flags(3),
        SYS_sendmsg => Syscall::send(0).message(1, HEADERS).call_flags(2),
        SYS_sendmmsg => Syscall::send(0).message(1, HEADERS | MANY).call_flags(3),
        SYS_recvmsg => call(Receive).message(1, HEADERS),
        SYS_recvmmsg => call(Receive).message(1, HEADERS | MANY),
        SYS_pidfd_getfd => call(Open),
        SYS_shmget => call(FindShared("memory")).options(0).call_flags(2),
        SYS_msgget => call(FindShared("queue")).options(0).call_flags(1),
        SYS_shmat => call(UseShared("memory")).options(0),
        SYS_msgsnd | SYS_msgrcv => call(UseShared("queue")).options(0),
        SYS_mq_open => call(OpenQueue).path(0).call_flags(1),
        _ => return None,
    })
}

pub fn by_number(number: u32) -> Option<&'static Syscall> {
    static TABLE: LazyLock<Vec<Option<Syscall>>> =
        LazyLock::new(|| (0..FIRST_UNKNOWN as c_long).map(describe).collect());
    TABLE.get(number as usize)?.as_ref()
}

/// The table as the probes read it.
pub fn captures() -> Vec<Capture> {
    let mut table: Vec<Capture> = (0..SYSCALL_LIMIT as u32)
        .map(|number| by_number(number).map(|call| call.capture).unwrap_or_default())
        .collect();
    for unknown in &mut table[FIRST_UNKNOWN..] {
        unknown.flags = capture::WANTED | capture::UNKNOWN;
    }
    for number in (0..FIRST_UNKNOWN as u32).filter(|number| is_foreign_wanted(*number)) {
        table[number as usize].flags |= capture::FOREIGN_WANTED;
    }
    table[HANDSHAKE as usize].flags = capture::HANDSHAKE;
    table
}
