//! make, Ninja and compilers. Without them, a test would inherit every source that the command
//! compiled before it. A tool that is not named here only makes manifests wider.

use std::path::Path;

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_collector::{
    Access, Actor, Decision, Moment, NodeId, Observer, ProcessId, Rule, Run, Steps, Tool,
};
use rtrace_model::{AccessKind, is_named};
use rtrace_tracer::Exec;

use crate::shared::paths::{file_name, tool_name};

const COMPILERS: &str = "cc|c++|gcc|g++|clang|clang++|as|ld|ld.lld|ar|ranlib|ccache";

const OLD_OUTPUT: Rule = Rule {
    name: "old-output",
    reason: "a compiler or linker opened it only before it replaced it",
};
const DEPFILE: Rule =
    Rule { name: "depfile", reason: "a build tool reads it only to learn what is up to date" };

pub fn tool(exec: &Exec) -> Tool {
    let steps = match file_name(&exec.lookup.name) {
        b"make" | b"gmake" => Some(Steps::Uncaptured),
        b"ninja" => Some(Steps::All),
        _ => None,
    };
    Tool { steps, is_step: is_named(tool_name(exec).as_bytes(), COMPILERS), ..Tool::default() }
}

#[derive(Default)]
pub struct Builds {
    /// The file that each compiler was told to write.
    outputs: HashMap<ProcessId, NodeId>,
}

impl Observer for Builds {
    fn notice(&mut self, run: &mut Run, moment: Moment) {
        let (Moment::Exec(process, _) | Moment::Exit(process)) = moment else { return };
        self.outputs.remove(&process);
        if let Moment::Exec(_, exec) = moment
            && run.processes[process].program.compiles
            && let Some([_, output]) = exec.arguments.windows(2).find(|pair| pair[0] == "-o")
        {
            let base = if output.starts_with(b"/") { b"".as_slice() } else { &exec.lookup.base };
            self.outputs.insert(process, run.files.node_of([base, b"/", output].concat().into()));
        }
    }

    fn decide(&mut self, run: &mut Run, by: Actor, access: &mut Access) -> Decision {
        let ((node, kind), process) = (access.node_and_kind(), &run.processes[by.process]);
        if !process.is_unowned() || kind == AccessKind::Write {
            return Decision::Charge;
        }
        let tree = &run.files.tree;
        let is_old_output =
            self.outputs.get(&by.process) == Some(&node) && !run.files.was_made(node);
        let is_depfile = process.steps().is_some()
            && has_record_name(&tree[node].name)
            && !tree.is_tracked(node)
            && is_build_record(&tree.os_path(node));
        Decision::drop_if(is_old_output, &OLD_OUTPUT)
            .or_else(|| Decision::drop_if(is_depfile, &DEPFILE))
    }
}

/// Whether [`is_build_record`] could hold for a file of this name.
fn has_record_name(name: &[u8]) -> bool {
    name.ends_with(b".d") || name.starts_with(b"compiler_depend.")
}

/// Whether a build tool reads this file only to learn what is up to date. A folder such as `conf.d`,
/// a source in D and a makefile that sets variables are none.
fn is_build_record(path: &Path) -> bool {
    const LIMIT: u64 = 16 << 20;
    let Ok(found) = path.metadata() else {
        // The build may have removed it since, or it may be about to make it.
        let is_built = |extension| path.with_extension(extension).exists();
        return ["o", "lo", "obj", ""].into_iter().any(is_built)
            && !path.with_extension("").is_dir()
            || path.extension().is_some_and(|it| it != "d")
            || path.with_extension("").extension().is_some_and(|it| it == "o");
    };
    let is_rule = |line: &[u8]| {
        let line = line.split_str("#").next().unwrap_or_default();
        !line.contains_str(" =")
            && !line.contains_str("= ")
            && !line.contains(&b';')
            && !line.starts_with(b"\t")
    };
    let has_only_rules = || {
        std::fs::read(path).is_ok_and(|text| {
            text.lines().all(is_rule) && (text.is_empty() || text.contains(&b':'))
        })
    };
    found.is_file()
        && (path.extension().is_some_and(|it| it != "d")
            || found.len() <= LIMIT && has_only_rules())
}
