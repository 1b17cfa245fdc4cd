//! The eBPF backend: loading the probes, and draining their ring.

pub mod btf;
mod offsets;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use aya::maps::{MapData, RingBuf};
use aya::programs::uprobe::UProbeScope;
use aya::programs::{Program, RawTracePoint, UProbe};
use aya::{Ebpf, EbpfLoader};
use bstr::ByteSlice;
use caps::{CapSet, Capability};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rtrace_tracer_ebpf::{Header, Settings, kind};
use zerocopy::{FromBytes, IntoBytes};

use self::btf::BTF_PATH;
use crate::error::{During, Error};
use crate::stream::{CHUNK_BYTES, Chunk, inode_of};
use crate::{helper_command, processor, sys, syscalls};

/// How long the ring may hold an event. Files are hashed sooner if this is short.
const POLL_MILLISECONDS: u8 = 2;

/// Attached probes. The kernel detaches them when this is dropped or the process dies.
pub struct Probes {
    pub enrol_token: u64,
    sync_token: u64,
    ring: RingBuf<MapData>,
    /// The `fdinfo` of each tracepoint program, which counts the runs that the kernel skipped.
    statistics: Vec<File>,
    skipped: u32,
    /// A second hold on the uprobe.
    dlopen: Option<OwnedFd>,
    _programs: Ebpf,
}

impl Probes {
    pub fn attach(ring_bytes: u32) -> Result<Self, Error> {
        let has = |capability| caps::has_cap(None, CapSet::Effective, capability).unwrap_or(false);
        if !(has(Capability::CAP_SYS_ADMIN)
            || has(Capability::CAP_BPF) && has(Capability::CAP_PERFMON))
        {
            return Err(Error::NoPrivilege);
        }
        let mut loader = loader_without_types().during("set a limit of its own")?;
        let (_, layout) = both(aya::features, || {
            let types =
                sys::kernel_file(BTF_PATH).map_err(|error| Error::NoBtf(error.to_string()))?;
            let btf =
                btf::Btf::parse(&types).ok_or_else(|| Error::NoBtf("it is not BTF".into()))?;
            Ok((offsets::find(&btf)?, offsets::io_uring_tracepoint(&btf)?))
        });
        let (offsets, io_uring) = layout?;
        let token = || getrandom::u64().map_err(|error| io::Error::other(error.to_string()));
        let own = std::fs::metadata("/proc/self/exe").during("find rtrace's own file in /proc")?;
        let settings = Settings {
            enrol_token: token().during("make a token")?,
            sync_token: token().during("make a token")?,
            foreign_status: processor::FOREIGN_STATUS.1,
            request_argument: io_uring.map_or(0, |(_, argument)| argument),
            last_argument: processor::ARGUMENT[5].into(),
            own_program: inode_of(&own),
        };
        let captures = syscalls::captures();
        let mut programs = loader
            .btf(None)
            .override_global("OFFSETS", offsets.as_bytes(), true)
            .override_global("SETTINGS", settings.as_bytes(), true)
            .override_global("CAPTURES", captures.as_bytes(), true)
            .map_max_entries("RING", ring_bytes)
            .load(aya::include_bytes_aligned!("../../probes/probes.o"))
            .map_err(refused)?;

        verify(&mut programs, io_uring.is_some())?;
        let tracepoints = [
            ("process_fork", "sched_process_fork"),
            ("process_exec", "sched_process_exec"),
            ("process_exit", "sched_process_exit"),
            ("syscall_exit", "sys_exit"),
        ];
        let io_uring = io_uring.map(|(tracepoint, _)| ("ring_request", tracepoint));
        let mut statistics = Vec::new();
        for (name, tracepoint) in tracepoints.into_iter().chain(io_uring) {
            let program: &mut RawTracePoint = program(&mut programs, name)?;
            program.attach(tracepoint).map_err(refused)?;
            let descriptor = program.fd().map_err(refused)?.as_fd().as_raw_fd();
            let information = File::open(format!("/proc/self/fdinfo/{descriptor}"));
            statistics.push(information.during("read the probes' counters in /proc")?);
        }
        // Without this probe, a test still inherits the libraries that its process had loaded.
        let dlopen = attach_dlopen(&mut programs).ok().and_then(|()| sys::copy_perf_link());
        let ring = programs.take_map("RING").ok_or_else(|| Error::Refused("no ring".into()))?;
        Ok(Self {
            enrol_token: settings.enrol_token,
            sync_token: settings.sync_token,
            ring: RingBuf::try_from(ring).map_err(refused)?,
            statistics,
            skipped: 0,
            dlopen,
            _programs: programs,
        })
    }

    /// Detaches the probes. Removing a uprobe waits for the kernel for about 100 ms, so the last
    /// hold on it goes to a helper process.
    pub fn detach(mut self) {
        let dlopen = self.dlopen.take();
        drop(self);
        if let Some(link) = dlopen {
            helper_command::close_elsewhere(link);
        }
    }

