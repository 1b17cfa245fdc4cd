//! Any command that is started with `RTRACE_TEST` set, as `rtrace case` does.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use rtrace_collector::Role;
use rtrace_model::TestName;
use rtrace_tracer::Exec;

use crate::shared::ecosystem::Runner;
use crate::shared::outcomes;
use crate::shared::selection::{GivenSelection, TEST_VARIABLE};

pub struct Case;

impl Runner for Case {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let id = exec.variable(TEST_VARIABLE).filter(|id| !id.is_empty())?;
        Some(Role::Test { runner: "case", name: TestName { id: id.into(), ..TestName::default() } })
    }
}

/// Runs `command` as the test `id`, and gives the exit code. `None` if the selection skips that test.
pub fn run(id: &OsStr, command: &mut Command) -> Option<i32> {
    command.env(TEST_VARIABLE, id);
    let name = TestName { id: id.as_bytes().into(), ..TestName::default() };
    GivenSelection::runs(&name).then(|| outcomes::run_test(&name, command))
}
