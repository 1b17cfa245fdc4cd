//! What every part of attribution and every observer works on, and the ways to charge an access.

use hashbrown::HashMap;
use indexmap::IndexSet;
use rtrace_model::{AllConventions, Note, ScopeId};

use super::process::Charge;
use super::processes::Processes;
use crate::files::{Files, Touch};
use crate::hashing::Baseline;
use crate::makers::ProcessId;
use crate::observation::Seen;
use crate::recording::{PendingRecording, ScopeEntry};
use crate::settings::{Findings, Settings};

pub struct Run {
    pub settings: Settings,
    pub files: Files,
    pub recording: PendingRecording,
    pub processes: Processes,
    pub findings: Findings,
    /// How many attempts at each test are running.
    pub(super) running_tests: HashMap<ScopeId, u32>,
    /// What counts only if no test is named, so that the whole command is one.
    pub(super) for_whole_command: IndexSet<Touch>,
}

impl Run {
    pub(super) fn new(root_pid: u32, settings: Settings, baseline: Baseline) -> Self {
        Self {
            files: Files::new(&settings, baseline),
            settings,
            recording: PendingRecording::default(),
            processes: Processes::new(root_pid),
            findings: Findings::default(),
            running_tests: HashMap::new(),
            for_whole_command: IndexSet::new(),
        }
    }

    pub fn conventions(&self) -> AllConventions {
        self.settings.conventions
    }

    pub fn fact(&mut self, mut touch: Touch) -> ScopeEntry {
        if matches!(touch.seen, Seen::Code(_)) && self.files.installed.contains(&touch.node) {
            (touch.generated, touch.is_installed) = (true, true);
        }
        self.recording.fact(touch, &self.files.tree)
    }

    /// Charges an access in the usual way. If the process gives evidence, it waits for that.
    pub fn charge_access(&mut self, process: ProcessId, charge: Charge) {
        let plugin = &mut self.processes[process].plugin;
        match plugin.waiting.as_mut().filter(|_| !plugin.open.is_empty()) {
            Some(waiting) => _ = waiting.own.insert(charge),
            None => self.charge(process, charge.item),
        }
    }

    /// Charges the scopes that own the process, or else those that are current in it.
    pub(super) fn charge(&mut self, process: ProcessId, item: ScopeEntry) {
        let Some(owner) = self.processes[process].owner.clone() else {
            return self.charge_current(process, item);
        };
        owner.scopes.iter().for_each(|scope| self.recording.add(*scope, item));
        // A pool or a child that outlives its scope may be working for whoever runs now.
        match owner.host.as_deref().copied() {
            Some(id) => {
                let host = &mut self.processes[id];
                if let Some(waiting) = &mut host.plugin.waiting {
                    waiting.of_children.insert(item);
                }
                if host.shares_all_but_code() && !matches!(item, ScopeEntry::Call(..)) {
                    host.remember(item);
                }
                let is_open = |scope: &_| host.plugin.open.iter().any(|open| open.scope == *scope);
                if !owner.scopes.iter().all(is_open) {
                    self.charge_current(id, item);
                }
            }
            None if owner.scopes.iter().any(|test| self.running_tests.contains_key(test)) => {}
            None => self.running_tests.keys().for_each(|test| self.recording.add(*test, item)),
        }
    }

    pub(super) fn charge_current(&mut self, process: ProcessId, item: ScopeEntry) {
        let process = &mut self.processes[process];
        let scopes = process.current_scopes();
        // No evidence speaks for a gap.
        let is_gap_or_note = matches!(item, ScopeEntry::GapOrNote(_)) && process.gives_evidence();
        if scopes.is_empty() || process.shares_all_but_code() || is_gap_or_note {
            process.remember(item);
        }
        scopes.into_iter().for_each(|scope| self.recording.add(scope, item));
    }

    /// Charges something that the process keeps, so that later tests depend on it too.
    pub fn charge_to_floor(&mut self, process: ProcessId, item: ScopeEntry) {
        self.charge(process, item);
        if self.processes[process].is_unowned() {
            self.processes[process].remember(item);
        }
    }

    /// Charges something that leaves no trace in the process, such as code that has run.
    pub fn charge_off_floor(&mut self, process: ProcessId, item: ScopeEntry) {
        match &self.processes[process].current_scopes()[..] {
            [] => self.charge(process, item),
            scopes => scopes.iter().for_each(|scope| self.recording.add(*scope, item)),
        }
    }

    pub(super) fn charge_gap(&mut self, process: ProcessId, code: &str, why: impl Into<String>) {
        let gap = self.recording.gap(code, why);
        self.charge(process, gap);
    }

    /// The process has read an environment variable, or with no name has gone through them all.
    pub fn charge_variable(&mut self, process: ProcessId, name: Option<&[u8]>) {
        let note = match name {
            Some(name) => self.recording.note(Note::VARIABLE, name),
            None => self.recording.note(Note::ALL_VARIABLES, ""),
        };
        self.charge_to_floor(process, note);
    }

    /// A scope for all that the process has touched so far, and its parent before the fork.
    pub fn timeline_scope(&mut self, id: ProcessId) -> Option<ScopeId> {
        if let Some(spared) = self.spared_scope(id) {
            self.processes[id].remember(ScopeEntry::Spared(spared));
        }
        let own = (id, self.processes[id].timeline.items.len());
        let needs_parent = |(id, length): &(ProcessId, usize)| {
            let process = &self.processes[*id];
            let (parent, then) = process.parent.as_ref()?;
            (!process.timeline.has_scope_within(*length)).then_some((**parent, *then))
        };
        let chain = Vec::from_iter(std::iter::successors(Some(own), needs_parent));
        chain.into_iter().rev().fold(None, |launcher, (id, length)| {
            let process = &mut self.processes[id];
            let name = &process.program.name;
            process.timeline.scope(length, name, launcher, &mut self.recording, &self.files.tree)
        })
    }

    /// A scope for all that evidence has kept off the process's floor so far.
    pub(super) fn spared_scope(&mut self, id: ProcessId) -> Option<ScopeId> {
        let process = &mut self.processes[id];
        let (length, name) = (process.spared.items.len(), &process.program.name);
        process.spared.scope(length, name, None, &mut self.recording, &self.files.tree)
    }
}
