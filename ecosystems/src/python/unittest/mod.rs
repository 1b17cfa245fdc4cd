//! Python's unittest, however it is started. The Python start-up hook loads the plugin.

pub mod command;

use std::io;

use bstr::BString;
use rtrace_collector::Role;
use rtrace_tracer::Exec;

use super::hook;
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::paths::file_name;

pub struct Unittest;

/// The place of the first argument after `python -m unittest`.
fn arguments(command: &[BString]) -> Option<usize> {
    let at = command.windows(2).position(|pair| pair == ["-m", "unittest"])?;
    command[..at].iter().any(|word| file_name(word).starts_with(b"python")).then_some(at + 2)
}

impl Runner for Unittest {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        arguments(&exec.arguments)
            .filter(|_| file_name(&exec.arguments[0]).starts_with(b"python"))
            .map(|_| Role::runner("unittest", hook::ADVICE))
    }

    fn inject(&self, injection: &mut Injection, _: RunOptions) -> io::Result<()> {
        injection.write("python/_rtrace/unittest_plugin.py", include_str!("unittest_plugin.py"))?;
        Ok(())
    }
}
