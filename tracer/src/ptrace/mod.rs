//! The ptrace backend: keeps every task of the tree running, and reports at each stop.

mod io_uring;
mod outbox;
mod report;
mod seccomp;
mod sockets;
mod strays;
mod task;

use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;
use rtrace_tracer_ebpf::{blind, disturbance, kind};

use self::outbox::Outbox;
use self::report::{Entered, Reporter};
pub use self::seccomp::filter;
use self::strays::{Claim, Strays};
use self::task::Task;
use crate::sys::tracee::{self, Resume};
use crate::syscalls::RESULT_REGISTER;

/// A task that was just resumed usually stops again at once. Waking from sleep for that costs
/// more than the rest of the stop.
const SPIN: Duration = Duration::from_micros(50);
const SYSCALL_EXIT: i32 = libc::SIGTRAP | 0x80;
const STOP_SIGNALS: [i32; 4] = [libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

pub fn seize(command: Pid) -> nix::Result<()> {
    let options = Options::PTRACE_O_TRACESECCOMP
        | Options::PTRACE_O_TRACESYSGOOD
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACECLONE
        | Options::PTRACE_O_TRACEEXEC;
    ptrace::seize(command, options)
}

/// Reports until the command ends, and returns when its last descendant has.
pub fn follow(command: Pid, socket: UnixStream) {
    let proc_is_ours = task::proc_is_ours();
    let mut tree = Tree {
        command,
        proc_is_ours,
        tasks: HashMap::from([(command, Task::new(command, command, proc_is_ours))]),
        entered: HashMap::new(),
        strays: Strays::default(),
        reporter: Reporter::new(Outbox::new(socket)),
    };
    loop {
        match next_stop(tree.strays.any_is_stopped()) {
            Ok(Some((id, status))) => tree.handle(id, status),
            Err(error) if error.raw_os_error() == Some(libc::ECHILD) => break,
            _ => {}
        }
        if !tree.strays.is_empty() {
            tree.adopt_overdue();
        }
    }
    tree.reporter.outbox.finish();
}

/// Returns `None` after a short while, if `impatient`.
fn next_stop(impatient: bool) -> std::io::Result<Option<(Pid, i32)>> {
    let start = Instant::now();
    while start.elapsed() < SPIN {
        if let Some(stop) = tracee::wait_any(false)? {
            return Ok(Some(stop));
        }
        std::thread::yield_now();
    }
    if impatient {
        std::thread::sleep(SPIN);
    }
    tracee::wait_any(!impatient)
}

struct Tree {
    command: Pid,
    proc_is_ours: bool,
    tasks: HashMap<Pid, Task>,
    entered: HashMap<Pid, Entered>,
    strays: Strays,
    reporter: Reporter,
}

impl Tree {
    fn handle(&mut self, id: Pid, status: i32) {
        let Some(task) = self.tasks.get(&id) else {
            return self.strays.hold(id, status);
        };
        if !libc::WIFSTOPPED(status) {
            return self.ended(&task.clone(), status);
        }
        let (mut how, mut pass_on) = (Resume::Freely, 0);
        match (status >> 16, libc::WSTOPSIG(status)) {
            (0, SYSCALL_EXIT) => {
                if let Some(entered) = self.entered.remove(&id)
                    && let Some(registers) = tracee::registers(id)
                {
                    self.reporter.returned(task, entered, registers[RESULT_REGISTER] as i64);
                }
            }
            (0, signal) => pass_on = signal,
            (libc::PTRACE_EVENT_SECCOMP, _) if self.reporter.outbox.is_open() => {
                if ptrace::getevent(id) == Ok(seccomp::FOREIGN_ABI.into()) {
                    self.reporter.note(task, kind::BLIND, blind::FOREIGN_ABI);
                } else if let Some(registers) = tracee::registers(id)
                    && let Some(entered) = self.reporter.entered(task, registers)
                {
                    self.entered.insert(id, entered);
                    how = Resume::UntilSyscallExit;
                }
            }
            (libc::PTRACE_EVENT_STOP, signal) if STOP_SIGNALS.contains(&signal) => {
                how = Resume::Listen;
            }
            (libc::PTRACE_EVENT_EXEC, _) => {
                // An exec from a thread gives that thread the leader's ID.
                let former = ptrace::getevent(id).map_or(id, |id| Pid::from_raw(id as i32));
                self.reporter.executed(task, self.entered.remove(&former));
                if former != id {
                    self.entered.remove(&id);
                    self.tasks.remove(&former);
                }
            }
            (libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE, _) => {
                if let Ok(child) = ptrace::getevent(id) {
                    let child = Pid::from_raw(child as i32);
                    let is_process = status >> 16 != libc::PTRACE_EVENT_CLONE;
                    let is_process = is_process || tracee::leads_process(child);
                    if let Claim::New(status) = self.strays.claim(child) {
                        self.adopt(&task.clone(), child, is_process, status);
                    }
                }
            }
            _ => {}
        }
        tracee::resume(id, how, pass_on);
    }

    fn adopt(&mut self, parent: &Task, id: Pid, is_process: bool, status: Option<i32>) {
        let child = Task::new(id, if is_process { id } else { parent.process }, self.proc_is_ours);
        if is_process {
            self.reporter.forked(parent, &child);
        }
        self.tasks.insert(id, child);
        if let Some(status) = status {
            self.handle(id, status);
        }
    }

    fn adopt_overdue(&mut self) {
        for (id, status) in self.strays.overdue() {
            let stray = Task::new(id, id, self.proc_is_ours);
            let folder = stray.parent_folder();
            match self.tasks.values().find(|task| Some(&task.folder) == folder.as_ref()) {
                Some(parent) => self.adopt(&parent.clone(), id, true, Some(status)),
                None => {
                    // Nothing says whose it is, so its fork counts as a lost event.
                    self.reporter.note(&stray, kind::SYNC, 1);
                    self.tasks.insert(id, stray);
                    self.handle(id, status);
                }
            }
        }
    }

    fn ended(&mut self, task: &Task, status: i32) {
        self.tasks.remove(&task.id);
        self.entered.remove(&task.id);
        self.reporter.ended(task, status);
        if task.id == self.command {
            if !self.tasks.is_empty() {
                self.reporter.note(task, kind::DISTURBANCE, disturbance::DAEMON);
            }
            self.reporter.outbox.close();
        }
    }
}
