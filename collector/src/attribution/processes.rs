//! The arena in which processes live.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use hashbrown::HashMap;

use super::process::{Owner, Process};
use crate::makers::{KeptProcess, Maker, ProcessId};

/// Ended processes are looked through only once there are this many.
const FEWEST_TO_SWEEP: usize = 1024;

pub struct Processes {
    /// An ended process goes once nothing [keeps](KeptProcess) it.
    all: Vec<Option<Box<(KeptProcess, Process)>>>,
    by_pid: HashMap<u32, ProcessId>,
    live: BTreeSet<ProcessId>,
    /// The live ones that [no scope owns](Process::is_unowned).
    unowned: BTreeSet<ProcessId>,
    ended: Vec<ProcessId>,
    sweep_at: usize,
}

impl Index<ProcessId> for Processes {
    type Output = Process;

    fn index(&self, id: ProcessId) -> &Process {
        &self.slot(id).1
    }
}

impl IndexMut<ProcessId> for Processes {
    fn index_mut(&mut self, id: ProcessId) -> &mut Process {
        &mut self.all[id.0 as usize].as_mut().expect("an ended process is named by who keeps it").1
    }
}

impl Processes {
    /// The command itself, which is always kept.
    pub(super) const ROOT: ProcessId = ProcessId(0);

    pub(super) fn new(root_pid: u32) -> Self {
        let mut processes = Self {
            all: Vec::new(),
            by_pid: HashMap::new(),
            live: BTreeSet::new(),
            unowned: BTreeSet::new(),
            ended: Vec::new(),
            sweep_at: FEWEST_TO_SWEEP,
        };
        processes.add(root_pid, Process::default());
        processes
    }

    fn slot(&self, id: ProcessId) -> &(KeptProcess, Process) {
        self.all[id.0 as usize].as_ref().expect("an ended process is named by who keeps it")
    }

    fn add(&mut self, pid: u32, process: Process) -> ProcessId {
        let id = ProcessId(self.count());
        // The end of an earlier process with this number was lost.
        if let Some(earlier) = self.by_pid.insert(pid, id) {
            self.unowned.remove(&earlier);
        }
        self.live.insert(id);
        self.unowned.extend(process.is_unowned().then_some(id));
        self.all.push(Some(Box::new((Rc::new(id), process))));
        id
    }

    pub(super) fn fork(&mut self, id: ProcessId, pid: u32) -> ProcessId {
        let (parent, mut child) = (&self[id], Process::default());
        child.parent = Some((self.keep(id), parent.timeline.items.len()));
        child.owner = self.owner_of_children(id);
        child.program.name = parent.program.name.clone();
        child.program.compiles = parent.program.compiles;
        child.plugin.searches_except = parent.plugin.searches_except.clone();
        self.add(pid, child)
    }

    /// Makes the rest of a process a test, or several.
    pub(super) fn give_to(&mut self, id: ProcessId, owner: Owner) {
        self.unowned.remove(&id);
        self[id].owner = Some(owner);
    }

    pub(super) fn end(&mut self, id: ProcessId, pid: u32) {
        self.by_pid.remove(&pid);
        self.live.remove(&id);
        self.unowned.remove(&id);
        self.ended.extend((id != Self::ROOT).then_some(id));
        self[id].has_ended = true;
    }

    /// Frees the ended processes that nothing keeps, and tells `forget` of each.
    pub(super) fn sweep(&mut self, mut forget: impl FnMut(ProcessId)) {
        if self.ended.len() < self.sweep_at {
            return;
        }
        // A child keeps its parent, so the youngest go first.
        self.ended.sort_unstable_by(|one, other| other.cmp(one));
        self.ended.retain(|id| {
            let freed = self.all[id.0 as usize].take_if(|slot| Rc::strong_count(&slot.0) == 1);
            freed.map(|_| forget(*id)).is_none()
        });
        self.sweep_at = FEWEST_TO_SWEEP.max(2 * self.ended.len());
    }

    /// How many have been started.
    pub(super) fn count(&self) -> u32 {
        self.all.len() as u32
    }

    pub(super) fn with_pid(&self, pid: u32) -> Option<ProcessId> {
        self.by_pid.get(&pid).copied()
    }

    pub(super) fn live(&self) -> Vec<ProcessId> {
        self.live.iter().copied().collect()
    }

    pub(super) fn unowned(&self) -> Vec<ProcessId> {
        self.unowned.iter().copied().collect()
    }

    pub fn keep(&self, id: ProcessId) -> KeptProcess {
        self.slot(id).0.clone()
    }

    pub(super) fn parent(&self, id: ProcessId) -> Option<ProcessId> {
        Some(*self[id].parent.as_ref()?.0)
    }

    /// From the process itself up to the command.
    pub fn lineage(&self, id: ProcessId) -> impl Iterator<Item = ProcessId> {
        std::iter::successors(Some(id), |id| self.parent(*id))
    }

    fn owner_of_children(&self, id: ProcessId) -> Option<Owner> {
        self[id].owner.clone().or_else(|| {
            let scopes = self[id].current_scopes();
            (!scopes.is_empty()).then(|| Owner { scopes: scopes.into(), host: Some(self.keep(id)) })
        })
    }

    /// Whoever is behind what the process does now.
    pub(super) fn maker(&self, id: ProcessId) -> Maker {
        match self.owner_of_children(id) {
            Some(Owner { scopes, host }) => Maker { process: host, scopes },
            None => Maker { process: Some(self.keep(id)), scopes: Rc::default() },
        }
    }
}
