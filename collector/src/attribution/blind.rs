//! What the tracer could not see, as gaps.

use rtrace_tracer::Blind;

use super::Attribution;
use super::process::Process;
use crate::files::Effect;
use crate::ledger::Seen;

impl Attribution {
    pub(super) fn go_blind(&mut self, process: &Process, blind: Blind) {
        self.was_blind = true;
        let (code, message) = describe(blind);
        let gap = self.ledger.gap(code, message);
        self.charge(process, gap);
    }

    /// A file that has changed during the run, by no call that was seen, may be the work of a process
    /// that could not be followed. What that made it from is unknown.
    pub(super) fn suspect_unseen_writer(&mut self) {
        if !self.was_blind {
            return;
        }
        let (effects, started) = (&mut self.files.effects, self.files.started);
        let has_origin = |file| {
            effects.iter().any(|it| matches!(it, Effect::Origin { node, .. } if *node == file))
        };
        if effects.iter().any(|effect| {
            matches!(effect, Effect::Touch(touch) if !touch.generated
                && matches!(touch.seen, Seen::Inode(it) if it.is_file() && it.changed >= started)
                && !has_origin(touch.node))
        }) {
            let message = "a file was used that a process out of rtrace's sight may have written";
            effects.push(Effect::Gap("unseen-writer", message));
        }
    }

    /// Nothing says whose events were lost, so it could be anyone's who is running.
    pub(super) fn lose(&mut self, count: u64) {
        self.findings.lost_events += count;
        let gap =
            self.ledger.gap("lost-events", "the tracer lost events while this could be affected");
        for process in self.free.values() {
            process.remember(gap);
        }
        self.root.1.remember(gap);
        self.tests.running.keys().for_each(|test| self.ledger.add(*test, gap));
    }
}

fn describe(blind: Blind) -> (&'static str, &'static str) {
    match blind {
        Blind::ForeignAbi => {
            ("32-bit", "a process made 32-bit file calls, which rtrace does not decode")
        }
        Blind::IoUring => ("io-uring", "a process touched paths through io_uring"),
        Blind::UnknownSyscall => {
            ("unknown-syscall", "a process made a syscall newer than this rtrace")
        }
        Blind::Privileged => {
            ("privileged", "a process had privileges that the user lacks, so it was not watched")
        }
        Blind::Debugged => {
            ("debugged", "a process was left to a debugger, since ptrace allows only one tracer")
        }
        Blind::UnreadablePath => {
            ("unreadable-path", "a path was too deep, or could not be read from the process")
        }
    }
}
