//! Reading the state of one stopped task, from its memory and from `/proc`.

use std::fs::Metadata;
use std::io::IoSliceMut;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use bstr::ByteSlice;
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use rtrace_tracer_ebpf::{Header, Inode, NAME_MAX, flag};

use crate::sys::tracee;

const PAGE: u64 = 4096;

#[derive(Clone)]
pub struct Task {
    pub id: Pid,
    pub process: Pid,
    /// The task's folder in `/proc`.
    pub folder: PathBuf,
}

impl Task {
    pub fn new(id: Pid, process: Pid, proc_is_ours: bool) -> Self {
        let number = if proc_is_ours { Some(id.as_raw()) } else { number_in_proc(process) };
        Self { id, process, folder: format!("/proc/{}", number.unwrap_or(-1)).into() }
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
        if path.ends_with(DELETED) && std::fs::metadata(link).is_ok_and(|file| file.nlink() == 0) {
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

    /// One word of a line of `status`, counting its name as the first.
    fn status(&self, name: &str, word: usize) -> Option<String> {
        let status = self.contents("status")?;
        let line = status.lines().find(|line| line.starts_with(name.as_bytes()))?;
        Some(line.to_str().ok()?.split_whitespace().nth(word)?.into())
    }

    /// The folder in `/proc` of the task's present parent.
    pub fn parent_folder(&self) -> Option<PathBuf> {
        Some(format!("/proc/{}", self.status("PPid:", 1)?).into())
    }

    /// Whether the program that it has just started lacks the privileges that its file grants.
    pub fn was_denied_privileges(&self) -> bool {
        let Some(file) = self.metadata("exe") else { return false };
        let differs = |name, id: u32| self.status(name, 2).is_some_and(|is| is != id.to_string());
        let has_no_capability =
            || self.status("CapPrm:", 1).is_some_and(|set| u64::from_str_radix(&set, 16) == Ok(0));
        file.mode() & libc::S_ISUID != 0 && differs("Uid:", file.uid())
            || file.mode() & libc::S_ISGID != 0 && differs("Gid:", file.gid())
            || tracee::attribute(&self.folder.join("exe"), c"security.capability").is_some()
                && has_no_capability()
    }

    /// Describes the file behind a link in `header`, and returns its path.
    pub fn describe(&self, name: &str, header: &mut Header) -> Option<Vec<u8>> {
        let file = self.metadata(name)?;
        header.inode = Inode {
            number: file.ino(),
            size: file.size(),
            changed_seconds: file.ctime(),
            changed_nanoseconds: file.ctime_nsec() as u32,
            mode: file.mode(),
        };
        let path = self.link(name)?;
        if !path.starts_with(b"/") || (file.nlink() == 0 && path.starts_with(b"/memfd:")) {
            header.flags |= flag::NAMELESS;
            return Some(Vec::new());
        }
        Some(path)
    }
}

/// Whether `/proc` numbers processes as this PID namespace does.
pub fn proc_is_ours() -> bool {
    let own = procfs::process::Process::myself().and_then(|own| own.status());
    own.is_ok_and(|status| status.nspid.is_none_or(|ids| ids.len() == 1))
}

/// A `/proc` from an outer PID namespace has other numbers. A pidfd translates.
fn number_in_proc(process: Pid) -> Option<i32> {
    let handle = tracee::process_handle(process)?;
    let text = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", handle.as_raw_fd())).ok()?;
    text.lines().find_map(|line| line.strip_prefix("Pid:"))?.trim().parse().ok()
}
