//! Maven and Gradle compile and copy in the process that also launches the tests.
//!
//! So each test would inherit every source and resource. What these tools touch only to build is
//! deferred here, and `origins` leads from each class or copy back to its own sources.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};
use indexmap::IndexMap;
use rtrace_collector::{
    Access, Actor, Checkout, Decision, Fields, KeptProcess, Maker, Moment, NodeId, Observer,
    ProcessId, Rule, Run, ScopeEntry, Seen, Steps, Touch,
};
use rtrace_model::{AccessKind, Note, Relation, ScopeId, ScopeKind, is_use};
use rtrace_tracer::{Address, Exec};

use super::downloads::is_fetched;
use super::jvms::{TEST_JVMS, is_jvm_with};
use super::layout::{self, Area, has_extension, is_archive};
use super::messages::UpToDate;

const GRADLE_STATE: Rule =
    Rule { name: "gradle-state", reason: "Gradle keeps its own state there" };
const REPORT: Rule = Rule {
    name: "jvm-build-report",
    reason: "Maven and Gradle keep reports and scratch files there, which count only where a test reads one",
};
const BUILD: Rule = Rule {
    name: "jvm-build",
    reason: "Maven or Gradle touched it to build, so it counts for the tests that use what was built from it",
};

const FETCHED: Rule = Rule {
    name: "jvm-download",
    reason: "a library is what its version says, whether or not this run has fetched it",
};

/// DNS and the web, which a build uses to download.
const DOWNLOAD_PORTS: [u16; 3] = [53, 80, 443];

#[derive(Default)]
pub struct MavenAndGradle {
    /// Set once a build has begun.
    checkout: Option<Checkout>,
    gradle_homes: HashSet<PathBuf>,
    /// `None` for Gradle's own state.
    areas: HashMap<NodeId, Option<Rc<(PathBuf, Area)>>>,
    /// The threads whose next read only checks a file.
    checking: HashSet<u32>,
    /// Each with the tool that made it. Those that turn out to serve only the build go on to `of_build`.
    undecided: IndexMap<Touch, KeptProcess>,
    of_build: IndexMap<Touch, KeptProcess>,
    /// Stands for `of_build`, once something depends on that.
    scope: Option<ScopeId>,
    reads: HashMap<NodeId, u32>,
    /// The sources whose copies a tool has written.
    copied: HashSet<PathBuf>,
    /// The source sets that are built into the usual folders.
    mirrored: HashSet<PathBuf>,
    up_to_date: HashSet<PathBuf>,
    /// The running tools, each with the scope of what its process had touched before.
    tools: HashMap<ProcessId, Option<ScopeId>>,
    /// The files among the classes that a tool has written.
    written: HashSet<PathBuf>,
    /// A tool has talked to a server or a test, and may have passed on anything.
    talks: bool,
}

fn is_tool(run: &Run, process: ProcessId) -> bool {
    run.processes[process].steps() == Some(Steps::InProcess)
}

impl Observer for MavenAndGradle {
    fn notice(&mut self, run: &mut Run, moment: Moment) {
        match moment {
            Moment::Exec(process, exec) if is_tool(run, process) => {
                self.begin(run, exec);
                self.tools.insert(process, run.timeline_scope(process));
                let note = run.recording.note(Note::BUILDS, "");
                run.processes[process].remember(note);
            }
            Moment::Exec(process, exec) if is_jvm_with(exec, TEST_JVMS) => {
                // What came before a tool in its own process is no part of the build.
                for tool in Vec::from_iter(run.processes.lineage(process)) {
                    let before = self.tools.get(&tool).copied().flatten();
                    before.into_iter().for_each(|it| {
                        run.processes[process].remember(ScopeEntry::Use(it, Relation::Launcher))
                    });
                }
            }
            Moment::Exit(process) if self.tools.remove(&process).is_some() => self.settle(run),
            Moment::TestEnds => self.settle(run),
            Moment::WholeCommand => _ = self.scope_of_build(run),
            _ => {}
        }
    }

