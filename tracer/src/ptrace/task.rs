//! Reading the state of one stopped task, from its memory and from `/proc`.

use std::fs::Metadata;
use std::io::{IoSlice, IoSliceMut};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;
use procfs::process::{ProcState, Stat, Status};
use procfs::{FromBufRead, FromRead};
use rtrace_tracer_ebpf::{Header, NAME_MAX, flag};

use crate::stream::inode_of;
use crate::sys::tracee;

const PAGE: u64 = 4096;

pub struct Task {
    pub id: Pid,
    pub process: Pid,
    /// The task's folder in `/proc`.
    pub folder: PathBuf,
}

impl Task {
    pub fn new(id: Pid, process: Pid) -> Self {
        let number = if own_depth() == 1 { Some(id.as_raw()) } else { number_in_proc(process) };
        Self { id, process, folder: format!("/proc/{}", number.unwrap_or(-1)).into() }
    }

    pub fn of(process: Pid) -> Self {
        Self::new(process, process)
    }

    pub fn header(&self, kind: u16) -> Header {
        let (pid, tid) = (self.process.as_raw() as u32, self.id.as_raw() as u32);
        Header { kind, pid, tid, ..Header::default() }
    }

    pub fn read(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let remote = [RemoteIoVec { base: address as usize, len: length }];
        let read = process_vm_readv(self.id, &mut [IoSliceMut::new(&mut bytes)], &remote);
        match read {
            // Some containers allow ptrace and not that call.
            Err(Errno::EPERM | Errno::ENOSYS) => {
                let memory = std::fs::File::open(self.folder.join("mem")).ok()?;
                memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
            }
            read => (read == Ok(length)).then_some(bytes),
        }
    }

    pub fn read_array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        self.read(address, N)?.try_into().ok()
    }

    pub fn read_word(&self, address: u64) -> Option<u64> {
        self.read_array(address).map(u64::from_ne_bytes)
    }

    /// Returns whether all of it was written.
    pub fn write(&self, address: u64, bytes: &[u8]) -> bool {
        let remote = [RemoteIoVec { base: address as usize, len: bytes.len() }];
        match process_vm_writev(self.id, &[IoSlice::new(bytes)], &remote) {
            Err(Errno::EPERM | Errno::ENOSYS) => {
                let memory = std::fs::File::options().write(true).open(self.folder.join("mem"));
                memory.and_then(|memory| memory.write_all_at(bytes, address)).is_ok()
            }
            written => written == Ok(bytes.len()),
        }
    }

    /// Reads in small steps that stay within a page, since the next one may not be mapped.
    pub fn read_string(&self, address: u64) -> Option<Vec<u8>> {
        let mut string = Vec::new();
        while string.len() < NAME_MAX {
            let at = address.checked_add(string.len() as u64)?;
            let piece = self.read(at, (PAGE - at % PAGE).min(512) as usize)?;
            let end = piece.find_byte(0);
            string.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                break;
            }
        }
        Some(string)
    }

    /// Where a link such as `cwd` or `fd/3` leads.
    pub fn link(&self, name: &str) -> Option<Vec<u8>> {
        let link = self.folder.join(name);
        let mut path = std::fs::read_link(&link).ok()?.into_os_string().into_vec();
        const DELETED: &[u8] = b" (deleted)";
        // The file may have other names by now, as one from `O_TMPFILE` does once it is linked.
        let is_elsewhere = |file: Metadata| {
            let named = std::fs::symlink_metadata(std::ffi::OsStr::from_bytes(&path));
            !named.is_ok_and(|named| (named.dev(), named.ino()) == (file.dev(), file.ino()))
        };
        if path.ends_with(DELETED) && std::fs::metadata(link).is_ok_and(is_elsewhere) {
            path.truncate(path.len() - DELETED.len());
        }
        Some(path)
    }

    pub fn metadata(&self, name: &str) -> Option<Metadata> {
        std::fs::metadata(self.folder.join(name)).ok()
    }

    pub fn contents(&self, name: &str) -> Option<Vec<u8>> {
        std::fs::read(self.folder.join(name)).ok()
    }

    pub fn status(&self) -> Option<Status> {
        status_in(&self.folder)
    }

    /// The folder in `/proc` of the task's present parent.
    pub fn parent_folder(&self) -> Option<PathBuf> {
        Some(format!("/proc/{}", self.status()?.ppid).into())
    }

    /// Its ID in each PID namespace, from that of `/proc` to its own.
    pub fn numbers(&self) -> Vec<i32> {
        self.status().and_then(|status| status.nspid).unwrap_or_else(|| vec![self.id.as_raw()])
    }

    pub fn is_stopped(&self) -> bool {
        matches!(self.state(), Some(ProcState::Stopped | ProcState::Tracing))
    }

    /// A leader that has ended stays until its threads have, and never stops again.
    pub fn has_ended(&self) -> bool {
        self.id == self.process && matches!(self.state(), Some(ProcState::Zombie | ProcState::Dead))
    }

    fn state(&self) -> Option<ProcState> {
        Stat::from_file(self.folder.join("stat")).ok()?.state().ok()
    }

    /// Describes the file behind a link in `header`, and returns its path.
    pub fn describe(&self, name: &str, header: &mut Header) -> Option<Vec<u8>> {
        let file = self.metadata(name)?;
        header.inode = inode_of(&file);
        let path = self.link(name)?;
        if !path.starts_with(b"/") || (file.nlink() == 0 && path.starts_with(b"/memfd:")) {
            header.flags |= flag::NAMELESS;
            return Some(Vec::new());
        }
        Some(path)
    }
}

/// The link in `/proc/PID` at which `name` starts, given a call's directory descriptor.
pub fn start_of(name: &[u8], descriptor: i32) -> String {
    match descriptor {
        _ if name.starts_with(b"/") => "root".into(),
        libc::AT_FDCWD => "cwd".into(),
        _ => format!("fd/{descriptor}"),
    }
}

/// The `status` in a folder of `/proc`. `procfs` wants text, which a program's name need not be.
pub fn status_in(folder: &Path) -> Option<Status> {
    let bytes = std::fs::read(folder.join("status")).ok()?;
    Status::from_buf_read(bytes.to_str_lossy().as_bytes()).ok()
}

/// How many PID namespaces this process has an ID in, from that of `/proc` on.
pub fn own_depth() -> usize {
    static DEPTH: LazyLock<usize> = LazyLock::new(|| {
        let own = status_in(Path::new("/proc/self"));
        own.map_or(usize::MAX, |status| status.nspid.map_or(1, |ids| ids.len()))
    });
    *DEPTH
}

/// A `/proc` from an outer PID namespace has other numbers. A pidfd translates, in a file that
/// `procfs` does not read.
fn number_in_proc(process: Pid) -> Option<i32> {
    let handle = tracee::process_handle(process)?;
    let text = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", handle.as_raw_fd())).ok()?;
    text.lines().find_map(|line| line.strip_prefix("Pid:"))?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use std::ffi::CString;

    use super::*;

    #[test]
    fn a_task_whose_name_is_not_text_still_has_a_state_and_a_parent() {
        nix::sys::prctl::set_name(&CString::new(b"a) T :\n\xc3".to_vec()).unwrap()).unwrap();
        let own = Task { folder: "/proc/thread-self".into(), ..Task::of(Pid::this()) };
        assert_eq!(own.state(), Some(ProcState::Running));
        assert_eq!(own.status().unwrap().ruid, nix::unistd::getuid().as_raw());
    }
}
