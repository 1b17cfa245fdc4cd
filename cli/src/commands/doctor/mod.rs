mod project;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use clap::Args;
use rtrace_tracer::{BTF_PATH, Backend, Command, Error, Machine, Options, Tracer};
use serde::Serialize;

use self::project::Prospects;
use crate::exit::Exit;
use crate::output::{Format, print_json, shown, stdout};
use crate::recorder::Tracing;
use crate::summary::shell_word;

const OLDEST_KERNEL: (u32, u32) = (5, 15);
const CONTAINER_FLAGS: &str = "docker run --cap-add BPF --cap-add PERFMON IMAGE";

/// Try both backends, and say how to get what this machine lacks
///
/// With a test command, also say which runner it starts, how narrow a selection can be, and what would
/// help most. The command is not run. Exits 1 if `rtrace run`, with the same flags, could not trace.
#[derive(Args)]
pub struct Doctor {
    /// The form of the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The test command and its arguments
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    tracing: Tracing,
}

#[derive(Serialize)]
struct Report {
    schema: u32,
    /// The one that `rtrace run` would use.
    backend: Option<&'static str>,
    checks: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<Prospects>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
    /// Any one of them is enough.
    cures: Vec<Cure>,
}

#[derive(Serialize)]
struct Cure {
    command: String,
    effect: &'static str,
}

fn cure(command: impl Into<String>, effect: &'static str) -> Cure {
    Cure { command: command.into(), effect }
}

impl Check {
    fn passed(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, ok: true, detail: detail.into(), cures: Vec::new() }
    }

    fn failed(name: &'static str, detail: impl ToString, cures: Vec<Cure>) -> Self {
        Self { name, ok: false, detail: detail.to_string(), cures }
    }
}

impl Doctor {
    pub fn execute(self) -> Result<Exit> {
        let machine = Machine::inspect();
        let options = self.tracing.options();
        let attach = |backend| Tracer::new(Options { backend: Some(backend), ..options });
        let ebpf = attach(Backend::Ebpf);
        // Unlike a backend that fails, privileges that cannot be given up end the examination.
        let ptrace = attach(Backend::Ptrace)?;
        let (ebpf, ptrace) = (ebpf.and_then(rehearse), rehearse(ptrace));

        let usable = [(Backend::Ebpf, "ebpf", &ebpf), (Backend::Ptrace, "ptrace", &ptrace)];
        let backend = usable.into_iter().find_map(|(backend, name, tried)| {
            (tried.is_ok() && options.backend.is_none_or(|wanted| wanted == backend))
                .then_some(name)
        });
        let checks = vec![
            kernel(&machine, ebpf.is_ok()),
            btf(&machine),
            proc(&machine),
            privileges(&machine, options.sudo, &ebpf),
            probes(&machine, ebpf),
            tracing_by_ptrace(&machine, ptrace),
        ];
        let project = (!self.command.is_empty()).then(|| Prospects::of(&self.command));
        let report = Report { schema: 1, backend, checks, project };
        match self.format {
            Format::Json => print_json(&report)?,
            Format::Text => report.print()?,
        }
        Ok(if backend.is_some() { Exit::Success } else { Exit::CheckFailed })
    }
}

/// All of a run but the exec: the process is forked, seen by the tracer and ended.
fn rehearse(tracer: Tracer) -> Result<(), Error> {
    tracer.prepare(&Command { arguments: Vec::new(), environment: Vec::new() }).map(drop)
}

fn newer_kernel() -> Cure {
    cure("sudo apt-get install linux-image-generic", "on Debian or Ubuntu; then reboot")
}

fn kernel(machine: &Machine, probes_work: bool) -> Check {
    let detail = format!("Linux {}", shown(&machine.kernel));
    let mut numbers = machine.kernel.split(['.', '-']).map_while(|part| part.parse().ok());
    // A vendor may have carried the features back to an older release.
    if probes_work || numbers.next().zip(numbers.next()).is_none_or(|is| is >= OLDEST_KERNEL) {
        return Check::passed("kernel", detail);
    }
    let (major, minor) = OLDEST_KERNEL;
    let detail = format!("{detail}, and eBPF needs {major}.{minor} or later");
    Check::failed("kernel", detail, vec![newer_kernel()])
}

fn btf(machine: &Machine) -> Check {
    let Err(why) = &machine.btf else { return Check::passed("btf", BTF_PATH) };
    let cures = vec![
        cure("sudo mount -t sysfs sysfs /sys", "if /sys is missing or partly hidden"),
        Cure { effect: "if the kernel lacks CONFIG_DEBUG_INFO_BTF; then reboot", ..newer_kernel() },
    ];
    Check::failed("btf", format!("{BTF_PATH}: {why}"), cures)
}

