//! What build tools and runners touch only to learn what is up to date, or which tests there are.

use rtrace_model::{AccessKind, name_matches};
use rtrace_runners::{Role, Steps};

use rtrace_tracer::Exec;

use super::Attribution;
use super::process::Process;
use crate::files::{NodeId, Touch};
use crate::ledger::Seen;

/// How far below a runner's folder of records its files lie.
const RECORD_DEPTH: usize = 3;

impl Attribution {
    pub(super) fn is_discovery(&self, process: &Process, node: NodeId, kind: AccessKind) -> bool {
        let tree = &self.files.tree;
        let is_in = |pattern: &[u8], depth| {
            let mut nodes = tree.ancestors(node).take(depth).filter(|_| !pattern.is_empty());
            nodes.any(|node| name_matches(&tree[node].name, Some(pattern)))
        };
        match (&*process.discovers.borrow(), &*process.role.borrow()) {
            _ if !process.is_free() || kind == AccessKind::Write => false,
            (Some(exceptions), _) => !is_in(exceptions, usize::MAX),
            (_, Some(Role::Wrapper)) => true,
            (_, Some(Role::Plugged { records, .. })) => is_in(records, RECORD_DEPTH),
            _ => false,
        }
    }

    /// If no test is named in the end, the whole command depends on what the search found.
    pub(super) fn note_discovery(&mut self, touch: Touch) {
        if self.files.is_untouched_in_project(touch.node) {
            self.freshness_checks.insert((touch.node, touch.kind, touch.seen));
        }
    }

    /// lld opens its old output before it replaces it.
    pub(super) fn note_output(&mut self, process: &Process, exec: &Exec) {
        let named =
            exec.arguments.windows(2).find(|pair| pair[0] == "-o" && process.compiles.get());
        let output = named.map(|pair| match pair[1].starts_with(b"/") {
            true => pair[1].clone(),
            false => [&exec.lookup.base, b"/".as_slice(), &pair[1]].concat().into(),
        });
        process.output.set(output.map(|path| self.nodes_of(path)[0]));
    }

    pub(super) fn is_bookkeeping(
        &mut self,
        process: &Process,
        node: NodeId,
        kind: AccessKind,
    ) -> bool {
        if !process.is_free() || kind == AccessKind::Write {
            return false;
        }
        if process.output.get() == Some(node) && !self.files.was_made(node) {
            return true;
        }
        let tree = &self.files.tree;
        let Some(steps) = process.steps() else {
            // rustc's cache would lead to the sources as they were at the last build.
            let is_cached =
                || tree.ancestors(node).any(|folder| *tree[folder].name == *b"incremental");
            return process.compiles.get() && is_cached() && self.files.is_in_tagged_folder(node);
        };
        let name = &*tree[node].name;
        if rtrace_runners::build::has_record_name(name)
            && !tree.is_tracked(node)
            && rtrace_runners::build::is_build_record(&tree.os_path(node))
        {
            return true;
        }
        let finds_targets = match kind {
            AccessKind::Absent => rtrace_runners::build::is_cargo_target_name(name),
            _ => matches!(kind, AccessKind::Stat | AccessKind::List),
        };
        steps == Steps::OnlyCompilers && (finds_targets || self.files.is_in_tagged_folder(node))
    }

    /// A build tool that finds nothing to do has only looked at times and listings. A test that
    /// holds such a run, or is the whole command, depends on all that would have made it work.
    pub(super) fn note_freshness_check(&mut self, process: &Process, touch: &mut Touch) {
        let seen = match (touch.kind, &touch.seen) {
            _ if process.steps().is_none() || touch.generated => return,
            (AccessKind::Stat, Seen::Inode(inode)) if inode.is_file() => Seen::Timestamp,
            (AccessKind::List | AccessKind::Absent, seen) => seen.clone(),
            _ => return,
        };
        if seen == Seen::Timestamp && process.is_free() {
            touch.seen = Seen::Checked;
        }
        let tree = &self.files.tree;
        if !tree.ancestors(touch.node).any(|folder| folder == tree.root)
            || self.files.is_in_tagged_folder(touch.node)
        {
            return;
        }
        if process.is_free() {
            self.freshness_checks.insert((touch.node, touch.kind, seen));
        } else {
            let fact = self.ledger.fact(Touch { seen, now_at: None, ..*touch }, &self.files.tree);
            self.charge(process, fact);
        }
    }

    /// Makes facts of the checks, for the test that is the whole command.
    pub(super) fn keep_freshness_checks(&mut self) {
        for (node, kind, seen) in std::mem::take(&mut self.freshness_checks) {
            if !self.files.was_made(node) {
                self.ledger.fact(
                    Touch { node, kind, seen, generated: false, now_at: None },
                    &self.files.tree,
                );
            }
        }
    }
}
