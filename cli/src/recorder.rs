//! Wires the tracer, the runners' plugins and the collector together for one command.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, ValueEnum};
use rtrace_collector::{Baseline, Collector, Destination, Findings, Purpose, Settings};
use rtrace_ecosystems::{FOR_COLLECTOR, Injection, conventions};
use rtrace_model::Error as IndexError;
use rtrace_model::{Graph, Journal, Note, Outcome, Recording};
use rtrace_selector::config::Config;
use rtrace_tracer::{Backend, Command, Ended, Error, Machine, Options, Tracer};

use crate::events::Events;
use crate::failure_hook::FailureHook;
use crate::output::say;
use crate::workspace::Workspace;
use crate::{context, history, progress};

#[derive(Clone, Copy, ValueEnum)]
enum BackendChoice {
    /// eBPF where it loads, and ptrace elsewhere
    Auto,
    Ebpf,
    Ptrace,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Outside {
    /// Files outside the root count too
    Track,
    /// Only files in the root count
    Ignore,
}

/// The flags of every command that traces.
#[derive(Args)]
#[command(next_help_heading = "Tracing")]
pub struct Tracing {
    /// How to watch the command
    #[arg(long, value_enum, default_value = "auto", env = "RTRACE_BACKEND")]
    backend: BackendChoice,
    /// Load the eBPF probes through sudo. The command still runs as you
    #[arg(long)]
    sudo: bool,
    /// The size of the kernel's event buffer, in KiB. Raise it if events are lost
    #[arg(long, value_name = "KIB", default_value_t = 16384, value_parser = clap::value_parser!(u32).range(4..=1 << 20))]
    ring_size: u32,
}

impl Tracing {
    /// The same choices, as flags for another rtrace.
    pub fn flags(&self) -> Vec<OsString> {
        let backend =
            self.backend.to_possible_value().map(|value| format!("--backend={}", value.get_name()));
        let flags = [
            backend,
            Some(format!("--ring-size={}", self.ring_size)),
            self.sudo.then(|| "--sudo".into()),
        ];
        flags.into_iter().flatten().map(OsString::from).collect()
    }

    /// Call this first: it gives up rtrace's privileges.
    pub fn attach(&self) -> Result<Tracer> {
        Ok(Tracer::new(self.options())?)
    }

    pub fn options(&self) -> Options {
        let backend = match self.backend {
            BackendChoice::Auto => None,
            BackendChoice::Ebpf => Some(Backend::Ebpf),
            BackendChoice::Ptrace => Some(Backend::Ptrace),
        };
        let ring_bytes = (self.ring_size << 10).next_power_of_two();
        Options { backend, sudo: self.sudo, ring_bytes }
    }
}

pub fn cure(error: &Error) -> &'static str {
    match error {
        Error::NoPrivilege if !Machine::inspect().sudo_could_help() => {
            "For eBPF, the container needs CAP_BPF and CAP_PERFMON; see `rtrace doctor`"
        }
        Error::NoPtrace(_) if Machine::inspect().is_traced => {
            "rtrace is itself being traced, and only eBPF works then. Add --sudo"
        }
        Error::NoProc => "Mount it with `mount -t proc proc /proc`",
        Error::NoPrivilege => "For eBPF, add --sudo; `rtrace doctor` shows other ways",
        Error::NoBtf(_) => {
            "eBPF needs a kernel with CONFIG_DEBUG_INFO_BTF, and /sys mounted. --backend ptrace does not"
        }
        Error::Refused(_) => "eBPF needs Linux 5.15 or later. --backend ptrace does not",
        Error::Loader(_) => "Check that `sudo true` works, or leave out --sudo",
        _ => "`rtrace doctor` shows what this machine lacks",
    }
}

pub struct Job<'a> {
    pub workspace: &'a Workspace,
    pub config: &'a Config,
    pub command: &'a [OsString],
    pub injection: &'a Injection,
    pub index: &'a Path,
    pub purpose: Purpose,
    pub outside: Outside,
    pub replace: bool,
    pub failure_hook: FailureHook,
    pub events: Events,
    /// The tests matter more than the recording, so an index that cannot be used does not stop them.
    pub runs_without_index: bool,
}

