//! cargo nextest, which runs each test in a process of its own and names it in the environment.

pub mod listing;

use rtrace_collector::Role;
use rtrace_model::TestName;
use rtrace_tracer::Exec;

use crate::shared::additions::Addition;
use crate::shared::ecosystem::Runner;

pub struct Nextest;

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

    /// nextest gives its tests a copy of `LD_PRELOAD`.
    fn additions(&self) -> &'static [Addition] {
        const ALL: &[Addition] = &[Addition::beside("NEXTEST_LD_PRELOAD", ":")];
        ALL
    }
}