    /// Hands records to `sink` until that returns false, or `stop` is readable and the ring empty.
    pub fn drain(&mut self, stop: BorrowedFd, mut sink: impl FnMut(Chunk) -> bool) {
        loop {
            let mut wait = [PollFd::new(stop, PollFlags::POLLIN)];
            if poll(&mut wait, POLL_MILLISECONDS).is_ok_and(|ready| ready > 0) {
                break;
            }
            if !self.empty_ring(&mut sink, None) {
                return;
            }
        }
        // The last record tells of any loss before it. It can itself be lost, so ask again.
        let mut synced = false;
        for _ in 0..1000 {
            sys::handshake(self.sync_token);
            if !self.empty_ring(&mut sink, Some(&mut synced)) || synced {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }

    fn empty_ring(
        &mut self,
        sink: &mut impl FnMut(Chunk) -> bool,
        mut synced: Option<&mut bool>,
    ) -> bool {
        loop {
            let mut chunk = Chunk::default();
            let mut done = true;
            while let Some(record) = self.ring.next() {
                chunk.push_raw(&record);
                let Ok((header, _)) = Header::read_from_prefix(&record) else { continue };
                if let Some(synced) = synced.as_mut().filter(|_| header.kind == kind::SYNC) {
                    **synced = true;
                    break;
                }
                if chunk.0.len() >= CHUNK_BYTES {
                    done = false;
                    break;
                }
            }
            if chunk.0.is_empty() {
                return true;
            }
            if !sink(self.with_skips(chunk)) {
                return false;
            }
            if done {
                return true;
            }
        }
    }

    /// A skipped run leaves no trace in the ring, so it could lie anywhere in the chunk.
    fn with_skips(&mut self, chunk: Chunk) -> Chunk {
        let skipped: u32 = self.statistics.iter().filter_map(skipped_runs).sum();
        if skipped <= self.skipped {
            return chunk;
        }
        let mut marked = Chunk::default();
        let number = skipped - std::mem::replace(&mut self.skipped, skipped);
        marked.push(Header { kind: kind::SYNC, number, ..Header::default() }, &[]);
        marked.0.extend(chunk.0);
        marked
    }
}

/// aya's loader parses all of the kernel's types if it can open their file. That takes longer than
/// the rest of start-up, and the probes need none of it. Call this while the process has one thread.
fn loader_without_types() -> io::Result<EbpfLoader<'static>> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, 0, hard)?;
    let loader = EbpfLoader::new();
    setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?;
    Ok(loader)
}

fn skipped_runs(information: &File) -> Option<u32> {
    let mut text = [0; 1024];
    let length = information.read_at(&mut text, 0).ok()?;
    let count = text[..length].lines().find_map(|line| line.strip_prefix(b"recursion_misses:"))?;
    count.trim_ascii().to_str().ok()?.parse().ok()
}

/// Runs two jobs at once. The second thread has ended when this returns.
fn both<A, B: Send>(here: impl FnOnce() -> A, there: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let there = scope.spawn(there);
        (here(), there.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// The syscall probe takes the verifier as long as all the others together.
fn verify(programs: &mut Ebpf, has_io_uring: bool) -> Result<(), Error> {
    let (syscall, others): (Vec<_>, Vec<_>) = (programs.programs_mut())
        .filter(|(name, _)| has_io_uring || *name != "ring_request")
        .partition(|(name, _)| *name == "syscall_exit");
    let load = |programs: Vec<(&str, &mut Program)>| {
        programs.into_iter().try_for_each(|(_, program)| match program {
            Program::RawTracePoint(program) => program.load().map_err(refused),
            _ => Ok(()),
        })
    };
    let (syscall, others) = both(|| load(syscall), || load(others));
    syscall.and(others)
}

fn attach_dlopen(programs: &mut Ebpf) -> Result<(), Error> {
    // rtrace may have no C library of its own. Before glibc 2.34, `dlopen` has a library to itself.
    let [glibc, musl] = processor::LOADERS.map(|loader| std::fs::canonicalize(loader).ok());
    let folders = glibc.iter().filter_map(|it| it.parent()).chain([Path::new("/usr/lib64")]);
    let of_glibc = folders.flat_map(|it| ["libc.so.6", "libdl.so.2"].map(|name| it.join(name)));
    let probe: &mut UProbe = program(programs, "library_open")?;
    probe.load().map_err(refused)?;
    // The kernel cannot limit a uprobe to a process tree, so the probe itself does.
    let mut libraries = of_glibc.chain(musl);
    let is_attached =
        libraries.any(|it| probe.attach("dlopen", it, UProbeScope::AllProcesses).is_ok());
    is_attached.then_some(()).ok_or(Error::Refused("no dlopen".into()))
}

fn program<'a, T>(programs: &'a mut Ebpf, name: &str) -> Result<&'a mut T, Error>
where
    &'a mut T: TryFrom<&'a mut Program>,
{
    let found = programs.program_mut(name).and_then(|program| program.try_into().ok());
    found.ok_or_else(|| Error::Refused(format!("the object has no {name}")))
}

fn refused(error: impl std::error::Error + 'static) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
    let is_denial = |cause: &dyn std::error::Error| cause.to_string().ends_with("(os error 1)");
    if causes.clone().any(is_denial) {
        return Error::NoPrivilege;
    }
    // The verifier's log is long, and its verdict comes last but for some statistics.
    let text = error.to_string();
    let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with("subprog ")).collect();
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    Error::Refused(format!("{} ({cause})", lines[lines.len().saturating_sub(5)..].join("; ")))
}
