use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Args;

use crate::exit::Exit;
use crate::output::{say, shown};

/// Make one command a test, inside any script
///
/// Without `rtrace run` around it, this just runs the command. Under `rtrace select -- CMD`, it exits
/// 0 in place of running a test that is not affected.
#[derive(Args)]
pub struct Case {
    /// The test's ID
    #[arg(allow_hyphen_values = true)]
    id: OsString,
    /// The test's command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Case {
    pub fn execute(self) -> Result<Exit> {
        ensure!(!self.id.is_empty(), "the test's ID is empty. Give one: rtrace case ID -- CMD");
        let mut command = Command::new(&self.command[0]);
        if let Some(code) = rtrace_ecosystems::run_case(&self.id, command.args(&self.command[1..]))
        {
            std::process::exit(code);
        }
        say!("skipped {}", shown(self.id.as_bytes()));
        Ok(Exit::Success)
    }
}
