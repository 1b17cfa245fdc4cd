//! Any command that is started with `RTRACE_TEST` set, as `rtrace case` does.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use rtrace_model::TestName;
use rtrace_tracer::Exec;

use crate::selection::Handed;
use crate::{Role, Runner, additions, outcomes};

pub(crate) const VARIABLE: &str = "RTRACE_TEST";

pub(crate) struct Case;

impl Runner for Case {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let id = exec.variable(VARIABLE).filter(|id| !id.is_empty())?;
        Some(Role::Test { runner: "case", name: TestName { id: id.into(), ..TestName::default() } })
    }
}

/// Whether this process belongs to a test already. What a test starts is never skipped.
pub(crate) fn inside_test() -> bool {
    std::env::var_os(VARIABLE).is_some_and(|id| !id.is_empty())
}

/// Runs `command` as the test `id`, and gives the exit code. `None` if the selection skips that test.
pub fn run(id: &OsStr, command: &mut Command) -> Option<i32> {
    additions::withdraw(command).env(VARIABLE, id);
    let name = TestName { id: id.as_bytes().into(), ..TestName::default() };
    Handed::runs(&name).then(|| outcomes::run_test(&name, command))
}
