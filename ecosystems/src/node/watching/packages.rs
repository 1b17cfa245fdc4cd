//! What package managers and runners take from `package.json`, lock files and their own records.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use rtrace_collector::{
    Access, Actor, CodePart, Decision, Moment, NodeId, ProcessId, Rule, Run, Seen, Touch,
};
use rtrace_model::{AccessKind, Description, is_named};
use rtrace_tracer::{Action, Exec};

use crate::node::launchers::{installs, words_of_manager};
use crate::node::package;
use crate::shared::programs::starts_one_of;

const OWN_RECORD: Rule = Rule {
    name: "package-manager",
    reason: "a package manager or runner only keeps track of packages there, and those are judged by their bytes",
};

const LOCKS: &str = "package-lock.json|npm-shrinkwrap.json|yarn.lock|pnpm-lock.yaml|bun.lock*|\
    .package-lock.json|lock.yaml|.modules.yaml|.pnpm-workspace-state*|.yarn-integrity|\
    .yarn-state.yml|install-state.gz";
/// Caches and logs that a setting may put anywhere.
const RECORDS: &str = "_logs|_cacache|_update-notifier-last-checked|.pnpm-store|node_modules|\
    v8-compile-cache*|node-compile-cache";
const SETTINGS: &str = "*rc|*rc.yml|config.yaml|.pnpmfile.*";
/// These pass the variables of a script on, and read none of them.
const PASSERS: &str =
    "env|basename|cat|dirname|find|git|grep|printf|readlink|sed|sort|uname|uniq|wc";
/// What a bundler looks for in each folder above a file of settings.
const SOUGHT: &str = "package.json|tsconfig*|jsconfig*|node_modules";

enum Part {
    /// With the scripts that it may run, and the packages whose `package.json` it has read.
    Manager(Vec<String>, Vec<NodeId>),
    /// A package manager that installs, so that all of `package.json` and the lock file count.
    Installer,
    /// Node, until it runs any script.
    Starting,
    /// A runner's helper that compiles its settings and sources.
    Bundler,
}

#[derive(Default)]
pub struct Packages(HashMap<ProcessId, Part>);

fn scripts_named(words: &[bstr::BString]) -> Vec<String> {
    let words = words.iter().map(|word| word.strip_prefix(b"--run=").unwrap_or(word));
    let names = words.filter(|word| !word.starts_with(b"-")).map(|word| word.to_str_lossy());
    let is_test = |name: &str| "test".starts_with(name) || name == "tst";
    let names =
        names.map(|name| if is_test(&name) { vec!["test".into(), name] } else { vec![name] });
    names.flatten().flat_map(|name| ["pre", "", "post"].map(|it| format!("{it}{name}"))).collect()
}

/// A script is told its package's name, version and settings in variables. The plugin reports when
/// Node reads one.
fn may_read_variables(exec: &Exec) -> bool {
    let is_line = exec.arguments.get(1).is_some_and(|word| word == "-c");
    let is_shim = exec.arguments.iter().take(2).any(|it| it.contains_str("node_modules/"));
    let is_shell = starts_one_of(exec, "sh|bash|dash");
    let passes =
        is_wrapper_of_yarn(exec) || if is_shell { is_line } else { starts_one_of(exec, PASSERS) };
    spells_variable(exec) || !passes && (!is_shim || starts_one_of(exec, "node"))
}

/// Yarn puts one-line scripts for `node` and itself in a temporary folder.
fn is_wrapper_of_yarn(exec: &Exec) -> bool {
    let is_in_folder = |word: &bstr::BString| {
        word.rsplit_str("/").nth(1).is_some_and(|folder| is_named(folder, "yarn--*|xfs-*"))
    };
    exec.arguments.iter().take(2).any(is_in_folder)
}

/// Vitest's watchdog has no plugin, and runs no code of the project's.
fn is_bundler(exec: &Exec) -> bool {
    starts_one_of(exec, "esbuild")
        || exec.arguments.get(1).is_some_and(|it| it.ends_with(b"/vitest/dist/workers/watchdog.js"))
}

fn spells_variable(exec: &Exec) -> bool {
    exec.arguments.iter().any(|word| word.contains_str("npm_package_"))
}

fn has_plugin(exec: &Exec) -> bool {
    exec.variable("NODE_OPTIONS").is_some_and(|it| it.contains_str("/rtrace/preload.cjs"))
}

