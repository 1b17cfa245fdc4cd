//! cargo nextest, which runs each test in a process of its own and names it in the environment.

pub(crate) mod listing;

use bstr::BString;
use rtrace_model::TestName;
use rtrace_tracer::Exec;

use crate::{Role, Runner, file_name};

pub(crate) struct Nextest;

impl Runner for Nextest {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        exec.variable("NEXTEST")?;
        let has = |word: &[u8]| exec.arguments.iter().any(|argument| argument == word);
        if has(b"--list") && has(b"terse") {
            return Some(Role::Discovery);
        }
        // Children inherit the variables, but not the arguments.
        let id = exec.variable("NEXTEST_TEST_NAME").filter(|id| has(b"--exact") && has(id))?;
        let name = TestName { unit: exec.variable("NEXTEST_BINARY_ID")?.into(), id: id.into() };
        Some(Role::Test { runner: "nextest", name })
    }

    fn builds_first(&self, exec: &Exec) -> bool {
        let runs = |pair: &[BString]| pair[0] == "nextest" && (pair[1] == "run" || pair[1] == "r");
        file_name(&exec.lookup.name) == b"cargo-nextest" && exec.arguments.windows(2).any(runs)
    }
}
