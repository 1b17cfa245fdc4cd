//! A command that installs packages before its tests, as tox and `uv run` do.
//!
//! An installer acts only through the files that it leaves, so those are judged by their bytes. What
//! it read counts until a run shows those bytes. `docs/python.md` states the rule.

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use rtrace_collector::{
    Access, Actor, Charge, Decision, Files, Moment, NodeId, Observer, ProcessId, Rule, Run,
    ScopeEntry, Seen,
};
use rtrace_model::{AccessKind, Note, Relation, ScopeId, ScopeKind, is_named};
use rtrace_tracer::Exec;

use crate::shared::programs::{runs_one_of, starts_one_of};

const INSTALLING: Rule = Rule {
    name: "installing",
    reason: "only an installer touched it, and what that installs is judged by its bytes",
};
/// The last two are the scripts through which tox and pip call a build back end.
const INSTALLERS: &str = "ensurepip|venv|virtualenv|_backend.py|_in_process.py";
const WORK_FOLDERS: &str = ".tox|.nox";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// With all that it starts.
    Installs,
    /// It keeps environments in a work folder, and starts commands in them.
    Manages,
    /// `uv run`, which installs in its own process too.
    InstallsAndRuns,
}

/// tox and pip itself start it in ways of their own.
pub fn is_pip(exec: &Exec) -> bool {
    let is_in_line = || exec.arguments.iter().any(|it| it.contains_str("run_module('pip'"));
    starts(exec, "pip|pip3*|__pip-runner__.py") || starts_one_of(exec, "python*") && is_in_line()
}

/// `make venv` does not start `venv`.
fn starts(exec: &Exec, names: &str) -> bool {
    starts_one_of(exec, names) || starts_one_of(exec, "python*") && runs_one_of(exec, names)
}

fn part_of(exec: &Exec) -> Option<Part> {
    let is = |names| starts(exec, names);
    let is_uv = is("uv");
    let builds = exec.lookup.name.split_once_str("/builds-v").map(|it| it.1);
    let is_helper_of_uv = builds.is_some_and(|it| it.contains_str("/.tmp"))
        || exec.arguments.last().is_some_and(|it| it.contains_str("python.get_interpreter_info"));
    match exec.arguments.iter().any(|word| word == "run") {
        true if is_uv => Some(Part::InstallsAndRuns),
        _ if is_uv && exec.arguments.iter().any(|it| is_named(it, "pip|sync|venv")) => {
            Some(Part::Installs)
        }
        _ if is_helper_of_uv || is_pip(exec) || is(INSTALLERS) => Some(Part::Installs),
        _ => is("tox|nox").then_some(Part::Manages),
    }
}

#[derive(Default)]
pub struct Installers {
    parts: HashMap<ProcessId, Part>,
    /// Those in which they have written or removed a name.
    folders: HashSet<NodeId>,
    environments: HashMap<NodeId, bool>,
    /// What the installers have read, but for caches and environments.
    inputs: Option<ScopeId>,
}

impl Installers {
    fn is_in_environment(&mut self, run: &Run, node: NodeId) -> bool {
        let tree = &run.files.tree;
        let mut within_root = tree.ancestors(node).take_while(|it| *it != tree.root);
        within_root.any(|folder| {
            let look = || run.conventions().is_environment(&tree.os_path(folder));
            is_named(&tree[folder].name, WORK_FOLDERS)
                || *self.environments.entry(folder).or_insert_with(look)
        })
    }

    fn is_own_business(&mut self, run: &mut Run, part: Part, node: NodeId) -> bool {
        let tree = &run.files.tree;
        match part {
            _ if tree.is_tracked(node) => false,
            Part::Manages => tree.ancestors(node).any(|it| is_named(&tree[it].name, WORK_FOLDERS)),
            Part::InstallsAndRuns if is_named(&tree[node].name, ".env*|*.env") => false,
            Part::InstallsAndRuns if is_named(&tree[node].name, "uv.lock|.venv") => true,
            _ => {
                run.settings.project.shorten(&tree.path(node)).starts_with(b"~/.")
                    || self.is_in_environment(run, node)
                    || run.files.is_in_tagged_folder(node)
            }
        }
    }

    fn inputs(&mut self, run: &mut Run) -> ScopeId {
        *self.inputs.get_or_insert_with(|| {
            let scope = run.recording.scope(ScopeKind::Process, "an installer".into());
            let note = run.recording.note(Note::INSTALLS, "");
            run.recording.add(scope, note);
            scope
        })
    }
}

fn is_written(run: &Run, node: NodeId) -> bool {
    let Files { tree, installed, .. } = &run.files;
    !installed.is_empty()
        && tree.ancestors(node).any(|it| installed.contains(&it))
        && !tree.is_tracked(node)
}

impl Observer for Installers {
    fn notice(&mut self, run: &mut Run, moment: Moment) {
        let installs = |process| self.parts.get(&process) == Some(&Part::Installs);
        match moment {
            Moment::Fork { parent, child } if installs(parent) => {
                self.parts.insert(child, Part::Installs);
            }
            Moment::Exec(process, exec) => {
                let it = &run.processes[process];
                let is_before_tests = it.is_unowned() && !it.is_in_scope() && !it.is_runner();
                let part = match is_before_tests && !run.settings.is_build() {
                    true => installs(process).then_some(Part::Installs).or_else(|| part_of(exec)),
                    false => None,
                };
                self.parts.remove(&process);
                if let Some(part) = part {
                    self.parts.insert(process, part);
                    let inputs = ScopeEntry::Use(self.inputs(run), Relation::Launcher);
                    run.charge_to_floor(process, inputs);
                }
            }
            Moment::Exit(process) => _ = self.parts.remove(&process),
            _ => {}
        }
    }

    fn decide(&mut self, run: &mut Run, by: Actor, access: &mut Access) -> Decision {
        let (node, kind) = access.node_and_kind();
        if let Some(part) = self.parts.get(&by.process).copied() {
            let is_own = self.is_own_business(run, part, node);
            if kind == AccessKind::Write && (is_own || part != Part::Manages) {
                run.files.installed.extend((!run.files.tree.is_tracked(node)).then_some(node));
                self.folders.insert(run.files.tree[node].parent);
            }
            return Decision::drop_if(is_own || is_written(run, node), &INSTALLING);
        }
        if kind == AccessKind::Write {
            run.files.installed.remove(&node);
            return Decision::Charge;
        }
        let Access::Touch(touch) = access else { return Decision::Charge };
        let is_made = is_written(run, node);
        touch.is_installed = is_made
            || kind == AccessKind::List
                && self.folders.contains(&node)
                && !run.files.tree.is_tracked(node);
        // The next installer makes room for itself.
        Decision::drop_if(is_made && matches!(touch.seen, Seen::Needed(_)), &INSTALLING)
    }

    fn decide_charge(&mut self, run: &mut Run, by: Actor, charge: Charge) -> Decision {
        if self.parts.get(&by.process) != Some(&Part::Installs) {
            return Decision::Charge;
        }
        let inputs = self.inputs(run);
        run.recording.add(inputs, charge.item);
        Decision::Defer(&INSTALLING)
    }
}
