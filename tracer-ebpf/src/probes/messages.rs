//! Where datagrams are sent, and which descriptors arrive over a socket.
#![allow(unsafe_code, reason = "global functions need unmangled names")]

use rtrace_tracer_ebpf::{Field, capture, kind, message, slot};

use crate::kernel::Typed;
use crate::process::send_descriptor;
use crate::record::{Buffer, Record};
use crate::state::Key;
use crate::syscall::{append_arguments, capture_of, complete, with_name};
use crate::{kernel, offset, setting};

const BUFFER: u32 = Buffer::Syscall as u32;
const SOCK_DGRAM: u16 = 2;
/// Only a timestamp, credentials and a security label can come before the descriptors.
const CONTROL_MESSAGES: u64 = 8;

#[unsafe(no_mangle)]
#[inline(never)]
pub fn exchanged(result: i64, number: u32) -> u32 {
    let Some(wanted) = capture_of(number) else { return 0 };
    let Some(record) = Record::get(BUFFER) else { return 0 };
    let has = |flag: u16| wanted.flags & flag != 0;
    record.load_registers(Typed::task(), result);
    let first = record.register(wanted.message);
    if !has(capture::HEADERS) {
        return send_to(number, first, record.register(setting!(last_argument) as u8));
    }
    let count = if has(capture::MANY) { result } else { 1 };
    for index in kernel::rounds(message::MOST) {
        if exchanged_one(number, first, index, count) == 0 {
            break;
        }
    }
    0
}

/// Returns 0 after the last message.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn exchanged_one(number: u32, first: u64, index: u64, count: i64) -> u32 {
    let Some(wanted) = capture_of(number) else { return 0 };
    let Some(record) = Record::get(BUFFER) else { return 0 };
    let part = |word: usize| -> [u64; 2] {
        kernel::read_from_user(first + index * message::STRIDE + word as u64 * 8)
    };
    if wanted.flags & capture::SENDS != 0 {
        let [address, length] = part(message::ADDRESS);
        send_to(number, address, length);
    } else if record.register(slot::RESULT) as i64 >= 0 {
        let [start, length] = part(message::CONTROL);
        if length != 0 {
            report_rights(find_rights(start, start + length));
        }
    }
    u32::from(index as i64 + 1 < count)
}

/// The control message that holds descriptors, or zero.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn find_rights(mut at: u64, end: u64) -> u64 {
    for _ in kernel::rounds(CONTROL_MESSAGES) {
        let [length, kind]: [u64; 2] = kernel::read_from_user(at);
        if at + message::CONTROL_HEADER > end {
            break;
        } else if kind == message::RIGHTS {
            return at;
        }
        at += (length + 7) & !7;
    }
    0
}

/// Inlined, since older kernels allow only eight frames and a path's walk takes three.
#[inline(always)]
fn report_rights(control: u64) {
    for index in kernel::rounds(message::MOST_RIGHTS) {
        if report_right(control, index) == 0 {
            break;
        }
    }
}

/// Returns 0 past the last descriptor.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn report_right(control: u64, index: u64) -> u32 {
    let offset = message::CONTROL_HEADER + 4 * index;
    if offset >= kernel::read_from_user(control) {
        return 0;
    }
    send_descriptor(BUFFER, kind::RECEIVED.into(), kernel::read_from_user(control + offset));
    1
}

/// Reports a send, unless it is on a stream or repeats one. The record holds the call's registers.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn send_to(number: u32, address: u64, length: u64) -> u32 {
    let Some(wanted) = capture_of(number) else { return 0 };
    let Some(record) = Record::get(BUFFER) else { return 0 };
    let file = Typed::task().file(record.register(wanted.descriptor) as u32);
    let socket = kernel::socket_of(file);
    if socket == 0
        || address == 0 && kernel::read::<u16>(socket + offset!(socket_type)) != SOCK_DGRAM
    {
        return 0;
    }
    record.begin(kind::SYSCALL);
    record.registers[usize::from(slot::ADDRESS)] = address;
    record.header.number = number;
    record.header.result = record.register(slot::RESULT) as i64;
    record.header.options = length;
    record.header.call_flags = record.register(wanted.call_flags) as u32;
    record.describe_file(file);
    append_arguments(number);
    let header = &record.header;
    let key = Key::new(header.pid).with(header.inode.number).with(header.result.min(0) as u64);
    let key = Key(with_name(key.0));
    if key.is_seen() {
        return 0;
    }
    record.used = 0;
    record.header.lengths[Field::Extra as usize] = 0;
    if complete(number, file) != 0 {
        key.remember();
    }
    0
}