fn proc(machine: &Machine) -> Check {
    if machine.has_proc {
        return Check::passed("proc", "/proc is mounted");
    }
    let mount = cure("sudo mount -t proc proc /proc", "both backends need it");
    Check::failed("proc", "/proc is not mounted, or does not show this process", vec![mount])
}

fn privileges(machine: &Machine, sudo: bool, ebpf: &Result<(), Error>) -> Check {
    let name = "privileges";
    if sudo && !matches!(ebpf, Err(Error::Loader(_))) {
        return Check::passed(name, "the probe loader runs through sudo");
    }
    let container = cure(CONTAINER_FLAGS, "start the container like this");
    if machine.in_user_namespace && ebpf.is_err() {
        let detail = "this is a user namespace, whose capabilities do not count for eBPF";
        let outside =
            cure(format!("sudo {CONTAINER_FLAGS}"), "use a container that is not rootless");
        return Check::failed(name, detail, vec![outside]);
    }
    if machine.may_load_probes {
        return Check::passed(name, "this process has the capabilities to load probes");
    }
    let detail = "eBPF needs CAP_BPF and CAP_PERFMON";
    if !machine.may_gain_capabilities {
        let detail = format!("{detail}, which no process here can gain");
        return Check::failed(name, detail, vec![container]);
    }
    let program = std::env::current_exe().unwrap_or_else(|_| "rtrace".into());
    let program = shown(shell_word(program.as_os_str().as_bytes()));
    let cures = vec![
        cure("rtrace run --sudo -- CMD", "elevates only the probe loader"),
        cure(format!("sudo setcap cap_bpf,cap_perfmon=ep {program}"), "once, for every later run"),
    ];
    Check::failed(name, detail, cures)
}

fn probes(machine: &Machine, tried: Result<(), Error>) -> Check {
    let Err(error) = tried else {
        return Check::passed("ebpf", "the probes loaded and saw a test access");
    };
    let cures = match error {
        Error::Loader(_) => vec![cure("sudo -v", "shows whether sudo works for you")],
        Error::Refused(_) => vec![newer_kernel()],
        Error::NoPrivilege if machine.may_load_probes && !machine.in_user_namespace => {
            let detail = "a security policy, such as seccomp or lockdown, refuses the probes";
            let ptrace = cure("rtrace run --backend ptrace -- CMD", "needs no probes");
            return Check::failed("ebpf", detail, vec![ptrace]);
        }
        _ => Vec::new(),
    };
    Check::failed("ebpf", error, cures)
}

fn tracing_by_ptrace(machine: &Machine, tried: Result<(), Error>) -> Check {
    let Err(error) = tried else {
        return Check::passed("ptrace", "the tracer attached and saw a test access");
    };
    let (why, cure) = match machine.yama_scope {
        _ if !matches!(error, Error::NoPtrace(_)) => return Check::failed("ptrace", error, vec![]),
        _ if machine.is_traced => (
            "rtrace is itself being traced",
            cure("rtrace run --sudo -- CMD", "eBPF works under a debugger or another rtrace"),
        ),
        2 => (
            "Yama allows it only to administrators",
            cure("sudo sysctl kernel.yama.ptrace_scope=1", "lets a process trace its children"),
        ),
        3.. => (
            "Yama forbids it until the next boot",
            cure(
                "echo kernel.yama.ptrace_scope=1 | sudo tee /etc/sysctl.d/99-ptrace.conf",
                "then reboot",
            ),
        ),
        _ => (
            "a seccomp profile or security module may forbid it",
            cure("docker run --cap-add SYS_PTRACE IMAGE", "start the container like this"),
        ),
    };
    Check::failed("ptrace", format!("{error}; {why}"), vec![cure])
}

impl Report {
    fn print(&self) -> std::io::Result<()> {
        let mut out = stdout();
        for Check { name, ok, detail, cures } in &self.checks {
            writeln!(out, "{:<4}{name:<12}{detail}", if *ok { "ok" } else { "no" })?;
            for Cure { command, effect } in cures {
                writeln!(out, "{:16}$ {command}  # {effect}", "")?;
            }
        }
        match self.backend {
            Some(backend) => writeln!(out, "\n`rtrace run` would use {backend}.")?,
            None => writeln!(out, "\n`rtrace run` would fail.")?,
        }
        self.project.iter().try_for_each(|it| it.print(&mut out))?;
        out.flush()
    }
}
