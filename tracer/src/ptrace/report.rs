//! Writes, from a stopped task, the records that the probes would have written.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use libc::{O_CREAT, O_TRUNC, O_WRONLY};
use nix::unistd::Pid;
use rtrace_tracer_ebpf::{
    Field, Header, MARKER_PREFIX, NAME_MAX, blind, capture, flag, kind, slot,
};

use super::outbox::Outbox;
use super::sockets::{self, Sockets};
use super::task::{self, Task};
use super::{io_uring, messages};
use crate::sys::tracee::{Entry, Registers};
use crate::syscalls::{self, FIRST_UNKNOWN, Operation, Syscall};
use crate::view::parse_mountinfo;

const GETSOCKNAME: u32 = libc::SYS_getsockname as u32;

/// A syscall that may need a record when it returns.
pub struct Entered {
    pub entry: Entry,
    registers: Registers,
    /// `None` where the name could not be read.
    pub names: [Option<Vec<u8>>; 2],
    creates: bool,
    repeat: Option<Repeat>,
}

/// All that decides the result of a call that changes nothing, until something else changes.
#[derive(PartialEq, Eq, Hash)]
struct Repeat {
    process: Pid,
    number: u32,
    options: u64,
    name: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Surroundings {
    pub root: Vec<u8>,
    pub namespace: u32,
}

pub struct Reporter {
    pub outbox: Outbox,
    /// Calls already reported, which need no second stop.
    seen: HashSet<Repeat>,
    surroundings: HashMap<Pid, Surroundings>,
    sockets: Sockets,
}

impl Reporter {
    pub fn new(outbox: Outbox) -> Self {
        Self { outbox, seen: HashSet::new(), surroundings: HashMap::new(), sockets: Sockets::new() }
    }

    pub fn next_epoch(&mut self) {
        if !self.seen.is_empty() {
            self.seen = HashSet::new();
        }
    }

    pub fn surroundings(&mut self, task: &Task) -> Surroundings {
        let found = self.surroundings.entry(task.id).or_insert_with(|| Surroundings {
            root: task.link("root").unwrap_or_default(),
            namespace: task.metadata("ns/mnt").map_or(0, |namespace| namespace.ino() as u32),
        });
        found.clone()
    }

    pub fn note(&self, task: &Task, kind: u16, number: u32) {
        self.outbox.push(Header { number, ..task.header(kind) }, &[]);
    }

    pub fn forked(&mut self, parent: &Task, child: &Task) {
        self.next_epoch();
        let header = Header {
            number: child.process.as_raw() as u32,
            mount_namespace: self.surroundings(parent).namespace,
            options: self.surroundings(child).namespace.into(),
            ..parent.header(kind::FORK)
        };
        self.outbox.push(header, &[]);
    }

    pub fn forget(&mut self, task: Pid) {
        self.surroundings.remove(&task);
    }

    pub fn ended(&mut self, process: &Task, status: i32) {
        let header = Header { result: status.into(), time: now(), ..process.header(kind::EXIT) };
        self.outbox.push(header, &[]);
    }

