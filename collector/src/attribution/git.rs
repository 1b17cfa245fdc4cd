//! What a process learns by reading the project's repository.
//!
//! The files in there differ between any two clones, so a read stands for the answer that it gives.

use rtrace_model::{AccessKind, GitAnswer};
use rtrace_runners::Steps;
use rtrace_runners::git::Asks;

use super::Attribution;
use super::process::Process;
use crate::files::{NodeId, Touch};
use crate::ledger::Seen;

impl Attribution {
    pub(super) fn git_answer(&mut self, process: &Process, read: NodeId) -> Option<Touch> {
        // cargo only lists a package's files, which its dep-info accounts for.
        if process.is_free() && process.steps() == Some(Steps::OnlyCompilers) {
            return None;
        }
        let answer: GitAnswer = Asks::answer(process.asks_git.get(), &self.files.tree[read].name)?;
        let tree = &mut self.files.tree;
        let (node, seen) = (tree.child(tree.root, GitAnswer::PATH), Seen::Git(answer));
        Some(Touch { node, kind: AccessKind::Read, seen, generated: false, now_at: None })
    }
}
