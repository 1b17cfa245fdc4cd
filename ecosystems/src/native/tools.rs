//! make, Ninja and compilers. Without them, a test would inherit every source that the command
//! compiled before it. A tool that is not named here only makes manifests wider.

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_collector::{
    Access, Actor, Decision, Moment, NodeId, Observer, ProcessId, Rule, Run, Seen, Steps, Tool,
    Touch,
};
use rtrace_model::{AccessKind, is_named};
use rtrace_tracer::Exec;

use super::depfiles::{has_record_name, is_build_record};
use crate::shared::paths::file_name;
use crate::shared::programs::tool_name;

const COMPILERS: &str = "cc|c++|gcc|g++|clang|clang++|as|ld|ld.lld|ar|ranlib|ccache";

const OLD_OUTPUT: Rule = Rule {
    name: "old-output",
    reason: "a compiler or linker opened it only before it replaced it",
};
const DEPFILE: Rule =
    Rule { name: "depfile", reason: "a build tool reads it only to learn what is up to date" };

const COMPILER_CACHE: Rule = Rule {
    name: "compiler-cache",
    reason: "ccache keeps its results there, under a hash of the sources that it has read",
};

pub fn tool(exec: &Exec) -> Tool {
    let steps = match file_name(&exec.lookup.name) {
        b"make" | b"gmake" => Some(Steps::Uncaptured),
        b"ninja" => Some(Steps::All),
        _ => None,
    };
    Tool { steps, is_step: is_named(tool_name(exec).as_bytes(), COMPILERS), ..Tool::default() }
}

/// Whether it may make a program anew.
pub fn builds(exec: &Exec) -> bool {
    let Tool { steps, is_step, .. } = tool(exec);
    steps.is_some() || is_step || matches!(file_name(&exec.lookup.name), b"cargo" | b"rustc")
}

#[derive(Default)]
pub struct MakeAndCompilers {
    /// The file that each compiler was told to write.
    outputs: HashMap<ProcessId, NodeId>,
    /// For each ccache, the folders that it may keep its results in.
    caches: HashMap<ProcessId, Vec<NodeId>>,
}

impl Observer for MakeAndCompilers {
    fn notice(&mut self, run: &mut Run, moment: Moment) {
        let (Moment::Exec(process, _) | Moment::Exit(process)) = moment else { return };
        self.outputs.remove(&process);
        self.caches.remove(&process);
        if let Moment::Exec(_, exec) = moment
            && std::fs::canonicalize(exec.lookup.name.to_path_lossy())
                .is_ok_and(|it| it.ends_with("ccache"))
        {
            let below = |(variable, rest)| {
                Some([exec.variable(variable).filter(|it| it.starts_with(b"/"))?, rest].concat())
            };
            let places: [(_, &[u8]); 5] = [
                ("CCACHE_DIR", b""),
                ("XDG_CACHE_HOME", b"/ccache"),
                ("HOME", b"/.cache/ccache"),
                ("HOME", b"/.ccache"),
                ("XDG_RUNTIME_DIR", b"/ccache-tmp"),
            ];
            let folders =
                places.into_iter().filter_map(below).map(|it| run.files.node_of(it.into()));
            self.caches.insert(process, folders.collect());
        }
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
        if let Some(folders) = self.caches.get(&by.process) {
            let tree = &run.files.tree;
            // Its temporary files carry a compiler's output.
            if !is_named(&tree[node].name, "ccache.conf|*.tmp.*|tmp.*")
                && std::iter::once(node).chain(tree.ancestors(node)).any(|it| folders.contains(&it))
            {
                return Decision::Drop(&COMPILER_CACHE);
            }
            // It does not read a header again whose time it knows.
            if let Access::Touch(Touch { kind: AccessKind::Stat, seen, generated: false, .. }) =
                access
                && matches!(seen, Seen::Inode(inode) if inode.is_file())
            {
                *seen = Seen::Timestamp;
            }
        }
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
