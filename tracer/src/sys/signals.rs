//! Standing between the caller and the command without changing what either sees of signals.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::unistd::{Pid, getpgid, getpgrp};

use crate::job::{self, Witness};

const FORWARDED: [Signal; 7] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);
static CLOSED_STREAMS: AtomicU8 = AtomicU8::new(0);

/// Rust's runtime ignores SIGPIPE and opens closed streams, so look before it starts.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_start() {
        PIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Ordering::Relaxed);
        for stream in (0..3).filter(|stream| super::inheritable_flags(*stream).is_none()) {
            CLOSED_STREAMS.fetch_or(1 << stream, Ordering::Relaxed);
        }
    }
    note_start
};

fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in the struct.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_ignored(signal: i32, ignored: bool) {
    // SAFETY: neither disposition runs any code.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

fn awaited() -> SigSet {
    FORWARDED.into_iter().chain([Signal::SIGCHLD]).collect()
}

/// The state that rtrace was started with, which the command gets.
pub struct Inherited {
    mask: SigSet,
    children_ignored: bool,
}

impl Inherited {
    /// Holds signals back for [`wait`]. Call this before any thread starts.
    pub fn take() -> io::Result<Self> {
        let children_ignored = is_ignored(libc::SIGCHLD);
        set_ignored(libc::SIGCHLD, false);
        // With SIGXFSZ held back, a file size limit fails a write to the index, not the run.
        let mask = (awaited() | Signal::SIGXFSZ).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        Ok(Self { mask, children_ignored })
    }

    /// Safe to call between fork and exec.
    pub fn restore(&self) {
        set_ignored(libc::SIGCHLD, self.children_ignored);
        set_ignored(libc::SIGPIPE, PIPE_WAS_IGNORED.load(Ordering::Relaxed));
        let _ = self.mask.thread_set_mask();
        for stream in (0..3).filter(|n| CLOSED_STREAMS.load(Ordering::Relaxed) >> n & 1 == 1) {
            // SAFETY: the process is about to exec, and uses its streams no more.
            unsafe { libc::close(stream) };
        }
    }
}

/// Waits for `child`, and passes on the signals that only rtrace got.
pub fn wait(child: Pid, interrupted: &AtomicBool) -> io::Result<ExitStatus> {
    let mut witness = Witness::start();
    loop {
        // SAFETY: both calls fill in memory of the right type, and `si_pid` is set for any signal.
        let (signal, code, sender) = unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            (libc::sigwaitinfo(awaited().as_ref(), &mut info), info.si_code, info.si_pid())
        };
        let Ok(signal) = Signal::try_from(signal) else { continue };
        if signal != Signal::SIGCHLD {
            if FORWARDED[..4].contains(&signal) && !is_ignored(signal as i32) {
                interrupted.store(true, Ordering::SeqCst);
            }
            // The terminal signals the whole process group, but hangs up only on a session's leader.
            let hung_up = signal == Signal::SIGHUP && nix::unistd::getsid(None) == Ok(Pid::this());
            let from_terminal = code == libc::SI_KERNEL && signal != Signal::SIGALRM && !hung_up;
            let has_it = witness.saw(signal) && getpgid(Some(child)) == Ok(getpgrp());
            if !from_terminal && !has_it && sender != child.as_raw() {
                let _ = kill(child, signal);
            }
            continue;
        }
        if let Some(status) = reap(child)? {
            return Ok(status);
        }
    }
}

/// As a container's first process, rtrace inherits the orphans, and a test may be waiting for one
/// to vanish. The children of rtrace's other threads are left to those threads.
fn reap(child: Pid) -> io::Result<Option<ExitStatus>> {
    loop {
        let mut status = 0;
        let flags = libc::WNOHANG | libc::WUNTRACED | libc::__WNOTHREAD;
        // SAFETY: fills in an integer. nix's wrapper fails on a real-time signal.
        match unsafe { libc::waitpid(-1, &mut status, flags) } {
            0 => return Ok(None),
            -1 => return Err(io::Error::last_os_error()),
            other if other != child.as_raw() => {}
            _ if libc::WIFSTOPPED(status) => job::stop_with(child),
            _ => return Ok(Some(ExitStatus::from_raw(status))),
        }
    }
}

/// Ends this process as the command ended, without a second core dump.
pub fn die_by(signal: i32) -> ! {
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let _ = nix::sys::prctl::set_dumpable(false);
    set_ignored(signal, false);
    // SAFETY: plain calls on a local set.
    unsafe {
        let mut only: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&mut only, signal);
        libc::raise(signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &only, std::ptr::null_mut());
    }
    // The first process of a PID namespace cannot kill itself.
    std::process::exit(128 + signal)
}
