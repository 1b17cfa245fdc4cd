//! Processes that only work for a plugin, and are not recorded.

use hashbrown::HashSet;
use rtrace_tracer::Action;

#[derive(Default)]
pub struct Helpers {
    pids: HashSet<u32>,
    /// The threads whose next child is a helper.
    starters: HashSet<u32>,
}

impl Helpers {
    pub fn expect_child_of(&mut self, thread: u32) {
        self.starters.insert(thread);
    }

    /// Whether the event is a helper's, or starts one.
    pub fn takes(&mut self, pid: u32, thread: u32, action: &Action) -> bool {
        match action {
            Action::Fork { child } if self.pids.contains(&pid) || self.starters.remove(&thread) => {
                self.pids.insert(*child);
                true
            }
            // Its number may be that of a helper whose end was lost.
            Action::Fork { child } => {
                self.pids.remove(child);
                false
            }
            Action::Exit { .. } => {
                self.starters.remove(&thread);
                self.pids.remove(&pid)
            }
            _ => self.pids.contains(&pid),
        }
    }
}
