//! Hears which breakpoints of the project's executables and libraries each test hits.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use rtrace_collector::{
    Actor, Charge, Decision, Fields, Moment, NodeId, Observer, ProcessId, Rule, Run, ScopeEntry,
    is_own_program,
};
use rtrace_model::{AccessKind, Note, Relation, ScopeId, ScopeKind};
use rtrace_tracer::Action;

use super::compiled::{Opened, WatchedProgram};
use super::plugin::breakpoints_of;
use super::programs::Place;
use super::state::{Case, Ended};
use crate::native::tools::builds;
use crate::shared::deferred::{Deferred, WholeFiles};
use crate::shared::paths::file_name;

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
    opened: BTreeSet<ScopeId>,
    /// How many processes have had the library.
    count: u64,
}

#[derive(Default)]
struct Watched {
    deferred: Deferred,
    /// The threads whose accesses those are. Any other may be busy while they load a library.
    loaders: Vec<u32>,
    /// The scopes of its programs, by the library's numbers.
    programs: Rc<HashMap<u32, ScopeId>>,
    /// The calls of earlier tests. A later test makes them unseen, unless their breakpoints are set anew.
    unarmed: Vec<Place>,
    has_sources: bool,
    /// A JVM reads the head of a library before it loads that.
    checks_libraries: bool,
    number: u64,
    /// The calls since a test last began, with those of its forks, which have the same memory.
    calls: Rc<RefCell<Vec<Place>>>,
    /// What has joined the floor since a test last ended.
    floor: Vec<Place>,
    left: Vec<(Place, bool)>,
    has_had_cases: bool,
    has_unwatched_code: bool,
}

