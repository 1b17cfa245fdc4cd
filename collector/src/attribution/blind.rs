//! What the tracer could not see, as gaps.

use rtrace_tracer::Blind;

use super::processes::Processes;
use super::run::Run;
use crate::files::{Access, Effect, Files};
use crate::makers::ProcessId;
use crate::observation::Seen;

#[derive(Default)]
pub struct BlindSpots {
    /// Whether any process has done something that the tracer cannot follow.
    exist: bool,
}

impl BlindSpots {
    pub fn add(&mut self, run: &mut Run, process: ProcessId, blind: Blind) {
        self.exist = true;
        let (code, message) = describe(blind);
        run.charge_gap(process, code, message);
    }

    /// A file that has changed during the run, by no call that was seen, may be the work of a process
    /// that could not be followed. What that made it from is unknown.
    pub fn suspect_unseen_writer(&self, files: &mut Files) {
        let has_origin = |file| {
            let mut effects = files.effects.iter();
            effects.any(
                |it| matches!(it, Effect::Access(Access::Origin { node, .. }) if *node == file),
            )
        };
        let is_suspect = |effect: &Effect| {
            matches!(effect, Effect::Access(Access::Touch(touch)) if !touch.generated
                && matches!(touch.seen, Seen::Inode(it) if it.is_file() && it.changed >= files.started)
                && !has_origin(touch.node))
        };
        if self.exist && files.effects.iter().any(is_suspect) {
            let message = "a file was used that a process out of rtrace's sight may have written";
            files.effects.push(Effect::Gap("unseen-writer", message));
        }
    }
}

/// Nothing says whose events were lost, so it could be anyone's who is running.
pub fn lose(run: &mut Run, count: u64) {
    run.findings.lost_events += count;
    let gap =
        run.recording.gap("lost-events", "the tracer lost events while this could be affected");
    for process in run.processes.unowned().into_iter().chain([Processes::ROOT]) {
        run.processes[process].remember(gap);
    }
    run.running_tests.keys().for_each(|test| run.recording.add(*test, gap));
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