    /// Returns `None` if the result is of no interest.
    pub fn entered(&mut self, task: &Task, entry: &Entry) -> Option<Entered> {
        let number = entry.number;
        let call = syscalls::by_number(number);
        let is_wanted = match call {
            Some(call) if call.has(capture::NEEDS_EXECUTE) => {
                entry.arguments[2] & libc::PROT_EXEC as u64 != 0
            }
            Some(call) if call.has(capture::SENDS) && call.capture.message == slot::NONE => {
                self.sockets.any_has_peer()
            }
            Some(_) => true,
            None => {
                self.watch(task, entry);
                number as i32 >= FIRST_UNKNOWN as i32
                    || number == GETSOCKNAME && !self.sockets.can_be_copied
            }
        };
        if !is_wanted {
            return None;
        }
        let registers = entry.registers();
        let register = |slot: u8| registers[usize::from(slot)];
        let mut entered =
            Entered { entry: *entry, registers, names: [None, None], creates: false, repeat: None };
        let Some(call) = call else { return Some(entered) };
        entered.names = call.capture.name.map(|slot| match register(slot) {
            0 => Some(Vec::new()),
            address => task.read_string(address),
        });
        let Some(name) = &entered.names[0] else { return Some(entered) };
        if name.starts_with(MARKER_PREFIX) {
            self.next_epoch();
            let header = Header { time: now(), ..task.header(kind::MARKER) };
            self.outbox.push(header, &[(Field::Name, &name[..name.len().min(NAME_MAX - 1)])]);
            return None;
        }
        if name.is_empty() && call.has(capture::NEEDS_NAME) {
            return None;
        }
        let options = register(call.capture.options);
        let open_flags = match call.operation {
            Operation::Open => options as i32,
            Operation::Creat => O_CREAT | O_WRONLY | O_TRUNC,
            Operation::OpenHow => (task.read(register(call.capture.extra), 4))
                .map_or(0, |flags| flags.try_into().map_or(0, i32::from_ne_bytes)),
            _ => 0,
        };
        let start = start_of(name, call.capture.directory[0], &registers);
        if open_flags & O_CREAT != 0 {
            let path = [task.folder.as_os_str().as_bytes(), b"/", start.as_bytes(), b"/", name];
            entered.creates = std::fs::metadata(OsStr::from_bytes(&path.concat())).is_err();
        }
        let changes = call
            .has(capture::MUTATES | capture::SOCKET | capture::EXECS | capture::ALWAYS_BASE)
            || open_flags & (libc::O_ACCMODE | O_CREAT | O_TRUNC) != 0;
        // A descriptor's number says nothing about which folder it is.
        if !changes && !name.is_empty() && !start.starts_with("fd") {
            let options = options ^ register(call.capture.call_flags) << 32;
            let repeat = Repeat { process: task.process, number, options, name: name.clone() };
            if self.seen.contains(&repeat) {
                return None;
            }
            entered.repeat = Some(repeat);
        }
        Some(entered)
    }

    fn watch(&self, task: &Task, entry: &Entry) {
        let argument = |index: usize| entry.arguments[index];
        let hidden = match libc::c_long::from(entry.number) {
            libc::SYS_io_uring_setup => io_uring::setup_hides_requests(task, argument(1)),
            libc::SYS_io_uring_enter => argument(1) as u32 != 0 && io_uring::may_hide_access(task),
            _ => false,
        };
        if hidden {
            self.note(task, kind::BLIND, blind::IO_URING);
        }
    }

    pub fn returned(&mut self, task: &Task, mut entered: Entered, result: i64) {
        let number = entered.entry.number;
        let failed_with = |error: i32| result == -i64::from(error);
        let Some(call) = syscalls::by_number(number) else {
            if number == GETSOCKNAME {
                let listen = (result == 0).then(|| self.sockets.named(task, &entered.registers));
                listen.flatten().into_iter().for_each(|header| self.outbox.push(header, &[]));
            } else if !failed_with(libc::ENOSYS) {
                self.note(task, kind::BLIND, blind::UNKNOWN_SYSCALL);
            }
            return;
        };
        if failed_with(libc::EFAULT) {
            return;
        }
        entered.registers[usize::from(slot::RESULT)] = result as u64;
        if call.has(capture::SENDS | capture::RECEIVES) {
            return self.exchanged(task, call, entered, result);
        }
        match entered.repeat.take() {
            Some(repeat) if result >= 0 || failed_with(libc::ENOENT) => {
                self.remember(repeat);
            }
            None if result >= 0 && !matches!(call.operation, Operation::List | Operation::Map) => {
                self.next_epoch();
            }
            _ => {}
        }
        if result >= 0 && matches!(call.operation, Operation::ChangeMounts | Operation::ChangeRoot)
        {
            self.surroundings.clear();
            if call.has(capture::MOUNTS) {
                self.report_mounts(task);
            }
        }
        self.report(task, call, &entered, result);
    }

    /// For a call that sends or receives.
    fn exchanged(&mut self, task: &Task, call: &Syscall, mut entered: Entered, result: i64) {
        for message in messages::of(task, call, &entered.registers, result) {
            if call.has(capture::RECEIVES) {
                for descriptor in message.descriptors(task) {
                    self.report_descriptor(task, kind::RECEIVED, descriptor);
                }
                continue;
            }
            let (address, length) = message.address;
            if address == 0 && (result < 0 || !self.sockets.any_has_peer()) {
                continue;
            }
            let socket = sockets::identify(task, &entered.registers).2;
            if address == 0 && !self.sockets.has_peer(socket) {
                continue;
            }
            let length = length.min(call.capture.extra_length.into());
            let name = task.read(address, length as usize).unwrap_or_default();
            let (process, number) = (task.process, entered.entry.number);
            if result < 0 || self.remember(Repeat { process, number, options: socket, name }) {
                entered.registers[usize::from(slot::ADDRESS)] = address;
                entered.registers[usize::from(slot::ADDRESS_LENGTH)] = length;
                self.report(task, call, &entered, result);
            }
        }
    }