    fn marker(&mut self, run: &mut Run, by: Actor, marker: &Fields) -> Result<bool, &'static str> {
        match marker.verb() {
            b"check" => _ = self.checking.insert(by.thread),
            b"tests-here" => {
                self.settle(run);
                run.processes[by.process].stop_building();
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn decide(&mut self, run: &mut Run, by: Actor, access: &mut Access) -> Decision {
        if self.checkout.is_none() {
            return Decision::Charge;
        }
        let decision = self.judge(run, by, access);
        if let (Decision::Charge, Access::Touch(touch)) = (decision, access)
            && is_tool(run, by.process)
        {
            run.note_freshness_check(by.process, touch);
        }
        decision
    }

    /// The parts of one build pass on nothing more by talking to each other.
    fn is_idle_connection(
        &mut self,
        run: &mut Run,
        client: ProcessId,
        to: &Address,
        listener: Option<ProcessId>,
    ) -> bool {
        let Some(tool) = listener.filter(|listener| is_tool(run, *listener)) else {
            let is_server = match to {
                Address::Network(to) => !DOWNLOAD_PORTS.contains(&to.port()),
                Address::Path(lookup) => !lookup.name.ends_with(b"/nscd/socket"),
                Address::Abstract(_) => true,
            };
            self.talks |= is_server && is_tool(run, client);
            // So may a program that a tool has started, such as a migration.
            if is_server
                && run.processes[client].is_unowned()
                && !run.processes[client].plugin.reports_code
            {
                self.note_talk(run, client);
            }
            return false;
        };
        let is_part = is_tool(run, client) || run.processes.lineage(client).any(|it| it == tool);
        let is_within = is_part && !run.processes[client].is_in_scope();
        self.talks |= !is_within;
        if !is_within {
            self.note_talk(run, tool);
        }
        is_within
    }

    /// Nothing says which sources a tool made a file from, unless it is a class, a copy or an archive.
    fn deferred_inputs(&mut self, run: &mut Run, file: NodeId, by: &[Maker]) -> Option<ScopeId> {
        by.iter().filter_map(Maker::process).find(|process| is_tool(run, *process))?;
        self.settle(run);
        let (path, area) = &*self.area(run, file)?;
        let is_opaque = !matches!(area, Area::Built(_) | Area::Reports)
            && run.files.tree.is_in_root(file)
            && !is_archive(path);
        is_opaque.then(|| self.scope_of_build(run))?
    }
}

impl MavenAndGradle {
    fn begin(&mut self, run: &Run, exec: &Exec) {
        let root = &run.settings.project.root;
        self.checkout.get_or_insert_with(|| Checkout::at(root.clone(), run.conventions()));
        let named = exec.arguments.windows(2).filter_map(|pair| match pair[0].as_slice() {
            b"-g" | b"--gradle-user-home" => Some(pair[1].as_slice()),
            _ => (pair[1].strip_prefix(b"--gradle-user-home="))
                .or(pair[1].strip_prefix(b"-Dgradle.user.home=")),
        });
        for home in named.chain(exec.variable("GRADLE_USER_HOME")).filter(|it| !it.is_empty()) {
            let home =
                Path::new(OsStr::from_bytes(&exec.lookup.base)).join(OsStr::from_bytes(home));
            let home = home.canonicalize().or_else(|_| std::path::absolute(home));
            self.gradle_homes.extend(home.ok().filter(|home| !root.starts_with(home)));
        }
    }

    fn note_talk(&self, run: &mut Run, process: ProcessId) {
        for tool in
            Vec::from_iter(run.processes.lineage(process).filter(|it| self.tools.contains_key(it)))
        {
            let note = run.recording.note(Note::TALKS, "");
            run.processes[tool].remember(note);
        }
    }

    fn area(&mut self, run: &Run, node: NodeId) -> Option<Rc<(PathBuf, Area)>> {
        let (checkout, homes) = (self.checkout.as_ref()?, &self.gradle_homes);
        let find = || {
            let (root, path) = (checkout.root(), run.files.tree.os_path(node));
            let area = layout::area(checkout, &path);
            let is_home = |folder: &&Path| {
                homes.contains(*folder) || folder.ends_with(".gradle") && !root.starts_with(folder)
            };
            let inner =
                path.ancestors().find(is_home).and_then(|home| path.strip_prefix(home).ok());
            let is_state = matches!(area, Area::Elsewhere)
                && inner.is_some_and(layout::is_gradle_state)
                && !checkout.tracks(&path);
            (!is_state).then(|| Rc::new((path, area)))
        };
        self.areas.entry(node).or_insert_with(find).clone()
    }

    fn judge(&mut self, run: &mut Run, by: Actor, access: &mut Access) -> Decision {
        let ((node, kind), is_tool) = (access.node_and_kind(), is_tool(run, by.process));
        let only_checks = kind == AccessKind::Read
            && matches!(access, Access::Touch(_))
            && self.checking.remove(&by.thread);
        let Some(found) = self.area(run, node) else { return Decision::Drop(&GRADLE_STATE) };
        let (path, area) = &*found;
        if matches!(area, Area::Reports) && kind != AccessKind::Write {
            return Decision::drop_if(is_tool || !is_use(kind), &REPORT);
        }
        if matches!(access, Access::Origin { .. }) && is_fetched(path) {
            return Decision::Drop(&FETCHED);
        }
        if !is_tool {
            return Decision::Charge;
        }
        self.note_progress(run, path, area, kind);
        let touch = match access {
            _ if !run.processes[by.process].is_unowned() => return Decision::Charge,
            Access::Touch(touch) => touch,
            Access::Origin { .. } => {
                return Decision::drop_if(
                    matches!(area, Area::Built(_)) && has_extension(path, &["class"]),
                    &BUILD,
                );
            }
        };
        let may_only_build = match (area, kind) {
            (_, AccessKind::Write | AccessKind::Link | AccessKind::Exec | AccessKind::Load) => {
                false
            }
            (Area::Source(_), _) => true,
            (Area::BuildFolder, AccessKind::Read) => {
                only_checks || is_archive(path) || has_extension(path, &["java"])
            }
            (Area::Built(_) | Area::BuildFolder, _) => true,
            _ => false,
        };
        if may_only_build && only_checks {
            touch.kind = AccessKind::Stat;
        }
        // These tools look at a file's time to learn whether its content has changed.
        let is_file = matches!(touch.seen, Seen::Inode(inode) if inode.is_file());
        if touch.kind == AccessKind::Stat
            && is_file
            && !touch.generated
            && run.files.tree.is_in_root(node)
        {
            touch.seen = Seen::Timestamp;
        }
        if !may_only_build {
            return Decision::Charge;
        }
        *self.reads.entry(node).or_default() += u32::from(touch.kind == AccessKind::Read);
        let touch = Touch { now_at: None, ..touch.clone() };
        self.undecided.entry(touch).or_insert_with(|| run.processes.keep(by.process));
        Decision::Defer(&BUILD)
    }

    fn note_progress(&mut self, run: &mut Run, path: &Path, area: &Area, kind: AccessKind) {
        let checked = match area {
            Area::Built(mirror) => {
                self.mirrored.get_or_insert_with(mirror.set.as_path(), Path::to_owned);
                self.written.extend((kind == AccessKind::Write).then(|| path.into()));
                self.copied.extend(mirror.places().filter(|_| kind == AccessKind::Write));
                return;
            }
            Area::Source(set) if kind == AccessKind::List => set,
            Area::BuildFolder if is_archive(path) => path,
            _ => return,
        };
        if self.up_to_date.insert(checked.into()) {
            run.recording.tell_source_map(UpToDate(checked.into()));
        }
    }

    /// Gives each tool back what it touched for some other end than to compile or copy.
    fn settle(&mut self, run: &mut Run) {
        if self.talks {
            self.undecided.extend(std::mem::take(&mut self.of_build));
        }
        for (touch, tool) in std::mem::take(&mut self.undecided) {
            let only_builds = match self.area(run, touch.node).as_deref() {
                Some((_, Area::Source(set))) if !self.mirrored.contains(set) => false,
                Some((path, Area::Source(_)))
                    if touch.kind == AccessKind::Read && !has_extension(path, &["java"]) =>
                {
                    self.copied.contains(path) && self.reads[&touch.node] == 1
                }
                // What something else has put there may end up in a JAR. A tool also reads a file
                // to see whether it has to replace that.
                Some((path, Area::Built(mirror))) if touch.kind == AccessKind::Read => {
                    touch.generated
                        || has_extension(path, &["class"])
                        || self.written.contains(path)
                        || mirror.places().any(|source| source.exists())
                }
                _ => true,
            };
            if only_builds && !self.talks {
                self.of_build.insert(touch, tool);
            } else {
                let fact = run.fact(touch);
                run.processes[*tool].remember(fact);
            }
        }
    }

    /// A scope for all that has so far only served the build.
    fn scope_of_build(&mut self, run: &mut Run) -> Option<ScopeId> {
        self.settle(run);
        for (mut touch, _) in std::mem::take(&mut self.of_build) {
            // To copy a resource is not yet to use it.
            let is_copied =
                self.area(run, touch.node).is_some_and(|it| self.copied.contains(&it.0));
            if touch.kind == AccessKind::Read && is_copied {
                (touch.kind, touch.seen) = (AccessKind::Stat, Seen::Timestamp);
            }
            let new = || run.recording.scope(ScopeKind::Process, "java".into());
            let (scope, fact) = (*self.scope.get_or_insert_with(new), run.fact(touch));
            run.recording.add(scope, fact);
        }
        self.scope
    }
}
