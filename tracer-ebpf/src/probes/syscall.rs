//! Reporting a syscall as it returns, when its strings are resident and its result is known.
#![allow(unsafe_code, reason = "global functions need unmangled names")]

use rtrace_tracer_ebpf::{
    Capture, Field, MARKER_PREFIX, NAME_MAX, SYSCALL_LIMIT, blind, capture, kind, slot,
};

use crate::kernel::Typed;
use crate::mounts::report_mounts;
use crate::record::{Buffer, Record, report_blind, send};
use crate::state::{self, CAPTURES, Key, Watch, configured};
use crate::walk::append_path;
use crate::{kernel, messages, offset, privilege, setting};

const BUFFER: u32 = Buffer::Syscall as u32;
const AT_FDCWD: u32 = -100i32 as u32;
const ENOSYS: i64 = -38;
const EFAULT: i64 = -14;
const ECONNREFUSED: i64 = -111;
const EINPROGRESS: i64 = -115;
const PROT_EXEC: u64 = 4;
const O_ACCMODE: u32 = 3;
/// Longer names are reported every time.
const KEYED_WORDS: usize = 32;

/// Runs for every syscall on the machine, so it leaves on the number alone where it can.
#[inline(always)]
pub fn returned(result: i64) {
    let number: u32 = Typed::task().registers().get(offset!(registers_syscall));
    let flags = match CAPTURES.get(number as usize) {
        Some(wanted) => configured(&wanted.flags),
        // A negative number is a return from a signal handler.
        None if (number as i32) < 0 => 0,
        None => capture::WANTED | capture::UNKNOWN,
    };
    if flags & (capture::SENDS | capture::RECEIVES) != 0 && !is_foreign(Typed::task()) {
        if state::is_traced(Typed::task().get(offset!(task_tgid))) {
            messages::exchanged(result, number);
        }
    } else if flags != 0 {
        examine(result, number, flags.into());
    }
}

#[inline(always)]
fn is_foreign(task: Typed) -> bool {
    task.get::<u32>(offset!(task_status)) & setting!(foreign_status) != 0
}

/// Calls are dear, so all the work on a repeated access is inlined here.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn examine(result: i64, number: u32, flags: u32) -> u32 {
    let has = |flag: u16| flags & u32::from(flag) != 0;
    if has(capture::HANDSHAKE) {
        return handshake();
    }
    let task = Typed::task();
    if !state::is_traced(task.get(offset!(task_tgid))) {
        return 0;
    }
    if is_foreign(task) {
        if has(capture::FOREIGN_WANTED | capture::UNKNOWN) {
            return report_blind(BUFFER, blind::FOREIGN_ABI);
        }
        return 0;
    }
    if !has(capture::WANTED) || result == EFAULT || (has(capture::EXECS) && result == 0) {
        return 0;
    }
    if has(capture::UNKNOWN) {
        return if result == ENOSYS { 0 } else { report_blind(BUFFER, blind::UNKNOWN_SYSCALL) };
    }
    if has(capture::MOUNTS) && result >= 0 {
        report_mounts();
    }
    report(task, result, number)
}

#[inline(always)]
pub fn capture_of(number: u32) -> Option<Capture> {
    let number = kernel::opaque(number as usize);
    (number < SYSCALL_LIMIT).then(|| configured(&CAPTURES[number]))
}

/// The command proves itself with a secret, since its PID differs between namespaces.
#[inline(always)]
fn handshake() -> u32 {
    let token: u64 = Typed::task().registers().get(offset!(registers_syscall_argument));
    if token == setting!(enrol_token) && privilege::enrol() {
        state::watch(kernel::pid(), Watch::Everything);
    } else if token == setting!(sync_token)
        && let Some(record) = Record::get(BUFFER)
    {
        record.begin(kind::SYNC);
        return send(BUFFER);
    }
    0
}

#[inline(always)]
fn report(task: Typed, result: i64, number: u32) -> u32 {
    let Some(wanted) = capture_of(number) else { return 0 };
    let Some(record) = Record::get(BUFFER) else { return 0 };
    let has = |flag: u16| wanted.flags & flag != 0;
    record.load_registers(task, result);
    let options = record.register(wanted.options);
    if has(capture::NEEDS_EXECUTE) && options & PROT_EXEC == 0 {
        return 0;
    }
    record.begin_in(task, kind::SYSCALL);
    record.header.number = number;
    record.header.result = result;
    record.header.options = options;
    record.header.call_flags = record.register(wanted.call_flags) as u32;

    let name = record.register(wanted.name[0]);
    if name != 0 {
        let copied = kernel::read_user_string(&mut record.data[..NAME_MAX], name);
        record.keep_string(Field::Name, copied);
    }
    if record.used >= 16 && record.data[..16].first_chunk().is_some_and(is_marker) {
        record.header.kind = kind::MARKER;
        record.header.time = kernel::now();
        state::next_epoch();
        return send(BUFFER);
    }
    if has(capture::NEEDS_NAME) && record.used == 0 && record.header.flags == 0 {
        return 0;
    }
    decide(task, record, wanted, number)
}

#[inline(always)]
fn is_marker(start: &[u8; 16]) -> bool {
    u128::from_ne_bytes(*start) == u128::from_ne_bytes(*MARKER_PREFIX)
}