pub struct Recorded {
    pub ended: Ended,
    /// The recording's ID, unless it could not be stored whole. That has been reported.
    pub id: Option<u64>,
    pub findings: Findings,
    /// The index as it was before.
    pub previous: Arc<Graph>,
}

/// Once the command has started, no failure of rtrace's own hides how it ended.
pub fn record(tracer: Tracer, job: Job) -> Result<Recorded> {
    let project = &job.workspace.project;
    // Until the command starts, its process holds a copy of each open descriptor. Were git's pipe
    // among them, the baseline would wait for the command, and the command for the baseline.
    let environment = job.injection.environment.clone();
    let ready = tracer.prepare(&Command { arguments: job.command.into(), environment })?;
    let baseline = Baseline::scan(project);
    let id = history::random()?;
    let open = |index| Ok::<_, IndexError>((Journal::open(index, id)?, Graph::open(&[index])?));
    let scratch;
    let (opened, is_stored) = match open(job.index) {
        Err(why) if job.runs_without_index => {
            say!("this run will not be recorded, because {why}");
            scratch = tempfile::Builder::new().prefix(".rtrace-").tempfile()?;
            (open(scratch.path())?, false)
        }
        opened => (opened?, true),
    };
    let (journal, mut previous) = opened;
    previous.outputs.retain(|it| !previous.recordings[it.recording as usize].is_outdated());
    let previous = Arc::new(previous);
    if let Some(reason) = &ready.fallback {
        say!("using ptrace, which is slower, because {reason}. {}", cure(reason));
    }

    let words = context::words(job.command);
    let commit =
        project.has_git().then(|| project.git(&["rev-parse", "-q", "--verify", "HEAD"], b"").ok());
    let commit =
        commit.flatten().and_then(|commit| String::from_utf8(commit.trim_ascii().into()).ok());
    // This must be the newest recording, even if another machine's clock was ahead.
    let later = previous.recordings.iter().map(|it| it.started.saturating_add(1));
    let recording = Recording {
        commit: commit.filter(|commit| !commit.is_empty()),
        backend: if ready.backend == Backend::Ebpf { "ebpf" } else { "ptrace" }.into(),
        context: [
            context::of_command(project, job.command),
            Vec::from_iter(context::environment(project)),
            rtrace_selector::select::inputs::context(job.config, project, conventions()),
        ]
        .concat(),
        command: context::hidden(&words),
        ..Recording::new(id, later.fold(history::now(), u64::max), job.workspace.suite_of_run())
    };
    let filtered = rtrace_ecosystems::kept_words(&words).filtered;
    let own_files = [Ok(job.index.into()), std::env::current_exe()].into_iter().flatten();
    let settings = Settings {
        project: project.clone(),
        conventions: conventions(),
        excluded: own_files.filter_map(|path| path.canonicalize().ok()).collect(),
        ignore_outside: job.outside == Outside::Ignore,
        purpose: job.purpose,
        replace: job.replace,
        command: words,
        notes: filtered
            .then(|| Note::new(Note::DESELECTED, "the command line"))
            .into_iter()
            .collect(),
    };

    baseline.settle();
    let (running, mut events) = ready.start()?;
    events.follow_other_mounts_of(&project.root);
    let (mut failure_hook, listener) = (job.failure_hook, job.events);
    let on_outcome = Box::new(move |test: &_, outcome| {
        listener.test_ended(test, outcome);
        if outcome == Outcome::Failed {
            failure_hook.run(test);
        }
    });
    let destination = Destination { journal, recording, previous: previous.clone(), on_outcome };
    let collector = Collector::start(events, settings, FOR_COLLECTOR, baseline, destination);
    let ended = running.wait()?;
    let (findings, problem) = match collector
        .map(|it| progress::during("finishing the index", || it.finish()))
    {
        Ok(Some((findings, stored))) => (findings, stored.err().map(|error| error.to_string())),
        Ok(None) => {
            (Findings::default(), Some("the collector failed, which is a fault in rtrace".into()))
        }
        Err(error) => (Findings::default(), Some(format!("cannot start the collector: {error}"))),
    };
    if let Some(problem) = &problem {
        say!("{problem}. The tests were not disturbed, and what was stored before is whole");
    }
    Ok(Recorded { ended, id: (is_stored && problem.is_none()).then_some(id), findings, previous })
}
