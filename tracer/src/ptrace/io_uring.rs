//! Telling whether a task asks io_uring to touch a path, by reading its submission queue.

use bstr::ByteSlice;
use rtrace_tracer_ebpf::io_uring_hides_access;

use super::task::Task;

const ENTRY_BYTES: usize = 64;
/// The mapping of a ring's entries, as `/proc/PID/maps` shows it.
const ENTRIES_OFFSET: &str = " 10000000 ";

/// A polling thread takes requests with no syscall, and entries in user memory cannot be found.
pub fn setup_hides_requests(task: &Task, parameters: u64) -> bool {
    const SQPOLL_OR_NO_MMAP: u32 = 1 << 1 | 1 << 14;
    let flags = task.read(parameters + 8, 4).and_then(|flags| flags.try_into().ok());
    flags.is_some_and(|flags| u32::from_ne_bytes(flags) & SQPOLL_OR_NO_MMAP != 0)
}

/// Looks at every entry of every ring, old ones too, and says yes where it cannot.
pub fn may_hide_access(task: &Task) -> bool {
    let Some(maps) = task.contents("maps") else { return true };
    let is_entries =
        |line: &&[u8]| line.contains_str("[io_uring]") && line.contains_str(ENTRIES_OFFSET);
    maps.lines().filter(is_entries).any(|line| {
        read_mapping(task, line).is_none_or(|entries| {
            entries.iter().step_by(ENTRY_BYTES).any(|opcode| io_uring_hides_access(*opcode))
        })
    })
}

fn read_mapping(task: &Task, line: &[u8]) -> Option<Vec<u8>> {
    let (start, end) = line.split_str(" ").next()?.to_str().ok()?.split_once('-')?;
    let (start, end) = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
    task.read(start, (end - start) as usize)
}
