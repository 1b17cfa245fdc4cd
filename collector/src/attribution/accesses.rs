//! The way from an access to a scope. Each is charged, or a named rule defers or drops it.

use rtrace_model::{AccessKind, Relation};

use super::observer::Actor;
use super::process::Charge;
use super::searches;
use super::state::Attribution;
use crate::files::{Access, Effect, NodeId};
use crate::recording::ScopeEntry;
use crate::roles::Steps;
use crate::rules::Decision;

impl Attribution {
    /// Acts on all that the last event came to.
    pub(super) fn apply_effects(&mut self, by: Actor) {
        let mut effects = std::mem::take(&mut self.run.files.effects);
        let mut last_link = None;
        for effect in effects.drain(..) {
            match effect {
                Effect::Access(access) => self.access(by, access, &mut last_link),
                Effect::Git(read) => {
                    if let Some(answer) = self.git.answer(&mut self.run, by.process, read) {
                        self.access(by, Access::Touch(answer), &mut last_link);
                    }
                }
                Effect::UsedFolderOf(makers) => self.tests.need(&mut self.run, by.process, &makers),
                Effect::MadeLastingFile => self.run.processes[by.process].made_lasting_file = true,
                Effect::Gap(code, message) => self.run.charge_gap(by.process, code, message),
            }
        }
        self.run.files.effects = effects;
    }

    fn access(&mut self, by: Actor, mut access: Access, last_link: &mut Option<NodeId>) {
        let (node, kind) = access.node_and_kind();
        let decision = self.decide(by, &mut access);
        if let Decision::Defer(rule) | Decision::Drop(rule) = decision {
            self.run.files.left_out.note(node, rule);
            return self.log(by, node, kind, decision);
        }
        match access {
            Access::Touch(touch) => {
                *last_link = (kind == AccessKind::Link).then_some(node).or(*last_link);
                self.libraries.note(by.process, &touch, *last_link, &self.run.files.tree);
                let item = self.run.fact(touch);
                self.charge(by, Charge { item, node, kind });
            }
            Access::Origin { mut makers, .. } => {
                let reader = self.run.processes.maker(by.process);
                // A launcher that only looks at a file is checking that the build is done.
                let only_looks = kind == AccessKind::Stat && reader.scopes.is_empty();
                makers.retain(|maker| !only_looks && *maker != reader);
                for scope in self.inputs_of_file(node, makers) {
                    let item = ScopeEntry::Use(scope, Relation::Origin(node));
                    self.charge(by, Charge { item, node, kind });
                }
            }
        }
    }

    /// Every rule that can keep an access from becoming a fact. The first that applies names itself,
    /// and the ecosystems come first, since they know their tools best.
    fn decide(&mut self, by: Actor, access: &mut Access) -> Decision {
        let run = &mut self.run;
        if let Access::Touch(touch) = access
            && run.processes[by.process].steps().is_some_and(|steps| steps != Steps::InProcess)
        {
            run.note_freshness_check(by.process, touch);
        }
        let observers = self.observers.iter_mut();
        observers
            .fold(Decision::Charge, |so_far, it| so_far.or_else(|| it.decide(run, by, access)))
            .or_else(|| searches::decide(run, by.process, access))
            .or_else(|| self.plugins.threads.decide(by.thread, access, &run.files.tree))
    }

    fn charge(&mut self, by: Actor, charge: Charge) {
        let (run, observers) = (&mut self.run, self.observers.iter_mut());
        let decision = observers.fold(Decision::Charge, |so_far, it| {
            so_far.or_else(|| it.decide_charge(run, by, charge))
        });
        match decision {
            Decision::Charge => run.charge_access(by.process, charge),
            Decision::Defer(_) => {}
            Decision::Drop(rule) => run.files.left_out.note(charge.node, rule),
        }
        self.log(by, charge.node, charge.kind, decision);
    }

    fn log(&self, by: Actor, node: NodeId, kind: AccessKind, decision: Decision) {
        if log::log_enabled!(log::Level::Debug) {
            let (thread, kind, path) =
                (by.thread, kind.name(), self.run.files.tree.short_path(node));
            match decision {
                Decision::Charge => log::trace!("{thread}: charge {kind} {path}"),
                Decision::Defer(it) => {
                    log::debug!("{thread}: defer {kind} {path} by the rule {}", it.name)
                }
                Decision::Drop(it) => {
                    log::debug!("{thread}: drop {kind} {path} by the rule {}", it.name)
                }
            }
        }
    }
}
