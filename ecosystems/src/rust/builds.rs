//! What cargo and rustc touch only to learn what there is to build, and what is up to date.

use rtrace_collector::{Access, Actor, Decision, Observer, Rule, Run, Seen, Steps, Tool, Touch};
use rtrace_model::AccessKind;
use rtrace_tracer::Exec;

use crate::shared::paths::file_name;
use crate::shared::programs::{runs_one_of, tool_name};

const TARGET_SEARCH: Rule = Rule {
    name: "cargo-search",
    reason: "cargo only looked for a package's targets and files, which its dep-info accounts for",
};
const TARGET_FOLDER: Rule = Rule {
    name: "cargo-target-folder",
    reason: "cargo itself only checks there what is up to date",
};
const INCREMENTAL: Rule = Rule {
    name: "rustc-incremental",
    reason: "rustc's cache would lead to the sources as they were at the last build",
};

pub fn tool(exec: &Exec) -> Tool {
    let program = file_name(&exec.lookup.name);
    let words = Vec::from_iter(exec.arguments.iter().map(|word| word.as_slice()));
    let start = &words[..words.len().min(3)];
    let cargo = start.iter().position(|word| file_name(word) == b"cargo");
    let verb = cargo.and_then(|at| start[at + 1..].iter().find(|word| !word.starts_with(b"+")));
    let runs_nextest = || words.windows(2).any(|it| matches!(it, [b"nextest", b"run" | b"r"]));
    Tool {
        steps: matches!(program, b"cargo" | b"cargo-nextest").then_some(Steps::OnlyCompilers),
        is_step: tool_name(exec) == "rustc",
        builds_tests: matches!(verb, Some(&(b"test" | b"t")))
            || program == b"cargo-nextest" && runs_nextest(),
        downloads: runs_one_of(exec, "cargo|rustup"),
        has_daemon: false,
    }
}

pub struct CargoChecks;

impl Observer for CargoChecks {
    fn decide(&mut self, run: &mut Run, by: Actor, access: &mut Access) -> Decision {
        let ((node, kind), process) = (access.node_and_kind(), &run.processes[by.process]);
        let tree = &run.files.tree;
        match process.steps() {
            _ if !process.is_unowned() || kind == AccessKind::Write => Decision::Charge,
            None if process.program.compiles => {
                let is_cached = tree.ancestors(node).any(|it| *tree[it].name == *b"incremental");
                Decision::drop_if(is_cached && run.files.is_in_tagged_folder(node), &INCREMENTAL)
            }
            Some(_) if process.program.name.starts_with(b"cargo") => {
                let is_search = match kind {
                    AccessKind::Absent => is_target_name(&tree[node].name),
                    AccessKind::Stat | AccessKind::List => true,
                    _ => matches!(access, Access::Touch(Touch { seen: Seen::Git(_), .. })),
                };
                Decision::drop_if(is_search, &TARGET_SEARCH).or_else(|| {
                    Decision::drop_if(run.files.is_in_tagged_folder(node), &TARGET_FOLDER)
                })
            }
            _ => Decision::Charge,
        }
    }
}

/// Whether cargo looks for this name only to find a package's targets, or its description.
fn is_target_name(name: &[u8]) -> bool {
    matches!(name, b"tests" | b"benches" | b"examples" | b"bin" | b"main.rs" | b"lib.rs")
        || name.starts_with(b"README")
}