/// Sends the record, unless this process has made the same report in this epoch.
#[inline(always)]
fn decide(task: Typed, record: &mut Record, wanted: Capture, number: u32) -> u32 {
    let has = |flag: u16| wanted.flags & flag != 0;
    let result = record.header.result;
    let (mut file, mut dentry) = (0, 0);
    if wanted.descriptor != slot::NONE && (result >= 0 || has(capture::SOCKET)) {
        file = task.file(record.register(wanted.descriptor) as u32);
    }
    if file != 0 {
        dentry = record.describe_file(file);
    } else if has(capture::NEEDS_EXECUTE) {
        return 0;
    }
    let writes = has(capture::OPENS)
        && (record.header.open_flags & O_ACCMODE != 0 || record.header.flags != 0);
    if has(capture::SOCKET) || writes || (has(capture::MUTATES) && result >= 0) {
        let sent = complete(number, file);
        state::next_epoch();
        return sent;
    }
    if record.used >= KEYED_WORDS as u64 * 8 || wanted.name[1] != slot::NONE {
        return complete(number, file);
    }
    let key = identify(record, wanted, dentry);
    if key.is_seen() {
        return 0;
    }
    let sent = complete(number, file);
    if sent != 0 {
        key.remember();
    }
    sent
}

/// The key of the record so far.
#[inline(always)]
fn identify(record: &mut Record, wanted: Capture, dentry: u64) -> Key {
    let header = &record.header;
    let mut key = Key::new(header.pid)
        .with(u64::from(header.number) << 32 | u64::from(header.result.min(0) as u32))
        .with(header.options ^ u64::from(header.open_flags ^ header.call_flags) << 32);
    // A dentry's address is reused, so the inode is part of the key.
    key = key
        .with(dentry)
        .with(header.inode.number ^ u64::from(header.inode.changed_nanoseconds) << 32);
    if needs_base(record, wanted, 0, 0) {
        let dentry: u64 = kernel::read(base(record, wanted.directory[0]) + 8);
        let inode: u64 = kernel::read(dentry + offset!(dentry_inode));
        key = key.with(dentry).with(kernel::read(inode + offset!(inode_number)));
    }
    Key(with_name(key.0))
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn with_name(key: u64) -> u64 {
    let Some(record) = Record::get(BUFFER) else { return 0 };
    if let Some(tail) = record.free(8) {
        tail.copy_from_slice(&[0; 8]);
    }
    let mut key = Key(key);
    let (words, _) = record.data[..KEYED_WORDS * 8].as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        if index as u64 * 8 >= record.used {
            break;
        }
        key = key.with(u64::from_ne_bytes(*word));
    }
    key.0
}

#[inline(always)]
fn needs_base(record: &Record, wanted: Capture, which: usize, start: usize) -> bool {
    let absolute = record.header.lengths[which] != 0 && record.data[start % NAME_MAX] == b'/';
    wanted.flags & capture::ALWAYS_BASE != 0 || (wanted.name[which] != slot::NONE && !absolute)
}

/// The `struct path` at which a relative name starts.
#[inline(always)]
fn base(record: &Record, directory: u8) -> u64 {
    let descriptor = record.register(directory) as u32;
    if directory == slot::NONE || descriptor == AT_FDCWD {
        kernel::folder(offset!(fs_pwd))
    } else {
        Typed::task().file(descriptor) + offset!(file_path)
    }
}

/// Adds the fields that the key did not need, and sends the record.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn complete(number: u32, file: u64) -> u32 {
    append_arguments(number);
    append_path(BUFFER, Field::Root, kernel::folder(offset!(fs_root)));
    let Some(wanted) = capture_of(number) else { return 0 };
    let Some(record) = Record::get(BUFFER) else { return 0 };
    append_bases(record, wanted);
    if file != 0 && wanted.flags & capture::SOCKET != 0 {
        let socket = kernel::socket_of(file);
        let sock: u64 = kernel::read(socket + offset!(socket_sock));
        record.header.socket_type = kernel::read(socket + offset!(socket_type));
        record.header.local_port = kernel::read(sock + offset!(sock_port));
        // On the loopback device, a refusal arrives before the call returns.
        if record.header.result == EINPROGRESS
            && -i64::from(kernel::read::<u32>(sock + offset!(sock_error))) == ECONNREFUSED
        {
            record.header.result = ECONNREFUSED;
        }
    } else if file != 0 {
        append_path(BUFFER, Field::File, file + offset!(file_path));
    }
    send(BUFFER)
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn append_arguments(number: u32) -> u32 {
    let Some(wanted) = capture_of(number) else { return 0 };
    let Some(record) = Record::get(BUFFER) else { return 0 };
    let second = record.register(wanted.name[1]);
    if second != 0
        && let Some(free) = record.free(NAME_MAX)
    {
        let copied = kernel::read_user_string(free, second);
        record.keep_string(Field::SecondName, copied);
    }
    let extra = record.register(wanted.extra);
    let mut length = u64::from(wanted.extra_length);
    if wanted.flags & capture::SOCKET != 0 {
        length = length.min(u64::from(record.header.options as u32));
    }
    let length = kernel::opaque(length) as usize & 255;
    if extra != 0
        && let Some(free) = record.free(256)
        && kernel::read_user(&mut free[..length], extra)
    {
        record.keep(Field::Extra as usize, length as u64);
        return 1;
    }
    0
}

/// Inlined, since older kernels allow only eight frames and a path's walk takes three.
#[inline(always)]
fn append_bases(record: &mut Record, wanted: Capture) {
    if needs_base(record, wanted, 0, 0) {
        append_path(BUFFER, Field::Base, base(record, wanted.directory[0]));
    }
    let second_start = usize::from(record.header.lengths[Field::Name as usize]);
    if wanted.name[1] != slot::NONE && needs_base(record, wanted, 1, second_start) {
        append_path(BUFFER, Field::SecondBase, base(record, wanted.directory[1]));
    }
}
