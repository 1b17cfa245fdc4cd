//! What `rm`, `env` and `printenv` depend on.

use bstr::BString;
use rtrace_collector::{Moment, Observer, Role, Run};
use rtrace_tracer::Exec;

use crate::shared::ecosystem::Runner;
use crate::shared::paths::file_name;

/// What `rm -f` looks at is gone before it has a fingerprint, and makes no difference to it.
pub struct Remove;

impl Runner for Remove {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let is_force = |word: &BString| {
            word == "--force"
                || word.starts_with(b"-") && !word.starts_with(b"--") && word.contains(&b'f')
        };
        (file_name(&exec.lookup.name) == b"rm" && exec.arguments.iter().any(is_force))
            .then_some(Role::Discovery)
    }
}

/// `env` and `printenv` read the variables that they are told to, or else all.
pub struct PrintedVariables;

impl Observer for PrintedVariables {
    fn notice(&mut self, run: &mut Run, moment: Moment) {
        let Moment::Exec(process, exec) = moment else { return };
        let is_operand = |pair: &&[BString]| {
            !pair[1].starts_with(b"-") && !pair[1].contains(&b'=') && pair[0] != "-u"
        };
        let mut words =
            exec.arguments.windows(2).filter(is_operand).map(|pair| &pair[1]).peekable();
        match file_name(&exec.lookup.name) {
            b"env" | b"printenv" if words.peek().is_none() => run.charge_variable(process, None),
            b"printenv" => words.for_each(|name| run.charge_variable(process, Some(name))),
            _ => {}
        }
    }
}
