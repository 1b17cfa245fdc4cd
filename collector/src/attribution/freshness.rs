//! What a build tool looks at to learn whether there is anything to do.

use rtrace_model::AccessKind;

use super::run::Run;
use crate::files::Touch;
use crate::makers::ProcessId;
use crate::observation::Seen;

impl Run {
    /// A build tool that finds nothing to do has only looked at times and listings. A test that
    /// holds such a run, or is the whole command, depends on all that would have made it work.
    pub fn note_freshness_check(&mut self, tool: ProcessId, touch: &mut Touch) {
        let seen = match (touch.kind, &touch.seen) {
            _ if touch.generated => return,
            (AccessKind::Stat, Seen::Inode(inode)) if inode.is_file() => Seen::Timestamp,
            (AccessKind::List | AccessKind::Absent, seen) => seen.clone(),
            _ => return,
        };
        let is_unowned = self.processes[tool].is_unowned();
        if seen == Seen::Timestamp && is_unowned {
            touch.seen = Seen::Checked;
        }
        if !self.files.tree.is_in_root(touch.node) || self.files.is_in_tagged_folder(touch.node) {
            return;
        }
        let check = Touch::new(touch.node, touch.kind, seen);
        if is_unowned {
            self.for_whole_command.insert(check);
        } else {
            let fact = self.fact(check);
            self.charge(tool, fact);
        }
    }
}
