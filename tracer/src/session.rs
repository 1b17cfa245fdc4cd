//! One traced run: attach, prove that tracing works, run, wait.

use std::ffi::OsString;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use nix::unistd::Pid;
use rtrace_tracer_ebpf::{Field, Header, kind};

use crate::command::Command;
use crate::decoder_state::{Decoder, descriptor};
use crate::ebpf::Probes;
use crate::error::{During, Error};
use crate::event::{Action, Event, File};
use crate::helper::{self, PtraceHelper};
use crate::stream::Chunk;
use crate::sys::child::{Enrolment, Parked};
use crate::sys::privilege::drop_privileges;
use crate::sys::signals::{self, Inherited};
use crate::{clock, machine, sys, view};

/// With full chunks, the queue to the collector holds 128 MiB.
const QUEUED_CHUNKS: usize = 2048;
const SELF_CHECK_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Ebpf,
    Ptrace,
}

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// `None` takes eBPF where it works, and ptrace elsewhere.
    pub backend: Option<Backend>,
    /// Load the probes through sudo.
    pub sudo: bool,
    /// A power of two, and at least a page.
    pub ring_bytes: u32,
}

enum Attached {
    Here(Box<Probes>),
    InLoader(UnixStream, u64),
}

/// A tracer with no command yet.
pub struct Tracer {
    /// `None` where ptrace was asked for.
    probes: Option<Result<Attached, Error>>,
    may_fall_back: bool,
    signals: Inherited,
}

impl Tracer {
    /// Attaches the probes if it can, and then gives up all privileges.
    /// Call this before any thread starts, and before touching any of the user's files.
    pub fn new(options: Options) -> Result<Self, Error> {
        let ebpf = options.backend != Some(Backend::Ptrace);
        let mut probes = (ebpf && !options.sudo).then(|| {
            Probes::attach(options.ring_bytes).map(|probes| Attached::Here(probes.into()))
        });
        drop_privileges()?;
        if ebpf && options.sudo {
            let loader = helper::start_loader(options.ring_bytes);
            probes = Some(loader.map(|(socket, token)| Attached::InLoader(socket, token)));
        }
        let may_fall_back = options.backend.is_none();
        if !may_fall_back && let Some(Err(error)) = probes {
            return Err(error);
        }
        Ok(Self { probes, may_fall_back, signals: Inherited::take().during("hold signals")? })
    }

    /// Forks the command's process and proves that the tracer sees it. Nothing runs yet.
    pub fn prepare(self, command: &Command) -> Result<Ready, Error> {
        if !machine::has_proc() {
            return Err(Error::NoProc);
        }
        let probes = self.probes.map(|probes| start_ebpf(probes?, command, &self.signals));
        let fallback = match probes {
            Some(Err(error)) if self.may_fall_back => Some(error),
            Some(result) => return result,
            None => None,
        };
        Ok(Ready { fallback, ..start_ptrace(command, &self.signals)? })
    }
}

fn start_ebpf(probes: Attached, command: &Command, signals: &Inherited) -> Result<Ready, Error> {
    let token = match &probes {
        Attached::Here(probes) => probes.enrol_token,
        Attached::InLoader(_, token) => *token,
    };
    let child = Parked::fork(command, Enrolment::Token(token), signals).during("fork")?;
    let source = match probes {
        Attached::Here(mut probes) => {
            let (stop, stopped) = UnixStream::pair().during("make a socket")?;
            Source::spawn(stop, move |chunks| {
                probes.drain(stopped.as_fd(), |chunk| chunks.send(chunk).is_ok());
                probes.detach();
            })
        }
        Attached::InLoader(socket, _) => Source::from_helper(socket)?,
    };
    Ready::check(Backend::Ebpf, child, source, command)
}

fn start_ptrace(command: &Command, signals: &Inherited) -> Result<Ready, Error> {
    let mut helper = PtraceHelper::start()?;
    let child = Parked::fork(command, Enrolment::Tracer(helper.pid), signals).during("fork")?;
    helper.seize(child.pid)?;
    Ready::check(Backend::Ptrace, child, Source::from_helper(helper.socket)?, command)
}

/// The thread that brings records in.
struct Source {
    chunks: Receiver<Chunk>,
    stop: Stop,
}

/// Ends the stream, once what is on its way has arrived.
struct Stop(UnixStream);

impl Drop for Stop {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}

impl Source {
    fn spawn(stop: UnixStream, work: impl FnOnce(Sender<Chunk>) + Send + 'static) -> Self {
        let (sender, chunks) = crossbeam_channel::bounded(QUEUED_CHUNKS);
        std::thread::spawn(move || work(sender));
        Self { chunks, stop: Stop(stop) }
    }

    fn from_helper(socket: UnixStream) -> Result<Self, Error> {
        Ok(Self::spawn(socket.try_clone().during("copy a socket")?, move |chunks| {
            loop {
                match Chunk::receive(&socket) {
                    Ok(chunk) if chunk.0.is_empty() => return,
                    Ok(chunk) => drop(chunks.send(chunk)),
                    Err(_) => break,
                }
            }
            // The helper died, so there is no telling what came after.
            let mut loss = Chunk::default();
            loss.push(Header { kind: kind::SYNC, number: 1, ..Header::default() }, &[]);
            let _ = chunks.send(loss);
        }))
    }
}

/// A command that is traced and about to run.
pub struct Ready {
    pub backend: Backend,
    /// Why eBPF was not used, if it was tried.
    pub fallback: Option<Error>,
    program: OsString,
    child: Parked,
    events: Events,
    stop: Stop,
}

