//! Hears which breakpoints of the project's executables and libraries each test hits.

use std::collections::BTreeSet;
use std::rc::Rc;

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use rtrace_collector::{
    Actor, Charge, Decision, Fields, Moment, NodeId, Observer, ProcessId, Rule, Run, ScopeEntry,
    is_own_program,
};
use rtrace_model::{AccessKind, Relation, ScopeId, ScopeKind};
use rtrace_tracer::Action;

use super::plugin::has_breakpoints;
use super::sources::WatchedProgram;
use crate::shared::deferred::{Deferred, WholeFiles};

const LOADING: Rule = Rule {
    name: "program-load",
    reason: "it counts whole, unless its functions turn out to be watched",
};

#[derive(Default)]
pub struct Calls {
    /// The processes that have the library which sets breakpoints.
    watched: HashMap<ProcessId, Watched>,
    programs: WholeFiles,
    /// The project's programs that ran with no breakpoints, though those were asked for.
    unwatched: BTreeSet<NodeId>,
}

#[derive(Default)]
struct Watched {
    deferred: Deferred,
    /// The scopes of its programs, by the library's numbers.
    programs: Rc<HashMap<u32, ScopeId>>,
    /// The calls of earlier tests. A later test makes them unseen, unless their breakpoints are set anew.
    unarmed: Vec<ScopeEntry>,
}

/// Whether the process may still be loading a program or a library.
fn is_loading(action: &Action) -> bool {
    match action {
        Action::Open { file, .. } => !file.writable,
        Action::Marker { text, .. } => {
            ["/1/program/", "/1/helper", "/1/called/"].iter().any(|verb| text.starts_with_str(verb))
        }
        Action::Look { .. } | Action::Map(_) | Action::ReadLink(_) | Action::Dlopen(_) => true,
        _ => false,
    }
}

impl Observer for Calls {
    fn notice(&mut self, run: &mut Run, moment: Moment) {
        match moment {
            Moment::Exec(process, exec) => {
                let unarmed =
                    self.watched.remove(&process).map(|it| it.unarmed).unwrap_or_default();
                let watched = || (process, Watched { unarmed, ..Watched::default() });
                self.watched.extend(has_breakpoints(exec).then(watched));
            }
            Moment::Finish => {
                let tree = &run.files.tree;
                let built = self
                    .unwatched
                    .iter()
                    .filter(|it| is_own_program(&tree.os_path(**it), run.conventions()));
                run.findings.unwatched = built.map(|program| tree.short_path(*program)).collect();
            }
            _ if self.watched.is_empty() => {}
            Moment::Event(by, action, _) if !is_loading(action) => {
                self.charge_deferred(run, by.process)
            }
            Moment::ChargeDeferred(process) => self.charge_deferred(run, process),
            Moment::Fork { parent, child } => {
                let programs = self.watched.get(&parent).map(|it| it.programs.clone());
                self.watched.extend(
                    programs.map(|programs| (child, Watched { programs, ..Watched::default() })),
                );
            }
            Moment::TestBegins(process) => {
                let unarmed =
                    self.watched.get_mut(&process).into_iter().flat_map(|it| it.unarmed.drain(..));
                unarmed.for_each(|call| run.processes[process].remember(call));
            }
            Moment::Exit(process) => _ = self.watched.remove(&process),
            _ => {}
        }
    }

    fn marker(&mut self, run: &mut Run, by: Actor, marker: &Fields) -> Result<bool, &'static str> {
        match marker.verb() {
            b"program" => {
                _ = self.watch(run, by.process, marker.number("object")?, marker.text("file"))
            }
            b"called" if !marker.text("at").is_empty() => {
                self.call(run, by.process, marker.number("object")?, marker.number("at")?);
            }
            b"rearmed" => {
                self.watched.get_mut(&by.process).into_iter().for_each(|it| it.unarmed.clear())
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn decide_charge(&mut self, run: &mut Run, by: Actor, charge: Charge) -> Decision {
        let Some(Watched { deferred, .. }) = self.watched.get_mut(&by.process) else {
            return Decision::Charge;
        };
        let is_of_loader = match charge.kind {
            AccessKind::Write => false,
            AccessKind::Exec => true,
            AccessKind::Read if run.files.tree[charge.node].name.contains_str(".so") => true,
            _ => deferred.has(charge.node),
        };
        if !is_of_loader {
            return Decision::Charge;
        }
        deferred.add(charge);
        Decision::Defer(&LOADING)
    }
}

impl Calls {
    /// Charges the files that the library has not claimed.
    fn charge_deferred(&mut self, run: &mut Run, process: ProcessId) {
        for charge in
            self.watched.get_mut(&process).map(|it| it.deferred.take()).unwrap_or_default()
        {
            if matches!(charge.kind, AccessKind::Exec | AccessKind::Load)
                && !run.processes[process].program.compiles
                && run.files.tree.is_in_root(charge.node)
            {
                self.unwatched.insert(charge.node);
            }
            run.charge_access(process, charge);
        }
    }

    fn watch(
        &mut self,
        run: &mut Run,
        process: ProcessId,
        number: u32,
        file: BString,
    ) -> Option<()> {
        let watched = self.watched.get_mut(&process).filter(|_| !run.settings.is_build())?;
        let (node, programs) = (run.files.node_of(file), Rc::make_mut(&mut watched.programs));
        programs.remove(&number);
        let (fact, charges) =
            watched.deferred.claim(node, &[AccessKind::Exec, AccessKind::Load])?;
        let (scope, is_new) = self.programs.add(run, fact, ScopeKind::Program, &charges);
        if is_new {
            let (path, inode) = (run.files.tree.os_path(node), run.recording.inode_of(fact));
            run.recording.tell_source_map(WatchedProgram { scope, path, inode });
        }
        programs.insert(number, scope);
        run.processes[process].plugin.reports_code = true;
        run.charge_to_floor(process, ScopeEntry::Use(scope, Relation::Declared));
        Some(())
    }

    fn call(&mut self, run: &mut Run, id: ProcessId, number: u32, site: u32) {
        let Some(watched) = self.watched.get_mut(&id) else { return };
        let Some(program) = watched.programs.get(&number) else { return };
        let (call, process) = (ScopeEntry::Call(*program, site), &mut run.processes[id]);
        if process.has_open_test() && !process.gives_evidence() {
            watched.unarmed.push(call);
            process.spare(call);
            run.charge_off_floor(id, call);
        } else {
            run.charge_to_floor(id, call);
        }
    }
}