impl Watched {
    /// The first object is the executable.
    fn sees_all_code(&self) -> bool {
        self.programs.contains_key(&0) && !self.has_unwatched_code
    }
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
                let unarmed = self.forget(run, process).map(|it| it.unarmed).unwrap_or_default();
                self.count += 1;
                let watched = |has_sources| Watched {
                    unarmed,
                    has_sources,
                    checks_libraries: file_name(&exec.lookup.name) == b"java",
                    number: self.count,
                    ..Watched::default()
                };
                self.watched.extend(breakpoints_of(exec).map(|it| (process, watched(it))));
                if run.processes[process].is_in_scope() && builds(exec) {
                    let note = run.recording.note(Note::REBUILDS, "");
                    run.charge_to_floor(process, note);
                }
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
            Moment::Event(by, action, _) if !is_loading(action) && self.is_loader(by) => {
                self.charge_deferred(run, by.process)
            }
            Moment::ChargeDeferred(process) => self.charge_deferred(run, process),
            Moment::Fork { parent, child } => {
                self.count += 1;
                let fork = self.watched.get(&parent).map(|it| Watched {
                    programs: it.programs.clone(),
                    calls: it.calls.clone(),
                    has_sources: it.has_sources,
                    number: self.count,
                    ..Watched::default()
                });
                self.watched.extend(fork.map(|it| (child, it)));
            }
            Moment::TestBegins(process) => {
                let Some(watched) = self.watched.get_mut(&process) else { return };
                for (program, site) in watched.unarmed.drain(..) {
                    run.processes[process].remember(ScopeEntry::Call(program, site));
                    watched.floor.push((program, site));
                }
                watched.floor.append(&mut watched.calls.borrow_mut());
            }
            Moment::Exit(process) => _ = self.forget(run, process),
            _ => {}
        }
    }

    fn marker(&mut self, run: &mut Run, by: Actor, marker: &Fields) -> Result<bool, &'static str> {
        match marker.verb() {
            b"program" => {
                let scope =
                    self.watch(run, by.process, marker.number("object")?, marker.text("file"));
                let is_seen = self.watched.get(&by.process).is_some_and(Watched::sees_all_code);
                self.open(run, scope.filter(|_| marker.is_set("opened") || !is_seen));
            }
            b"left" => {
                let (number, at) = (marker.number("object")?, marker.number("at")?);
                if let Some(watched) = self.watched.get_mut(&by.process) {
                    let place = watched.programs.get(&number).map(|program| (*program, at));
                    watched.left.extend(place.map(|it| (it, !marker.is_set("unseen"))));
                }
            }
            b"scanned" => self.end_case(run, by.process, marker),
            b"called" if !marker.text("at").is_empty() => {
                self.call(run, by.process, marker.number("object")?, marker.number("at")?);
            }
            b"rearmed" => {
                // Code whose memory is not scanned may keep what any function has given it.
                let watched = self.watched.get_mut(&by.process).filter(|it| it.sees_all_code());
                watched.into_iter().for_each(|it| it.unarmed.clear())
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn decide_charge(&mut self, run: &mut Run, by: Actor, charge: Charge) -> Decision {
        let Some(Watched { deferred, loaders, .. }) = self.watched.get_mut(&by.process) else {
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
        loaders.push(by.thread);
        Decision::Defer(&LOADING)
    }
}

impl Calls {
    fn is_loader(&self, by: Actor) -> bool {
        self.watched.get(&by.process).is_some_and(|it| it.loaders.contains(&by.thread))
    }

    /// Code that is not watched may use anything that these export.
    fn open(&mut self, run: &mut Run, programs: impl IntoIterator<Item = ScopeId>) {
        for program in programs.into_iter().filter(|it| self.opened.insert(*it)) {
            run.recording.tell_source_map(Opened(program));
        }
    }

    fn forget(&mut self, run: &mut Run, process: ProcessId) -> Option<Watched> {
        let watched = self.watched.remove(&process)?;
        if watched.has_had_cases {
            run.recording.tell_source_map(Ended(watched.number));
        }
        Some(watched)
    }

    fn end_case(&mut self, run: &mut Run, id: ProcessId, marker: &Fields) {
        let (process, watched) = (&run.processes[id], self.watched.get_mut(&id));
        let scope = process.open_scopes().pop().filter(|_| process.has_open_test());
        let (Some(watched), Some(scope)) = (watched, scope) else { return };
        watched.has_had_cases = true;
        run.recording.tell_source_map(Case {
            process: watched.number,
            scope,
            calls: watched.calls.take(),
            floor: std::mem::take(&mut watched.floor),
            left: Some(std::mem::take(&mut watched.left)).filter(|_| marker.is_set("memory")),
            changed_settings: marker.is_set("settings"),
        });
    }

    /// Charges the files that the library has not claimed.
    fn charge_deferred(&mut self, run: &mut Run, process: ProcessId) {
        let Some(watched) = self.watched.get_mut(&process) else { return };
        watched.loaders.clear();
        for charge in watched.deferred.take() {
            if matches!(charge.kind, AccessKind::Exec | AccessKind::Load)
                && !run.processes[process].program.compiles
                && run.files.tree.is_in_root(charge.node)
            {
                self.unwatched.insert(charge.node);
                let Some(watched) = self.watched.get_mut(&process) else { return };
                watched.has_unwatched_code = true;
                let programs = watched.programs.clone();
                self.open(run, programs.values().copied());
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
    ) -> Option<ScopeId> {
        let watched = self.watched.get_mut(&process).filter(|_| !run.settings.is_build())?;
        let (node, programs) = (run.files.node_of(file), Rc::make_mut(&mut watched.programs));
        programs.remove(&number);
        if watched.checks_libraries {
            watched.deferred.drop_check(node);
        }
        let (fact, charges) =
            watched.deferred.claim(node, &[AccessKind::Exec, AccessKind::Load])?;
        let (scope, is_new) = self.programs.add(run, fact, ScopeKind::Program, &charges);
        if is_new {
            let (path, inode) = (run.files.tree.os_path(node), run.recording.inode_of(fact));
            run.recording.tell_source_map(WatchedProgram {
                scope,
                path,
                inode,
                has_sources: watched.has_sources,
            });
        }
        programs.insert(number, scope);
        run.processes[process].plugin.reports_code = true;
        run.charge_to_floor(process, ScopeEntry::Use(scope, Relation::Declared));
        Some(scope)
    }

    fn call(&mut self, run: &mut Run, id: ProcessId, number: u32, site: u32) {
        let Some(watched) = self.watched.get_mut(&id) else { return };
        let Some(program) = watched.programs.get(&number) else { return };
        let (call, process) = (ScopeEntry::Call(*program, site), &mut run.processes[id]);
        watched.calls.borrow_mut().push((*program, site));
        if process.has_open_test() && !process.gives_evidence() {
            watched.unarmed.push((*program, site));
            process.spare(call);
            run.charge_off_floor(id, call);
        } else {
            run.charge_to_floor(id, call);
        }
    }
}