impl Ready {
    /// The child looks at its working folder. Unless that arrives right, nothing else would.
    fn check(
        backend: Backend,
        mut child: Parked,
        source: Source,
        command: &Command,
    ) -> Result<Self, Error> {
        child.enrol().during("enrol the command")?;
        let folder = std::env::current_dir().during("find the working folder")?;
        let folder = folder.as_os_str().as_bytes();
        let mounts = std::fs::read("/proc/self/mountinfo").during("read /proc/self/mountinfo")?;
        let deadline = Instant::now() + SELF_CHECK_LIMIT;
        let (decoder, root) = loop {
            let chunk = source.chunks.recv_deadline(deadline).map_err(|_| Error::SelfCheck)?;
            let mut records = chunk.records().flatten();
            let Some(look) = records.find(|record| record.header.kind == kind::SYSCALL) else {
                continue;
            };
            let decoder = Decoder::new(&look, view::parse_mountinfo(&mounts));
            let seen = decoder.path(&look, Field::Base);
            if look.bytes(Field::Name) != b"."
                || seen != folder.strip_suffix(b"/").unwrap_or(folder)
            {
                return Err(Error::SelfCheck);
            }
            break (decoder, look.header.pid);
        };
        let events = Events {
            root,
            decoder,
            chunks: source.chunks,
            first: inherited_descriptors(root).collect(),
            interrupted: Arc::default(),
            ending: None,
        };
        let program = command.arguments.first().cloned().unwrap_or_default();
        Ok(Self { backend, fallback: None, program, child, events, stop: source.stop })
    }

    pub fn start(mut self) -> Result<(Running, Events), Error> {
        let pid = self.child.release();
        let pid = pid.map_err(|source| Error::Exec { program: self.program, source })?;
        let interrupted = self.events.interrupted.clone();
        let (ending, ended) = crossbeam_channel::bounded(1);
        self.events.ending = Some(ended);
        Ok((Running { pid, interrupted, ending, _stop: self.stop }, self.events))
    }
}

fn inherited_descriptors(process: u32) -> impl Iterator<Item = Event> {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten();
    entries.filter_map(move |entry| {
        let link = entry.ok()?.path();
        let number = link.file_name()?.to_str()?.parse().ok()?;
        let flags = sys::inheritable_flags(number)?;
        let path = std::fs::read_link(&link).ok()?.into_os_string().into_vec();
        let inode = (&std::fs::metadata(&link).ok()?).into();
        let file = File { path: path.starts_with(b"/").then(|| path.into()), inode };
        let mut given = descriptor(file, flags);
        // A caller that reads the output back opens its file for both.
        given.readable &= !(given.writable && matches!(number, 1 | 2));
        Some(Event { process, thread: process, view: None, action: Action::Inherit(given) })
    })
}

pub struct Running {
    pid: Pid,
    interrupted: Arc<AtomicBool>,
    ending: Sender<ExitStatus>,
    _stop: Stop,
}

pub struct Ended {
    pub status: ExitStatus,
    /// rtrace was asked to stop, by Ctrl-C or SIGTERM for example.
    pub interrupted: bool,
}

impl Running {
    /// Waits for the command alone, not for what it leaves behind, and then ends the events.
    /// Call this on the thread that called [`Tracer::prepare`].
    pub fn wait(self) -> Result<Ended, Error> {
        let status = signals::wait(self.pid, &self.interrupted).during("wait for the command")?;
        let _ = self.ending.send(status);
        Ok(Ended { status, interrupted: self.interrupted.load(Ordering::SeqCst) })
    }
}

pub struct Events {
    /// The command's own process.
    pub root: u32,
    decoder: Decoder,
    chunks: Receiver<Chunk>,
    first: Vec<Event>,
    interrupted: Arc<AtomicBool>,
    /// How the command ends, for as long as the tracer has not told.
    ending: Option<Receiver<ExitStatus>>,
}

impl Events {
    /// If `folder` or a part of it is also mounted elsewhere, gives every event a view, through
    /// which a path there leads back to it.
    pub fn follow_other_mounts_of(&mut self, folder: &Path) {
        self.decoder.follow_other_mounts_of(folder.as_os_str().as_bytes());
    }

    /// The next events, which are none if `patience` ran out. `None` after the last.
    pub fn next_batch(&mut self, patience: Duration) -> Option<Vec<Event>> {
        let mut events = std::mem::take(&mut self.first);
        match self.chunks.recv_timeout(patience) {
            Ok(chunk) => self.decoder.decode(&chunk, &mut events),
            Err(RecvTimeoutError::Timeout) => {}
            // The tracer does not see the end of a command that it has let go.
            Err(RecvTimeoutError::Disconnected) => {
                let action = match self.ending.as_ref()?.recv_timeout(patience) {
                    Ok(status) => Action::Exit { status, time: clock::now() },
                    Err(RecvTimeoutError::Timeout) => return Some(events),
                    Err(RecvTimeoutError::Disconnected) => return None,
                };
                events.push(Event { process: self.root, thread: self.root, view: None, action });
            }
        }
        // After a loss, a missing end is no sign that the rest was seen.
        if events.iter().any(|event| match event.action {
            Action::Exit { .. } => event.process == self.root,
            Action::Lost(_) => true,
            _ => false,
        }) {
            self.ending = None;
        }
        Some(events)
    }

    /// Whether rtrace has been asked to stop by now.
    pub fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }
}
