//! What outlives a scope in one JVM, and carries what went into it to the scopes that reach it.

use hashbrown::HashMap;
use indexmap::IndexSet;
use rtrace_collector::{ProcessId, Run, ScopeEntry};
use rtrace_model::{Relation, ScopeId, ScopeKind};

/// Who may keep something beside the current scopes.
#[derive(Clone, Default)]
pub struct Keepers {
    /// By the agent's numbers.
    pub libraries: Vec<u32>,
    /// The whole process.
    pub is_shared: bool,
}

impl Keepers {
    pub const PROCESS: Self = Self { libraries: Vec::new(), is_shared: true };
}

/// What one library may have kept so far.
struct Kept {
    scope: ScopeId,
    /// A scope has inherited it, and must not get what comes later.
    is_inherited: bool,
    items: IndexSet<ScopeEntry>,
}

/// All keys are the agent's numbers.
#[derive(Default)]
pub struct State {
    /// All that the current scopes have been charged since the agent last said who keeps that.
    stretch: IndexSet<ScopeEntry>,
    labels: HashMap<u32, ScopeId>,
    initialisers: HashMap<u32, ScopeId>,
    running: Vec<(u32, ScopeId)>,
    kept: HashMap<u32, Kept>,
    pub library_names: HashMap<u32, String>,
}

fn holder(scope: ScopeId) -> ScopeEntry {
    ScopeEntry::Use(scope, Relation::Cache)
}

impl State {
    pub fn charge(
        &mut self,
        run: &mut Run,
        process: ProcessId,
        item: ScopeEntry,
        keepers: &Keepers,
    ) {
        if keepers.is_shared {
            return run.charge_to_floor(process, item);
        }
        run.charge_off_floor(process, item);
        self.stretch.insert(item);
        self.running.iter().for_each(|(_, scope)| run.recording.add(*scope, item));
        keepers.libraries.iter().for_each(|library| self.keep(run, *library, item));
    }

    fn keep(&mut self, run: &mut Run, library: u32, item: ScopeEntry) {
        let name = self.library_names.get(&library).map_or("a library", String::as_str);
        let new = |run: &mut Run| {
            run.recording.scope(ScopeKind::Cache, format!("what {name} keeps").into())
        };
        let first = || Kept { scope: new(run), is_inherited: false, items: IndexSet::new() };
        let kept = self.kept.entry(library).or_insert_with(first);
        if item == holder(kept.scope) || !kept.items.insert(item) {
            return;
        }
        if std::mem::take(&mut kept.is_inherited) {
            let earlier = std::mem::replace(&mut kept.scope, new(run));
            kept.items.insert(holder(earlier));
            run.recording.add(kept.scope, holder(earlier));
        }
        run.recording.add(kept.scope, item);
    }

    /// The stretch is over, and these may keep any of it.
    pub fn end_stretch(&mut self, run: &mut Run, process: ProcessId, keepers: &Keepers) {
        for item in std::mem::take(&mut self.stretch) {
            keepers.libraries.iter().for_each(|library| self.keep(run, *library, item));
            if keepers.is_shared {
                run.processes[process].remember(item);
            }
        }
    }

    /// Code of the library has run. It goes past `stretch`, or each library would come to hold all others.
    pub fn use_library(&mut self, run: &mut Run, process: ProcessId, library: u32) {
        if let Some(kept) = self.kept.get_mut(&library) {
            kept.is_inherited = true;
            run.charge_off_floor(process, holder(kept.scope));
            self.running
                .iter()
                .for_each(|(_, scope)| run.recording.add(*scope, holder(kept.scope)));
        }
    }

    pub fn use_class(&mut self, run: &mut Run, process: ProcessId, class: u32, keepers: &Keepers) {
        if let Some(scope) = self.initialisers.get(&class).copied() {
            self.charge(run, process, holder(scope), keepers);
        }
    }

    pub fn begin_initialiser(&mut self, run: &mut Run, class: u32, name: &str) {
        let title = format!("the initialiser of {}", name.replace('/', "."));
        let scope = run.recording.scope(ScopeKind::Cache, title.into());
        self.initialisers.insert(class, scope);
        self.running.push((class, scope));
    }

    pub fn end_initialiser(&mut self, class: u32) {
        self.running.retain(|(number, _)| *number != class);
    }

    pub fn inherit(&mut self, run: &mut Run, process: ProcessId, labels: &[u32]) {
        for scope in Vec::from_iter(labels.iter().filter_map(|it| self.labels.get(it).copied())) {
            self.charge(run, process, holder(scope), &Keepers::default());
        }
    }

    /// What has this label carries all that the open scopes depend on. With none, the floor has that.
    pub fn label(&mut self, run: &mut Run, process: ProcessId, label: u32, name: bstr::BString) {
        let scope = run.recording.scope(ScopeKind::Cache, name);
        for open in run.processes[process].open_scopes() {
            run.recording.add(scope, holder(open));
        }
        self.labels.insert(label, scope);
    }
}