/// For a process whose plugin reports any other reader.
pub fn decide_for_tool(run: &Run, touch: &mut Touch) -> Decision {
    let name = &run.files.tree[touch.node].name;
    if **name == *package::FILE.as_bytes() && run.files.is_untouched_in_project(touch.node) {
        match (touch.kind, &touch.seen) {
            (AccessKind::Read, _) => touch.seen = Seen::Code(CodePart::TopLevel),
            (AccessKind::Stat, Seen::Inode(_)) => touch.seen = Seen::Exists { permissions: false },
            _ => {}
        }
    }
    // A search for tests comes across the log that npm has just begun, which was absent before.
    let is_new_log = touch.kind == AccessKind::Absent
        && is_named(name, "*.log")
        && name.contains_str("-debug-")
        && is_named(&run.files.tree[run.files.tree[touch.node].parent].name, "_logs");
    let is_lock = touch.kind != AccessKind::Write && is_named(name, LOCKS);
    Decision::drop_if(is_lock || is_new_log, &OWN_RECORD)
}

fn is_own_record(run: &Run, node: NodeId) -> bool {
    let tree = &run.files.tree;
    let is_in_records = tree.ancestors(node).any(|it| is_named(&tree[it].name, RECORDS));
    let is_hidden_at_home = || {
        let home = std::env::home_dir().unwrap_or_default();
        let is_hidden = |path: &Path| {
            path.strip_prefix(&home).is_ok_and(|it| it.as_os_str().as_bytes().starts_with(b"."))
        };
        // The project itself may lie in such a folder.
        is_hidden(&tree.os_path(node))
            && !(tree.is_in_root(node) && is_hidden(&tree.os_path(tree.root)))
    };
    !tree.is_tracked(node)
        && !is_named(&tree[node].name, SETTINGS)
        && (is_in_records || is_hidden_at_home())
}

impl Packages {
    pub fn notice(&mut self, run: &mut Run, moment: Moment, watched: &HashSet<ProcessId>) {
        match moment {
            Moment::Exec(process, exec) => self.exec(run, process, exec, watched),
            Moment::Event(by, Action::Open { file, .. }, _) => {
                let is_script =
                    file.file.path.as_ref().is_some_and(|it| it.ends_with(b"/preload.cjs"));
                if is_script && matches!(self.0.get(&by.process), Some(Part::Starting)) {
                    self.0.remove(&by.process);
                }
            }
            Moment::Exit(process) => _ = self.0.remove(&process),
            _ => {}
        }
    }

    fn exec(&mut self, run: &mut Run, id: ProcessId, exec: &Exec, watched: &HashSet<ProcessId>) {
        self.0.remove(&id);
        let is_free = !run.processes[id].is_in_scope() && !run.settings.is_build();
        let manager = words_of_manager(exec).filter(|_| is_free);
        let is_helper = run.processes.lineage(id).nth(1).is_some_and(|it| watched.contains(&it));
        if let Some(words) = manager {
            let part = if installs(words) {
                Part::Installer
            } else {
                Part::Manager(scripts_named(words), Vec::new())
            };
            self.0.insert(id, part);
        } else if is_free && is_helper && is_bundler(exec) {
            self.0.insert(id, Part::Bundler);
        } else if starts_one_of(exec, "node") && has_plugin(exec) && !spells_variable(exec) {
            self.0.insert(id, Part::Starting);
        } else if may_read_variables(exec) {
            self.read_variables(run, id);
        }
    }

    pub fn read_variables(&self, run: &mut Run, process: ProcessId) {
        let above = run.processes.lineage(process).filter_map(|it| match self.0.get(&it)? {
            Part::Manager(_, packages) => Some(packages),
            _ => None,
        });
        for node in Vec::from_iter(above.flatten().copied()) {
            let whole = run.fact(Touch::new(node, AccessKind::Read, Seen::Code(CodePart::Lines)));
            run.charge_to_floor(process, whole);
        }
    }

    pub fn decide(&mut self, run: &mut Run, by: Actor, access: &mut Access) -> Decision {
        let (node, kind) = access.node_and_kind();
        match (self.0.get_mut(&by.process), access) {
            (Some(Part::Manager(..) | Part::Installer), _) if is_own_record(run, node) => {
                Decision::Drop(&OWN_RECORD)
            }
            (Some(Part::Manager(scripts, packages)), Access::Touch(touch)) => {
                let decision = decide_for_tool(run, touch);
                if touch.seen == Seen::Code(CodePart::TopLevel) {
                    packages.extend((!packages.contains(&node)).then_some(node));
                    for name in scripts {
                        let entry = package::script_entry(name).into();
                        let seen = Seen::Code(CodePart::Described(Description::Entry, entry));
                        let fact = run.fact(Touch::new(node, kind, seen));
                        run.charge_to_floor(by.process, fact);
                    }
                }
                decision
            }
            (Some(Part::Starting), Access::Touch(touch)) => decide_for_tool(run, touch),
            (Some(Part::Bundler), Access::Touch(touch)) => {
                if matches!(touch.seen, Seen::Listing(None)) {
                    touch.seen = Seen::Listing(Some(SOUGHT.as_bytes().into()));
                }
                decide_for_tool(run, touch)
            }
            _ => Decision::Charge,
        }
    }
}
