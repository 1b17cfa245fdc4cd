//! What `rm`, `env` and `printenv` depend on.

use bstr::BString;
use hashbrown::HashSet;
use rtrace_collector::{Access, Actor, Decision, Moment, Observer, ProcessId, Role, Rule, Run};
use rtrace_model::AccessKind;
use rtrace_tracer::Exec;

use crate::shared::ecosystem::Runner;
use crate::shared::paths::file_name;

const LEFTOVER: Rule =
    Rule { name: "leftover", reason: "`rm -f` looked at it only to remove it, whatever it was" };

/// What `rm -f` looks at is gone before it has a fingerprint, and makes no difference to it.
pub struct Remove;

fn has_flag(exec: &Exec, letter: u8, long: &str) -> bool {
    let is_short = |word: &BString| word.starts_with(b"-") && !word.starts_with(b"--");
    exec.arguments.iter().any(|word| word == long || is_short(word) && word.contains(&letter))
}

fn removes_by_force(exec: &Exec) -> bool {
    file_name(&exec.lookup.name) == b"rm" && has_flag(exec, b'f', "--force")
}

impl Runner for Remove {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        removes_by_force(exec).then_some(Role::Discovery)
    }

    fn observer(&self) -> Option<Box<dyn Observer>> {
        Some(Box::<Leftovers>::default())
    }
}

/// The same inside a test, where a process has no role.
#[derive(Default)]
struct Leftovers(HashSet<ProcessId>);

impl Observer for Leftovers {
    fn notice(&mut self, _: &mut Run, moment: Moment) {
        match moment {
            Moment::Exec(id, exec)
                if removes_by_force(exec) && !has_flag(exec, b'v', "--verbose") =>
            {
                self.0.insert(id);
            }
            Moment::Exec(id, _) | Moment::Exit(id) => _ = self.0.remove(&id),
            _ => {}
        }
    }

    fn decide(&mut self, run: &mut Run, by: Actor, access: &mut Access) -> Decision {
        let ((node, kind), tree) = (access.node_and_kind(), &run.files.tree);
        let is_leftover = self.0.contains(&by.process)
            && matches!(kind, AccessKind::Stat | AccessKind::List)
            && !tree.is_tracked(node);
        Decision::drop_if(is_leftover, &LEFTOVER)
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
