//! `--on-first-failure`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::thread::JoinHandle;

use clap::Args;
use rtrace_model::TestName;

use crate::output::say;

#[derive(Args)]
pub struct OnFailure {
    /// Run this shell command once, as soon as a test fails. RTRACE_FAILED_TEST holds the ID
    #[arg(long, value_name = "CMD")]
    pub on_first_failure: Option<OsString>,
}

/// The tests go on while its command runs. To drop it waits for that.
#[derive(Default)]
pub struct FailureHook {
    command: Option<OsString>,
    running: Option<JoinHandle<()>>,
}

impl OnFailure {
    pub fn failure_hook(&self) -> FailureHook {
        FailureHook { command: self.on_first_failure.clone(), running: None }
    }
}

impl FailureHook {
    pub fn run(&mut self, test: &TestName) {
        let Some(line) = self.command.take() else { return };
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(line).env("RTRACE_FAILED_TEST", OsStr::from_bytes(&test.label()));
        // Standard input and output are the tests'.
        shell.stdin(Stdio::null()).stdout(std::io::stderr());
        self.running = Some(std::thread::spawn(move || match shell.status() {
            Ok(status) if status.success() => {}
            Ok(status) => say!("the command of --on-first-failure ended with {status}"),
            Err(error) => say!("cannot run the command of --on-first-failure: {error}"),
        }));
    }
}

impl Drop for FailureHook {
    fn drop(&mut self) {
        let _ = self.running.take().map(JoinHandle::join);
    }
}
