//! cargo nextest, which runs each test in a process of its own and names it in the environment.

pub(crate) mod listing;

use bstr::BString;
use rtrace_index::internal::TestName;
use rtrace_tracer::Exec;

use crate::flags::{Essence, Flags};
use crate::{Role, Runner, file_name};

pub(crate) struct Nextest;

const FLAGS: Flags = Flags {
    filters: "-E --filterset --filter-expr --partition",
    with_value: "-j --test-threads --max-fail --status-level --final-status-level --color
                 --failure-output --success-output --no-tests --show-progress --message-format",
    without_value: "-v --verbose --fail-fast --no-fail-fast --ff --nff --hide-progress-bar
                    --cargo-quiet --cargo-verbose --no-input-handler",
    kept_switches:
        "--workspace --all --release -r --all-features --no-default-features --lib --bins
                    --tests --all-targets --locked --frozen --offline --no-capture --nocapture",
    words_filter: true,
};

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
        file_name(&exec.lookup.name) == b"cargo-nextest" && self.essence(&exec.arguments).is_some()
    }

    fn essence(&self, command: &[BString]) -> Option<Essence> {
        let start =
            command.windows(2).position(|words| words[0] == "nextest" && words[1] == "run")?;
        let is_cargo = |word: &BString| matches!(file_name(word), b"cargo" | b"cargo-nextest");
        command[..start].iter().any(is_cargo).then(|| FLAGS.strip(command, start + 2))
    }
}
