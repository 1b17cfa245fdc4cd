//! Runners that have no plugin. Each of their runs is one test, and the summary says how to do better.

use rtrace_collector::Role;
use rtrace_model::name_matches;
use rtrace_tracer::Exec;

use crate::shared::ecosystem::Runner;
use crate::shared::paths::file_name;

pub struct Others;

const ADVICE: &str = "start it once for each test file, with `rtrace case FILE -- CMD FILE`";

/// Each with the names of its program or script.
const RUNNERS: [(&str, &[u8]); 2] = [("prove", b"prove"), ("RSpec", b"rspec")];
const INTERPRETERS: &[u8] = b"perl|ruby*";

impl Runner for Others {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let [interpreter, script, ..] = exec.arguments.as_slice() else { return None };
        let is = |word: &[u8], names| name_matches(file_name(word), Some(names));
        let (runner, _) = RUNNERS.iter().find(|(_, names)| is(script, names))?;
        is(interpreter, INTERPRETERS).then_some(Role::runner(runner, ADVICE))
    }
}
