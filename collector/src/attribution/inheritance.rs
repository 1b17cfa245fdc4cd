//! What a test inherits from the processes around it, and a generated file from its makers.

use rtrace_model::{Relation, ScopeId};

use super::channels::add_once;
use super::observer::Moment;
use super::state::Attribution;
use crate::files::NodeId;
use crate::makers::{Maker, ProcessId};
use crate::recording::ScopeEntry;
use crate::roles::Role;

impl Attribution {
    /// A scope for all that the process has touched so far.
    fn touched_by(&mut self, process: ProcessId) -> Option<ScopeId> {
        self.tell_observers(Moment::ChargeDeferred(process));
        self.run.timeline_scope(process)
    }

    fn inherit(&mut self, test: ScopeId, from: ProcessId, relation: Relation) {
        if let Some(scope) = self.touched_by(from) {
            self.run.recording.add(test, ScopeEntry::Use(scope, relation));
        }
    }

    pub(super) fn inherit_surroundings(
        &mut self,
        test: ScopeId,
        process: ProcessId,
        processes_before: u32,
    ) {
        if self.run.processes[process].is_unowned() {
            self.inherit(test, process, Relation::Floor);
        }
        // A launcher may go on feeding a test after it has started it.
        let mut channels = self.channels.take_servers_of_test(test);
        let mut is_fork = true;
        for launcher in Vec::from_iter(self.run.processes.lineage(process)) {
            if launcher != process {
                self.inherit(test, launcher, Relation::Launcher);
                // A fork runs the code that its parent loaded, where no evidence is heard.
                if let Some(spared) = is_fork.then(|| self.run.spared_scope(launcher)).flatten() {
                    self.run.recording.add(test, ScopeEntry::Use(spared, Relation::Floor));
                }
            }
            is_fork &= self.run.processes[launcher].program.began.is_none();
            channels.extend_from_slice(self.channels.inputs_of(launcher));
        }
        // So may a process in the background, in ways that rtrace does not see.
        for other in self.run.processes.unowned() {
            if other.0 < processes_before && self.is_in_background(other) {
                self.inherit(test, other, Relation::Launcher);
            }
        }
        for channel in channels {
            let relation = if channel.is_server { Relation::Service } else { Relation::Launcher };
            for scope in self.inputs(channel.writers()) {
                self.run.recording.add(test, ScopeEntry::Use(scope, relation));
            }
        }
    }

    fn is_in_background(&self, id: ProcessId) -> bool {
        let process = &self.run.processes[id];
        !process.launches_tests
            && !process.program.compiles
            && process.plugin.runner.is_none()
            && !matches!(process.program.role, Some(Role::Discovery | Role::Runner { .. }))
            && self.plugins.expected.cases_of(id).is_none()
            && self.channels.own_server(&self.run.processes, id).is_none()
    }

    /// The scopes that hold all that some makers have read so far, through their channels too.
    fn inputs(&mut self, mut makers: Vec<Maker>) -> Vec<ScopeId> {
        let (mut scopes, mut visited) = (Vec::new(), Vec::new());
        while let Some(maker) = makers.pop() {
            scopes.extend(maker.scopes.iter());
            let Some(process) = maker.process() else { continue };
            scopes.extend(self.touched_by(process));
            let channels = self.channels.inputs_of(process).iter();
            makers.extend(
                channels.filter(|it| add_once(&mut visited, it)).flat_map(|it| it.writers()),
            );
        }
        scopes.sort_unstable();
        scopes.dedup();
        scopes
    }

    /// The scopes that hold all that may have gone into a file which the run made.
    pub(super) fn inputs_of_file(&mut self, file: NodeId, makers: Vec<Maker>) -> Vec<ScopeId> {
        let observers = self.observers.iter_mut();
        let deferred = Vec::from_iter(
            observers.filter_map(|it| it.deferred_inputs(&mut self.run, file, &makers)),
        );
        [self.inputs(makers), deferred].concat()
    }
}
