//! Writes, from a stopped task, the records that the probes would have written.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use libc::{O_CREAT, O_TRUNC, O_WRONLY};
use nix::unistd::Pid;
use rtrace_tracer_ebpf::{
    Field, Header, MARKER_PREFIX, NAME_MAX, blind, capture, disturbance, flag, kind, slot,
};

use super::io_uring;
use super::outbox::Outbox;
use super::sockets::Sockets;
use super::task::Task;
use crate::sys::tracee::Registers;
use crate::syscalls::{self, ARGUMENT, FIRST_UNKNOWN, NUMBER_REGISTER, Operation, Syscall};
use crate::view::parse_mountinfo;

const GETSOCKNAME: u32 = libc::SYS_getsockname as u32;

/// A syscall between its entry and its exit.
pub struct Entered {
    registers: Registers,
    /// `None` where the name could not be read.
    names: [Option<Vec<u8>>; 2],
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
struct Surroundings {
    root: Vec<u8>,
    namespace: u32,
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
        Self {
            outbox,
            seen: HashSet::new(),
            surroundings: HashMap::new(),
            sockets: Sockets::default(),
        }
    }

    fn next_epoch(&mut self) {
        if !self.seen.is_empty() {
            self.seen = HashSet::new();
        }
    }

    fn surroundings(&mut self, task: &Task) -> Surroundings {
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

    pub fn ended(&mut self, task: &Task, status: i32) {
        self.surroundings.remove(&task.id);
        if task.id == task.process {
            let header = Header { result: status.into(), time: now(), ..task.header(kind::EXIT) };
            self.outbox.push(header, &[]);
        }
    }

    /// Returns `None` if the result is of no interest.
    pub fn entered(&mut self, task: &Task, registers: Registers) -> Option<Entered> {
        let number = registers[NUMBER_REGISTER] as u32;
        let register = |slot: u8| registers[usize::from(slot)];
        let mut entered = Entered { registers, names: [None, None], creates: false, repeat: None };
        let Some(call) = syscalls::by_number(number) else {
            self.watch(task, number, &registers);
            return (number as usize >= FIRST_UNKNOWN || number == GETSOCKNAME).then_some(entered);
        };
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
            let repeat = Repeat { process: task.process, number, options, name: name.clone() };
            if self.seen.contains(&repeat) {
                return None;
            }
            entered.repeat = Some(repeat);
        }
        Some(entered)
    }

    fn watch(&self, task: &Task, number: u32, registers: &Registers) {
        let argument = |index: usize| registers[usize::from(ARGUMENT[index])];
        let hidden = match libc::c_long::from(number) {
            libc::SYS_ptrace | libc::SYS_clone => {
                return self.note(task, kind::DISTURBANCE, disturbance::DEBUGGER);
            }
            libc::SYS_io_uring_setup => io_uring::setup_hides_requests(task, argument(1)),
            libc::SYS_io_uring_enter => argument(1) as u32 != 0 && io_uring::may_hide_access(task),
            _ => false,
        };
        if hidden {
            self.note(task, kind::BLIND, blind::IO_URING);
        }
    }

    pub fn returned(&mut self, task: &Task, mut entered: Entered, result: i64) {
        let number = entered.registers[NUMBER_REGISTER] as u32;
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
        match entered.repeat.take() {
            Some(repeat) if result >= 0 || failed_with(libc::ENOENT) => {
                // Bounds the memory. Forgetting only costs a repeated record.
                if self.seen.len() >= 1 << 15 {
                    self.next_epoch();
                }
                self.seen.insert(repeat);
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

    fn report(&mut self, task: &Task, call: &Syscall, entered: &Entered, result: i64) {
        let (wanted, registers) = (call.capture, &entered.registers);
        let register = |slot: u8| registers[usize::from(slot)];
        let around = self.surroundings(task);
        let mut header = Header {
            number: registers[NUMBER_REGISTER] as u32,
            result,
            options: register(wanted.options),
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

    pub fn executed(&mut self, task: &Task, entered: Option<Entered>) {
        self.next_epoch();
        let mut header = Header { time: now(), ..task.header(kind::EXEC) };
        let mut whole = true;
        for (kind, source) in [(kind::ARGUMENTS, "cmdline"), (kind::ENVIRONMENT, "environ")] {
            let strings = task.contents(source);
            whole &= strings.is_some();
            for piece in strings.unwrap_or_default().chunks(NAME_MAX) {
                self.outbox.push(task.header(kind), &[(Field::Name, piece)]);
            }
        }
        (0..3).for_each(|stream| self.report_stream(task, stream));
        let name = entered.and_then(|entered| requested_program(&entered)).unwrap_or_default();
        let (folder, program) = (task.link("cwd"), task.describe("exe", &mut header));
        if !whole || folder.is_none() || program.is_none() {
            header.flags |= flag::INCOMPLETE;
        }
        if task.was_denied_privileges() {
            self.note(task, kind::DISTURBANCE, disturbance::SETUID);
        }
        let around = self.surroundings(task);
        header.mount_namespace = around.namespace;
        let fields: [(Field, &[u8]); 4] = [
            (Field::Name, &name),
            (Field::Root, &around.root),
            (Field::Base, &folder.unwrap_or_default()),
            (Field::File, &program.unwrap_or_default()),
        ];
        self.outbox.push(header, &fields);
    }

    fn report_stream(&self, task: &Task, number: u32) {
        let link = format!("fd/{number}");
        let mut header = Header { number, ..task.header(kind::DESCRIPTOR) };
        let Some(path) = task.describe(&link, &mut header) else { return };
        // The link's own permissions tell how the descriptor is open.
        let Ok(link) = std::fs::symlink_metadata(task.folder.join(link)) else { return };
        header.open_flags = match link.mode() & 0o600 {
            0o600 => libc::O_RDWR,
            0o200 => libc::O_WRONLY,
            _ => libc::O_RDONLY,
        } as u32;
        self.outbox.push(header, &[(Field::File, &path)]);
    }
}

fn now() -> u64 {
    let now = nix::time::ClockId::CLOCK_MONOTONIC.now();
    now.map_or(0, |now| std::time::Duration::from(now).as_nanos() as u64)
}

/// The link in `/proc/PID` at which `name` starts.
fn start_of(name: &[u8], directory: u8, registers: &Registers) -> String {
    match registers[usize::from(directory)] as i32 {
        _ if name.starts_with(b"/") => "root".into(),
        descriptor if directory != slot::NONE && descriptor != libc::AT_FDCWD => {
            format!("fd/{descriptor}")
        }
        _ => "cwd".into(),
    }
}

/// The name that the kernel gives the program of an exec.
fn requested_program(entered: &Entered) -> Option<Vec<u8>> {
    let call = syscalls::by_number(entered.registers[NUMBER_REGISTER] as u32)?;
    let name = entered.names[0].clone()?;
    let start = start_of(&name, call.capture.directory[0], &entered.registers);
    Some(if start.starts_with("fd") {
        let separator: &[u8] = if name.is_empty() { b"" } else { b"/" };
        [b"/dev/", start.as_bytes(), separator, &name].concat()
    } else {
        name
    })
}
