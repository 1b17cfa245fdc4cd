//! What runners and tools touch only to find their tests, their records or their caches.

use rtrace_model::{AccessKind, name_matches};

use super::run::Run;
use crate::files::{Access, NodeId, Touch};
use crate::makers::ProcessId;
use crate::roles::Role;
use crate::rules::{self, Decision, Rule};

/// How far below a runner's folder of records its files lie.
const RECORD_DEPTH: usize = 3;

/// If no test is named in the end, the whole command depends on what the search found.
pub fn decide(run: &mut Run, process: ProcessId, access: &Access) -> Decision {
    let (node, kind) = access.node_and_kind();
    let is_for_cache = matches!(access, Access::Touch(_))
        && run.files.is_cache_in_project(node)
        && !run.processes[process].is_in_scope();
    let rule = is_for_cache.then_some(&rules::CACHE_SEARCH);
    let Some(rule) = rule.or_else(|| search(run, process, node, kind)) else {
        return Decision::Charge;
    };
    match access {
        Access::Touch(touch) if is_for_cache || run.files.is_untouched_in_project(node) => {
            run.for_whole_command.insert(Touch::new(node, kind, touch.seen.clone()));
            Decision::Defer(rule)
        }
        _ => Decision::Drop(rule),
    }
}

fn search(run: &Run, process: ProcessId, node: NodeId, kind: AccessKind) -> Option<&'static Rule> {
    let (tree, process) = (&run.files.tree, &run.processes[process]);
    let is_in = |pattern: &[u8], depth| {
        let mut nodes = tree.ancestors(node).take(depth).filter(|_| !pattern.is_empty());
        nodes.any(|node| name_matches(&tree[node].name, Some(pattern)))
    };
    match (&process.plugin.searches_except, &process.program.role) {
        _ if !process.is_unowned() || kind == AccessKind::Write => None,
        (Some(exceptions), _) => (!is_in(exceptions, usize::MAX)).then_some(&rules::TEST_SEARCH),
        (_, Some(Role::Wrapper)) => Some(&rules::TEST_SEARCH),
        (_, Some(Role::Runner { records, .. })) => {
            is_in(records.as_bytes(), RECORD_DEPTH).then_some(&rules::RUNNER_RECORD)
        }
        _ => None,
    }
}