    /// Returns whether it is new.
    fn remember(&mut self, repeat: Repeat) -> bool {
        // Bounds the memory. Forgetting only costs a repeated record.
        if self.seen.len() >= 1 << 15 {
            self.next_epoch();
        }
        self.seen.insert(repeat)
    }

    fn report(&mut self, task: &Task, call: &Syscall, entered: &Entered, result: i64) {
        let (wanted, registers) = (call.capture, &entered.registers);
        let register = |slot: u8| registers[usize::from(slot)];
        let around = self.surroundings(task);
        let mut header = Header {
            number: entered.entry.number,
            result,
            options: register(wanted.options),
            call_flags: register(wanted.call_flags) as u32,
            mount_namespace: around.namespace,
            flags: if entered.creates && result >= 0 { flag::CREATED } else { 0 },
            ..task.header(kind::SYSCALL)
        };
        let descriptor = register(wanted.descriptor) as i32;
        let mut file = Some(Vec::new());
        if call.has(capture::NEEDS_EXECUTE) && (descriptor < 0 || result < 0) {
            return;
        } else if call.has(capture::SOCKET) {
            self.sockets.describe(task, call.operation, registers, &mut header);
        } else if wanted.descriptor != slot::NONE && result >= 0 {
            file = task.describe(&format!("fd/{descriptor}"), &mut header);
        }
        let bases = [0, 1].map(|which| {
            let name = entered.names[which].as_deref().unwrap_or_default();
            let always = which == 0 && call.has(capture::ALWAYS_BASE);
            if !always && (wanted.name[which] == slot::NONE || name.starts_with(b"/")) {
                return Some(Vec::new());
            }
            let path = task.link(&start_of(b"", wanted.directory[which], registers))?;
            Some(if path.starts_with(b"/") { path } else { Vec::new() })
        });
        let mut length = u64::from(wanted.extra_length);
        if call.has(capture::SOCKET) {
            length = length.min(u64::from(header.options as u32));
        }
        let extra = (length > 0).then(|| task.read(register(wanted.extra), length as usize));
        let parts = [&entered.names[0], &entered.names[1], &bases[0], &bases[1], &file];
        if parts.iter().any(|part| part.is_none()) {
            header.flags |= flag::INCOMPLETE;
        }
        let [name, second_name, base, second_base, file] =
            parts.map(|part| part.as_deref().unwrap_or_default());
        let fields = [
            (Field::Name, name),
            (Field::SecondName, second_name),
            (Field::Extra, &extra.flatten().unwrap_or_default()),
            (Field::Root, &around.root),
            (Field::Base, base),
            (Field::SecondBase, second_base),
            (Field::File, file),
        ];
        self.outbox.push(header, &fields);
        // The self-check waits for this one.
        if name == b"." {
            self.outbox.hurry();
        }
    }

    fn report_mounts(&mut self, task: &Task) {
        let root = self.surroundings(task).root;
        let root = root.strip_suffix(b"/").unwrap_or(&root);
        let Some(table) = task.contents("mountinfo") else {
            return self
                .outbox
                .push(Header { flags: flag::INCOMPLETE, ..task.header(kind::MOUNT) }, &[]);
        };
        for mount in parse_mountinfo(&table) {
            let point = BString::from([root, &mount.point].concat());
            let fields: [(Field, &[u8]); 3] = [
                (Field::Name, &mount.file_system),
                (Field::Base, &mount.source),
                (Field::File, &point),
            ];
            self.outbox
                .push(Header { options: mount.device.into(), ..task.header(kind::MOUNT) }, &fields);
        }
    }
}

fn now() -> u64 {
    crate::clock::now().as_nanos() as u64
}

/// The link in `/proc/PID` at which `name` starts.
fn start_of(name: &[u8], directory: u8, registers: &Registers) -> String {
    let given = (directory != slot::NONE).then(|| registers[usize::from(directory)] as i32);
    task::start_of(name, given.unwrap_or(libc::AT_FDCWD))
}
