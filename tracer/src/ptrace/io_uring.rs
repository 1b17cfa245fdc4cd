//! Telling whether a task asks io_uring to touch a path, by reading its submission queue.

use bstr::ByteSlice;
use procfs::FromBufRead;
use procfs::process::MemoryMaps;
use rtrace_tracer_ebpf::io_uring_hides_access;

use super::task::Task;

const ENTRY_BYTES: usize = 64;
/// Where in a ring's file its entries are mapped from.
const ENTRIES_OFFSET: u64 = 0x1000_0000;

/// A polling thread takes requests with no syscall, and entries in user memory cannot be found.
pub fn setup_hides_requests(task: &Task, parameters: u64) -> bool {
    const SQPOLL_OR_NO_MMAP: u32 = 1 << 1 | 1 << 14;
    let flags = task.read(parameters + 8, 4).and_then(|flags| flags.try_into().ok());
    flags.is_some_and(|flags| u32::from_ne_bytes(flags) & SQPOLL_OR_NO_MMAP != 0)
}

/// Looks at every entry of every ring, old ones too, and says yes where it cannot.
pub fn may_hide_access(task: &Task) -> bool {
    let Some(maps) = task.contents("maps") else { return true };
    // A process may have thousands of other mappings, whose names need not be text.
    let rings = bstr::join("\n", maps.lines().filter(|line| line.contains_str("[io_uring]")));
    let Ok(rings) = MemoryMaps::from_buf_read(rings.as_slice()) else { return true };
    rings.iter().filter(|mapping| mapping.offset == ENTRIES_OFFSET).any(|mapping| {
        let (start, end) = mapping.address;
        task.read(start, (end - start) as usize).is_none_or(|entries| {
            entries.iter().step_by(ENTRY_BYTES).any(|opcode| io_uring_hides_access(*opcode))
        })
    })
}
