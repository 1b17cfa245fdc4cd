//! What the decoder holds across records: exec pieces, mount tables, working folders.

use bstr::BString;
use hashbrown::HashMap;
use rtrace_tracer_ebpf::{Field, flag};

use crate::event::{Descriptor, File, Inode};
use crate::sockets::Sockets;
use crate::stream::Record;
use crate::view::{Mount, Mounts, below, is_mounted_twice};

#[derive(Default)]
pub struct Decoder {
    /// rtrace's own root, as the backend names it. Not empty in a chroot.
    pub own_root: BString,
    pub own_mounts: Mounts,
    /// Whether a path needs translating even where the mounts are rtrace's own.
    pub has_aliases: bool,
    /// Only namespaces whose mounts differ from rtrace's at the start.
    pub namespaces: HashMap<u32, Mounts>,
    pub pending_mounts: HashMap<u32, Vec<Mount>>,
    pub processes: HashMap<u32, Process>,
    pub sockets: Sockets,
    pub lost: u32,
}

#[derive(Default)]
pub struct Process {
    /// Needed for `chdir`, which has changed it by the time it returns.
    pub folder: BString,
    pub arguments: Vec<u8>,
    pub environment: Vec<u8>,
    pub streams: Vec<Descriptor>,
}

impl Decoder {
    /// `first` is a record of the command from before its exec, when it still sees what rtrace does.
    pub fn new(first: &Record, own_mounts: Vec<Mount>) -> Self {
        let (own_root, sockets) = (first.path(Field::Root), Sockets::new());
        Self { own_root, own_mounts: own_mounts.into(), sockets, ..Self::default() }
    }

    pub fn follow_other_mounts_of(&mut self, folder: &[u8]) {
        self.has_aliases = is_mounted_twice(&self.own_mounts, folder);
    }

    pub fn path(&self, record: &Record, field: Field) -> BString {
        let path = record.path(field);
        match below(&path, &self.own_root) {
            Some(rest) if rest.len() < path.len() => rest.into(),
            _ => path,
        }
    }

    pub fn file(&self, record: &Record) -> File {
        let inode = record.header.inode;
        let changed = (inode.changed_seconds, inode.changed_nanoseconds.into());
        let named = !record.has(flag::NAMELESS) && inode.mode != 0;
        File {
            path: named.then(|| self.path(record, Field::File)),
            inode: Inode::new(inode.number, inode.size, changed, inode.mode),
        }
    }

    pub fn process(&mut self, id: u32) -> &mut Process {
        self.processes.entry(id).or_default()
    }
}

pub fn descriptor(file: File, open_flags: i32) -> Descriptor {
    let mode = open_flags & (libc::O_ACCMODE | libc::O_PATH);
    Descriptor {
        file,
        readable: mode == libc::O_RDONLY || mode == libc::O_RDWR,
        writable: mode == libc::O_WRONLY || mode == libc::O_RDWR,
    }
}
