//! The one place that turns results into exit codes.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use crate::output::say;

const CHECK_FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const OWN_FAILURE: u8 = 125;

pub enum Exit {
    Success,
    CheckFailed,
    /// The command passed, but rtrace did not do what was asked.
    OwnFailure,
    /// As the command ended.
    Like(ExitStatus),
}

/// `wraps` says whether the other codes belong to the user's command.
pub fn conclude(result: anyhow::Result<Exit>, wraps: bool) -> ExitCode {
    ExitCode::from(match result {
        Ok(Exit::Success) => 0,
        Ok(Exit::CheckFailed) => CHECK_FAILED,
        Ok(Exit::OwnFailure) => OWN_FAILURE,
        Ok(Exit::Like(status)) => match status.signal() {
            Some(signal) => rtrace_tracer::die_by(signal),
            None => status.code().map_or(OWN_FAILURE, |code| code as u8),
        },
        Err(error) => report(&error, wraps),
    })
}

fn report(error: &anyhow::Error, wraps: bool) -> u8 {
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return 0;
    }
    match error.downcast_ref::<rtrace_tracer::Error>() {
        Some(exec @ rtrace_tracer::Error::Exec { source, .. }) => {
            let (cure, code) = rtrace_tracer::Error::exec_advice(source);
            say!("{exec}. {cure}");
            return code;
        }
        Some(error) => say!("{error}. {}", crate::recorder::cure(error)),
        None => say!("{error:#}"),
    }
    if wraps { OWN_FAILURE } else { BAD_INPUT }
}

/// To free a large index takes longer than to answer from it, and the process is about to end.
pub fn leave<T>(index: T) {
    std::mem::forget(index);
}
