//! A loader's read of a source waits for the plugin to say which pieces of it count, and for whom.
//! If nobody does, the whole file joins the floor.

use hashbrown::{HashMap, HashSet};
use indexmap::IndexMap;
use rtrace_collector::{
    Actor, Decision, Fields, NodeId, ProcessId, Rule, Run, ScopeEntry, Seen, Touch,
};
use rtrace_model::{AccessKind, Relation, ScopeId, ScopeKind, is_named};

use crate::node::outline::SOURCES;

const MODULE: Rule = Rule {
    name: "module",
    reason: "a loader read it as a module, so it counts for the tests that ran that module",
};
const TEST_FILE: Rule =
    Rule { name: "test-file", reason: "the runner only looked at it as one of its test files" };

#[derive(Default)]
pub struct Loaders {
    /// What each thread is reading, and whether it does so for other threads and processes.
    reading: HashMap<u32, (NodeId, bool)>,
    own: HashMap<ProcessId, IndexMap<(u32, NodeId), ScopeEntry>>,
    /// For each process that serves modules, a scope on its floor, and what it has read.
    served: IndexMap<ProcessId, (ScopeId, IndexMap<NodeId, ScopeEntry>)>,
    read: HashSet<NodeId>,
    claimed: HashSet<NodeId>,
    tests: HashSet<NodeId>,
}

impl Loaders {
    pub fn expect(&mut self, run: &mut Run, by: Actor, marker: &Fields) {
        let source = marker.text("source");
        self.reading.remove(&by.thread);
        if !source.is_empty() {
            self.reading.insert(by.thread, (run.files.node_of(source), marker.is_set("serves")));
        }
    }

    pub fn know_tests(&mut self, run: &mut Run, marker: &Fields) {
        self.tests.extend(marker.list("paths").into_iter().map(|it| run.files.node_of(it)));
    }

    pub fn is_reading(&self, by: Actor, touch: &Touch) -> bool {
        touch.kind == AccessKind::Read
            && self.reading.get(&by.thread).is_some_and(|it| it.0 == touch.node)
    }

    pub fn defer(&mut self, run: &mut Run, by: Actor, touch: &Touch) -> Decision {
        if !run.files.is_untouched_in_project(touch.node) {
            return Decision::Charge;
        }
        let whole = run.fact(touch.clone());
        run.processes[by.process].spare(whole);
        self.read.insert(touch.node);
        if self.reading.get(&by.thread).is_some_and(|it| it.1) {
            let (_, reads) = self.served.entry(by.process).or_insert_with(|| {
                let scope = run.recording.scope(ScopeKind::Process, "a module server".into());
                run.charge_to_floor(by.process, ScopeEntry::Use(scope, Relation::Floor));
                (scope, IndexMap::new())
            });
            reads.insert(touch.node, whole);
        } else {
            self.own.entry(by.process).or_default().insert((by.thread, touch.node), whole);
        }
        Decision::Defer(&MODULE)
    }

    /// A loader asks only whether a source is there. The plugin reports whoever else looks at one.
    pub fn decide_look(&self, run: &Run, touch: &mut Touch) -> Decision {
        let is_look = touch.kind == AccessKind::Stat && !touch.generated;
        if is_look
            && matches!(touch.seen, Seen::Inode(_))
            && [SOURCES, "*.json"].iter().any(|it| is_named(&run.files.tree[touch.node].name, it))
        {
            touch.seen = Seen::Exists { permissions: false };
        }
        Decision::drop_if(is_look && self.tests.contains(&touch.node), &TEST_FILE)
    }

    /// Returns whether a loader has read the source as the run found it.
    pub fn claim(&mut self, by: Actor, source: NodeId) -> bool {
        self.own.get_mut(&by.process).map(|own| own.swap_remove(&(by.thread, source)));
        self.claimed.insert(source);
        self.read.contains(&source)
    }

    pub fn settle(&mut self, run: &mut Run, process: ProcessId, thread: Option<u32>) {
        let Some(own) = self.own.get_mut(&process) else { return };
        for (_, whole) in own.extract_if(.., |key, _| thread.is_none_or(|it| it == key.0)) {
            run.charge_to_floor(process, whole);
        }
        if thread.is_none() {
            self.own.remove(&process);
        }
    }

    pub fn finish(&mut self, run: &mut Run) {
        for (scope, reads) in self.served.values() {
            let is_left = |node| !self.claimed.contains(node) && !self.tests.contains(node);
            let left = reads.iter().filter(|(node, _)| is_left(*node));
            run.recording.send(*scope, left.map(|(_, whole)| *whole).collect(), &run.files.tree);
        }
    }
}
