//! Reading the messages of a call that sends or receives on a socket.

use rtrace_tracer_ebpf::{capture, message, slot};

use super::task::Task;
use crate::processor::ARGUMENT;
use crate::sys::tracee::Registers;
use crate::syscalls::Syscall;

/// Far more than the kernel puts in one message.
const CONTROL_BYTES: u64 = 1 << 14;

/// Each part is a pointer and a length.
#[derive(Default)]
pub struct Message {
    pub address: (u64, u64),
    control: (u64, u64),
}

/// For a call that has returned.
pub fn of(task: &Task, call: &Syscall, registers: &Registers, result: i64) -> Vec<Message> {
    let first = registers[usize::from(call.capture.message)];
    if call.has(capture::RECEIVES) && result < 0 {
        return Vec::new();
    }
    if !call.has(capture::HEADERS) {
        let length = if call.capture.message == slot::NONE { 0 } else { ARGUMENT[5] };
        let address = (first, u64::from(registers[usize::from(length)] as u32));
        return vec![Message { address, ..Message::default() }];
    }
    let count = if call.has(capture::MANY) { result.max(1) as u64 } else { 1 };
    let read = |index: u64| {
        let header: [u8; 48] = task.read_array(first.checked_add(index * message::STRIDE)?)?;
        let word = |index: usize| u64::from_ne_bytes(header.as_chunks().0[index]);
        Some(Message {
            address: (word(message::ADDRESS), u64::from(word(message::ADDRESS + 1) as u32)),
            control: (word(message::CONTROL), word(message::CONTROL + 1)),
        })
    };
    (0..count).filter_map(read).collect()
}

impl Message {
    /// The descriptors that came with it.
    pub fn descriptors(&self, task: &Task) -> Vec<u32> {
        let (start @ 1.., length @ 1..) = self.control else { return Vec::new() };
        let control = task.read(start, length.min(CONTROL_BYTES) as usize).unwrap_or_default();
        let mut rest = control.as_slice();
        while let Some(([length, kind], _)) = rest.as_chunks().0.split_first_chunk() {
            let length = usize::from_ne_bytes(*length);
            let Some(data) = rest.get(message::CONTROL_HEADER as usize..length) else { break };
            if u64::from_ne_bytes(*kind) == message::RIGHTS {
                return data.as_chunks().0.iter().map(|it| u32::from_ne_bytes(*it)).collect();
            }
            rest = rest.get(length.next_multiple_of(8)..).unwrap_or_default();
        }
        Vec::new()
    }
}
