//! The libraries that each process has loaded. To `dlopen` one of them again touches no file.

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_model::{AccessKind, split_path};

use super::run::Run;
use crate::files::{NodeId, Touch, Tree};
use crate::makers::ProcessId;
use crate::observation::Seen;

type ByName = HashMap<Box<[u8]>, (NodeId, Seen)>;

#[derive(Default)]
pub struct Libraries(HashMap<ProcessId, ByName>);

impl Libraries {
    /// `dlopen` may name a library by its own name, or by a symlink such as `libx.so.1`. `link` is
    /// the last one on the way.
    pub fn note(&mut self, process: ProcessId, touch: &Touch, link: Option<NodeId>, tree: &Tree) {
        let is_library = |link: &NodeId| tree[*link].name.contains_str(".so");
        let alias = link.filter(|link| touch.kind == AccessKind::Read && is_library(link));
        for node in alias.into_iter().chain((touch.kind == AccessKind::Load).then_some(touch.node))
        {
            let loaded = (touch.node, touch.seen.clone());
            self.0.entry(process).or_default().insert(tree[node].name.clone(), loaded);
        }
    }

    pub fn open_again(&self, run: &mut Run, process: ProcessId, name: &[u8]) {
        let find = |process| self.0.get(&process)?.get(split_path(name).1);
        let loaded = run.processes.lineage(process).find_map(find);
        if let Some((node, seen)) = loaded {
            run.files.depend(*node, AccessKind::Load, seen.clone());
        }
    }

    pub fn forget(&mut self, process: ProcessId) {
        self.0.remove(&process);
    }
}
