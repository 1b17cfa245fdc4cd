//! The ptrace backend: keeps every task of the tree running, and reports at each stop.
//!
//! It stops at every syscall. A seccomp filter would spare most of those stops, but a process can
//! never be rid of one, and so could not be let go: its setuid programs would lose their privileges,
//! and its file calls would fail under a debugger or with no tracer.

mod exec_call;
mod handover;
mod io_uring;
mod leak_check;
mod letting_go;
mod messages;
mod next;
mod outbox;
mod privileged;
mod programs;
mod report;
mod restarts;
mod sockets;
mod stand_in;
mod stops;
mod strays;
mod task;
mod tree;

use std::io;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use hashbrown::HashMap;
use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;
use rtrace_tracer_ebpf::{blind, kind};

use self::handover::{Handovers, Purpose};
use self::leak_check::LeakChecks;
use self::next::{GO_ON, Next};
use self::outbox::Outbox;
use self::report::Reporter;
use self::restarts::Restarts;
use self::stops::Stops;
use self::strays::{Claim, Strays};
pub use self::task::{Task, status_in};
use self::tree::{Call, Tree};
use crate::sys::tracee::{self, Entry, Resume, SyscallStop};
use crate::syscalls;

const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;
const STOP_SIGNALS: [i32; 4] = [libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

pub fn seize(command: Pid) -> nix::Result<()> {
    let options = Options::PTRACE_O_TRACESYSGOOD
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACECLONE
        | Options::PTRACE_O_TRACEEXEC;
    ptrace::seize(command, options)?;
    // Only a stopped task can be told to stop at its syscalls.
    ptrace::interrupt(command)
}

/// Reports until the command ends or rtrace stops listening. What is left of the tree goes on
/// untraced once this process exits.
pub fn follow(command: Pid, socket: UnixStream) -> io::Result<()> {
    let mut stops = Stops::new(socket.try_clone()?)?;
    let mut tree = Tree {
        command,
        tasks: HashMap::from([(command, Rc::new(Task::of(command)))]),
        calls: HashMap::new(),
        strays: Strays::default(),
        handovers: Handovers::default(),
        leak_checks: LeakChecks::default(),
        restarts: Restarts::default(),
        reporter: Reporter::new(Outbox::new(socket)),
    };
    let mut batch = Vec::new();
    while tree.reporter.outbox.is_open() || tree.leak_checks.any() {
        let deadlines =
            [tree.strays.deadline(), tree.handovers.deadline(), tree.restarts.deadline()];
        let deadline = deadlines.into_iter().flatten().min();
        if !stops.next(&mut batch, tree.tasks.len() > 1, deadline) {
            break;
        }
        batch.drain(..).for_each(|(id, status)| tree.handle(id, status));
        if stops.is_dismissed() {
            tree.reporter.outbox.close();
        }
        if !tree.strays.is_empty() {
            tree.adopt_overdue();
        }
        if deadline.is_some() {
            tree.handovers.give_up_overdue();
            tree.restarts.end_overdue();
        }
    }
    tree.reporter.outbox.finish();
    Ok(())
}

impl Tree {
    fn handle(&mut self, id: Pid, status: i32) {
        let Some(task) = self.tasks.get(&id).cloned() else {
            return self.strays.hold(id, status);
        };
        if !libc::WIFSTOPPED(status) {
            return self.ended(&task, status);
        }
        let next = match (status >> 16, libc::WSTOPSIG(status)) {
            (0, SYSCALL_STOP) => match tracee::syscall_stop(id, self.calls.contains_key(&id)) {
                Some(SyscallStop::Entry(entry)) => self.entered(&task, entry),
                Some(SyscallStop::Exit(result)) => self.returned(&task, result),
                None => GO_ON,
            },
            (0, signal) => Next::Resume(Resume::UntilSyscall, signal),
            (libc::PTRACE_EVENT_STOP, signal) if STOP_SIGNALS.contains(&signal) => {
                self.restarts.suspended(id);
                Next::Resume(Resume::Listen, 0)
            }
            (libc::PTRACE_EVENT_STOP, _) => {
                self.restarts.trapped(id);
                GO_ON
            }
            (libc::PTRACE_EVENT_EXEC, _) => self.executed(&task),
            (event, _) => self.cloned(&task, event),
        };
        let Next::Resume(how, signal) = next else { return };
        match self.handovers.take_request(id) {
            None => tracee::resume(id, how, signal),
            Some((asker, purpose)) => {
                match purpose {
                    Purpose::Debug => self.let_go(&task, blind::DEBUGGED, signal),
                    Purpose::CheckLeaks => self.leak_checks.hold(asker, id, (how, signal)),
                }
                tracee::resume(asker, Resume::UntilSyscall, 0);
            }
        }
    }

    fn entered(&mut self, task: &Task, entry: Entry) -> Next {
        let mut call = Call { entry, entered: None, untraced: None };
        if !entry.foreign {
            self.restarts.entered(task.id, &entry);
            call.entered = self.reporter.entered(task, &entry).map(Box::new);
        } else if syscalls::is_foreign_wanted(entry.number) {
            self.reporter.note(task, kind::BLIND, blind::FOREIGN_ABI);
        }
        let next = match syscalls::native_number(entry.number, entry.foreign) {
            libc::SYS_execve | libc::SYS_execveat => self.before_exec(task, &entry),
            libc::SYS_ptrace => self.before_ptrace(task, &entry),
            libc::SYS_clone | libc::SYS_clone3 => {
                call.untraced = leak_check::keep_child_traced(task, &entry);
                GO_ON
            }
            _ => GO_ON,
        };
        if self.tasks.contains_key(&task.id) {
            self.calls.insert(task.id, call);
        }
        next
    }

    fn returned(&mut self, task: &Task, result: i64) -> Next {
        let Some(Call { entry, entered, untraced }) = self.calls.remove(&task.id) else {
            return GO_ON;
        };
        if let Some(flags) = untraced {
            leak_check::restore_clone_flags(task, &entry, flags);
        }
        if entry.foreign {
            return GO_ON;
        }
        if let Some(entered) = entered {
            self.reporter.returned(task, *entered, result);
        }
        if result == -i64::from(libc::EINTR) {
            self.restarts.interrupted(task, &entry);
        }
        self.learn_of_exit(task, &entry, result);
        if result < 0 && self.leak_checks.is_checker(task.id) {
            return self.stand_in(task, &entry);
        }
        GO_ON
    }

    fn executed(&mut self, task: &Task) -> Next {
        // An exec from a thread gives that thread the leader's ID.
        let former = ptrace::getevent(task.id).map_or(task.id, |id| Pid::from_raw(id as i32));
        let entered = self.calls.remove(&former).and_then(|call| call.entered);
        self.reporter.executed(task, entered.as_deref());
        if former != task.id {
            self.calls.remove(&task.id);
            self.forget(former);
        }
        GO_ON
    }

    fn cloned(&mut self, task: &Task, event: i32) -> Next {
        let Ok(child) = ptrace::getevent(task.id) else { return GO_ON };
        let child = Pid::from_raw(child as i32);
        let is_process = event != libc::PTRACE_EVENT_CLONE || tracee::leads_process(child);
        let call = self.calls.get(&task.id).filter(|call| !call.entry.foreign);
        let flags = call.and_then(|call| call.untraced).unwrap_or(0);
        if is_process && flags & libc::CLONE_VM as u64 != 0 {
            self.leak_checks.begin(child, task.process);
        }
        if let Claim::New(status) = self.strays.claim(child) {
            self.adopt(task, child, is_process, status);
        }
        GO_ON
    }

    fn adopt(&mut self, parent: &Task, id: Pid, is_process: bool, status: Option<i32>) {
        let child = Task::new(id, if is_process { id } else { parent.process });
        if is_process {
            self.handovers.forget_process(id);
            self.reporter.forked(parent, &child);
        }
        self.tasks.insert(id, child.into());
        if let Some(status) = status {
            self.handle(id, status);
        }
    }

    fn adopt_overdue(&mut self) {
        for (id, status) in self.strays.overdue() {
            let stray = Task::of(id);
            let folder = stray.parent_folder();
            match self.tasks.values().find(|task| Some(&task.folder) == folder.as_ref()) {
                Some(parent) => self.adopt(&parent.clone(), id, true, Some(status)),
                None => {
                    // Nothing says whose it is, so its fork counts as a lost event.
                    self.reporter.note(&stray, kind::SYNC, 1);
                    self.tasks.insert(id, stray.into());
                    self.handle(id, status);
                }
            }
        }
    }
}
