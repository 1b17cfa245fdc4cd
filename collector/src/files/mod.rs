//! What each event means for the files: which paths it depends on, and which it changes.

mod needs;
mod programs;
mod resolve;
mod tree;
mod writes;
mod zone;

use std::rc::Rc;

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_model::{AccessKind, ScopeId};
use rtrace_tracer::{
    Action, Created, Descriptor, Exec, File, Inode, Lookup, Opening, Target, View,
};

use self::tree::State;
pub use self::tree::{NodeId, Tree};
use self::writes::Made;
use self::zone::Zone;
use crate::attribution::Maker;
use crate::ledger::Seen;
use crate::{Baseline, Settings};

/// The kernel follows no longer chain of interpreters.
const INTERPRETER_LIMIT: usize = 6;

pub struct Touch {
    pub node: NodeId,
    pub kind: AccessKind,
    pub seen: Seen,
    pub generated: bool,
    pub now_at: Option<NodeId>,
}

pub enum Effect {
    Touch(Touch),
    /// Something that the run made was touched.
    Origin {
        node: NodeId,
        kind: AccessKind,
        makers: Vec<Maker>,
    },
    /// A folder that these scopes made was used.
    Prepared(Rc<[ScopeId]>),
    /// This file or folder of the project's repository was read.
    Git(NodeId),
    /// A file was made that is not temporary.
    Lasting,
    Gap(&'static str, &'static str),
}

pub struct Files {
    pub tree: Tree,
    /// What the last event came to.
    pub effects: Vec<Effect>,
    made: HashMap<NodeId, Made>,
    /// The names that the run has created.
    created: HashSet<NodeId>,
    /// The names from before the run that it has taken out of each folder.
    taken_out: HashMap<NodeId, Vec<Box<[u8]>>>,
    any_folder_moved: bool,
    interpreters: HashMap<(NodeId, u32), Option<BString>>,
    tagged_as_cache: HashMap<NodeId, bool>,
    root_path: BString,
    ignore_outside: bool,
    pub started: i64,
}

impl Files {
    pub fn new(settings: &Settings, baseline: Baseline) -> Self {
        let started = baseline.started();
        let tree = Tree::new(settings, baseline);
        Self {
            root_path: tree.path(tree.root),
            tree,
            effects: Vec::new(),
            made: HashMap::new(),
            created: HashSet::new(),
            taken_out: HashMap::new(),
            any_folder_moved: false,
            interpreters: HashMap::new(),
            tagged_as_cache: HashMap::new(),
            ignore_outside: settings.ignore_outside,
            started,
        }
    }

    /// `by` tells who is acting, should anything be written.
    pub fn handle(&mut self, action: &Action, view: Option<&View>, by: &dyn Fn() -> Maker) {
        match action {
            Action::Open { lookup, file, opening } => {
                let Some(node) = self.opened(lookup.as_ref(), &file.file, view) else { return };
                match *opening {
                    Opening { created: false, truncated: false, .. } => self.hold(node, file, by),
                    _ if !file.file.inode.is_file() => self.hold(node, file, by),
                    opening => self.open_anew(node, file, opening, &by()),
                }
            }
            Action::Look { lookup, found } => self.look(lookup, *found, view),
            Action::ReadLink(lookup) => {
                let node = self.named(lookup, view, false);
                let seen = self.symlink(node, false).map_or(Seen::Unknown, |(_, seen)| seen);
                let leads_to_root = || {
                    self.tree
                        .os_path(node)
                        .canonicalize()
                        .is_ok_and(|to| self.tree.os_path(self.tree.root).starts_with(to))
                };
                if self.tree[node].zone == Zone::Project
                    || self.tree[node].zone.can_be_probed() && !leads_to_root()
                {
                    self.depend(node, AccessKind::Link, seen);
                }
            }
            Action::List(folder) => {
                if let Some(node) = self.opened(None, folder, view) {
                    self.depend(node, AccessKind::List, Seen::Listing(None));
                }
            }
            Action::Map(file) => {
                if let Some(node) = self.opened(None, file, view) {
                    self.depend(node, AccessKind::Load, Seen::Inode(file.inode));
                }
            }
            Action::Create { lookup, what } => {
                let node = self.named(lookup, view, false);
                let state = match what {
                    Created::Symlink(target) => State::Symlink(target.as_slice().into()),
                    Created::Folder | Created::Other => State::Plain,
                };
                self.make_name(node, state, &by());
            }
            Action::Remove(lookup) | Action::RemoveFolder(lookup) => {
                let node = self.named(lookup, view, false);
                self.remove(node, matches!(action, Action::RemoveFolder(_)));
            }
            Action::Change(lookup) => {
                let node = self.named(lookup, view, false);
                self.depend(node, AccessKind::Stat, Seen::Exists { permissions: false });
                if !self.tree[node].zone.can_be_probed() || !self.tree.os_path(node).is_dir() {
                    self.update(node, None, &by());
                }
            }
            Action::Rename { from, to, target } => {
                match (self.named(from, view, false), self.named(to, view, false)) {
                    (from, to) if from == to => {
                        self.look_at(from, Seen::Exists { permissions: false })
                    }
                    (from, to) if *target == Target::Exchanged => self.exchange(from, to, &by()),
                    (from, to) => self.rename(from, to, *target == Target::Kept, &by()),
                }
            }
            Action::HardLink { from, to } => {
                let (from, to) = (self.named(from, view, false), self.named(to, view, false));
                self.link(from, to, &by());
            }
            _ => {}
        }
    }

    /// As `resolve`, for a call that leaves no descriptor to tell the true path.
    fn named(&mut self, lookup: &Lookup, view: Option<&View>, missing: bool) -> NodeId {
        if resolve::passes_magic_link(&lookup.name) {
            let message = "a path through /proc/PID or /dev/fd was used";
            self.effects.push(Effect::Gap("unresolved-path", message));
        }
        self.resolve(lookup, view, missing)
    }

    /// A descriptor that a process was started with.
    pub fn inherit(
        &mut self,
        descriptor: &Descriptor,
        view: Option<&View>,
        by: &dyn Fn() -> Maker,
    ) {
        let Some(node) = self.opened(None, &descriptor.file, view) else { return };
        match self.made.get(&node) {
            // A runner captures every test's output in one such file, and they pass nothing on by it.
            Some(made) if made.is_unnamed && made.makers[0].scopes.is_empty() => {
                let makers = made.makers[..1].to_vec();
                self.effects.push(Effect::Origin { node, kind: AccessKind::Read, makers });
            }
            _ => self.hold(node, descriptor, by),
        }
    }

    /// Records the way to an open file, and returns its node.
    fn opened(
        &mut self,
        lookup: Option<&Lookup>,
        file: &File,
        view: Option<&View>,
    ) -> Option<NodeId> {
        let path = file.path.as_ref()?;
        let node = self.node(path, view);
        if self.tree[node].state == State::Unprobed && !file.inode.is_symlink() {
            self.tree[node].state = State::Plain;
        }
        if let Some(lookup) =
            lookup.filter(|lookup| view.is_some() || !resolve::spells(lookup, path))
        {
            let resolved = self.resolve(lookup, view, false);
            // `O_TMPFILE` names the folder. Otherwise a symlink was gone before rtrace could read it.
            if resolved != node && resolved != self.tree[node].parent && self.counts_fully(resolved)
            {
                self.depend(resolved, AccessKind::Link, Seen::Unknown);
            }
        }
        Some(node)
    }

    fn hold(&mut self, node: NodeId, descriptor: &Descriptor, by: &dyn Fn() -> Maker) {
        let inode = descriptor.file.inode;
        if descriptor.readable && inode.is_file() {
            self.depend(node, AccessKind::Read, Seen::Inode(inode));
            self.read_python_source(node);
            self.read_what_began_empty(node);
        } else if descriptor.writable {
            self.depend(node, AccessKind::Stat, Seen::Exists { permissions: false });
        } else {
            self.look_at(node, entry(inode));
        }
        if descriptor.writable && inode.is_file() {
            self.update(node, Some(inode), &by());
        }
    }

    /// With warm bytecode, Python only looks at the source.
    fn read_python_source(&mut self, cached: NodeId) {
        let Some(name) = programs::python_source(&self.tree[cached].name) else { return };
        let folder = self.tree[cached].parent;
        let source = if *self.tree[folder].name == *b"__pycache__" {
            Some(self.tree.child(self.tree[folder].parent, &name))
        } else {
            // Under PYTHONPYCACHEPREFIX, the path ends with the source's, which was just looked at.
            let path = self.tree.path(folder);
            let names: Vec<&[u8]> = path.split_str("/").skip(1).chain([name.as_slice()]).collect();
            let known = |names: &[&[u8]]| {
                names.iter().try_fold(tree::TOP, |at, name| self.tree.known_child(at, name))
            };
            (1..names.len()).find_map(|skipped| known(&names[skipped..]))
        };
        if let Some(source) = source {
            // The source may be a symlink, as Debian's `sitecustomize.py` is.
            let lookup =
                Lookup { base: BString::default(), name: self.tree.path(source), follow: true };
            let source = self.resolve(&lookup, None, false);
            // With no source, Python would not have come to the bytecode.
            if self.tree.is_tracked(cached) && !self.tree.is_tracked(source) {
                return;
            }
            self.depend(source, AccessKind::Read, Seen::Exists { permissions: false });
        }
    }

    pub fn exec(&mut self, exec: &Exec, view: Option<&View>) {
        let program = self.opened(None, &exec.program, view).map(|node| (node, exec.program.inode));
        let named = self.resolve(&exec.lookup, view, false);
        // The kernel hands an interpreter the script's name, which here only the process can follow.
        let name = &exec.lookup.name;
        if name.starts_with(b"/dev/fd/") && exec.arguments.iter().skip(1).any(|word| word == name) {
            self.effects.push(Effect::Gap("unresolved-path", "a script was run by its descriptor"));
        }
        if !self.run_chain(named, program, &exec.lookup.base, view)
            && let Some((node, _)) = program
        {
            // A script was gone too soon, or the kernel has other ways to find an interpreter.
            self.run_chain(node, program, &exec.lookup.base, view);
        }
    }

    /// Records a program and its interpreters. Returns whether `binary` was among them.
    fn run_chain(
        &mut self,
        mut node: NodeId,
        binary: Option<(NodeId, Inode)>,
        folder: &[u8],
        view: Option<&View>,
    ) -> bool {
        let mut reached = false;
        for _ in 0..INTERPRETER_LIMIT {
            let inode = binary.filter(|(binary, _)| *binary == node).map(|(_, inode)| inode);
            reached |= inode.is_some();
            self.depend(
                node,
                AccessKind::Exec,
                inode.map_or(Seen::Exists { permissions: true }, Seen::Inode),
            );
            let tree = &self.tree;
            let interpreter =
                self.interpreters.entry((node, tree.version(node))).or_insert_with(|| {
                    let is_private = tree[node].zone == Zone::Volatile && inode.is_none();
                    let found =
                        (!is_private).then(|| programs::interpreter(&tree.os_path(node)).ok());
                    found.flatten().unwrap_or_else(|| inode.map(|_| programs::USUAL_LOADER.into()))
                });
            let Some(name) = interpreter.clone() else { break };
            node = self.resolve(&Lookup { base: folder.into(), name, follow: true }, view, false);
            if binary.is_none() && !self.tree.os_path(node).exists() {
                self.depend(node, AccessKind::Absent, Seen::Nothing);
                break;
            }
        }
        reached
    }

    /// Whether every kind of access to the path is recorded.
    fn counts_fully(&self, node: NodeId) -> bool {
        match self.tree[node].zone {
            Zone::Project => true,
            Zone::Outside => !self.ignore_outside && !self.tree[node].leads_to_root,
            _ => false,
        }
    }

    pub fn depend(&mut self, node: NodeId, kind: AccessKind, seen: Seen) {
        self.depend_on_moved(node, kind, seen, None);
    }

    fn depend_on_moved(
        &mut self,
        mut node: NodeId,
        kind: AccessKind,
        seen: Seen,
        mut now_at: Option<NodeId>,
    ) {
        if self.tree[node].zone == Zone::Git {
            let tells = matches!(kind, AccessKind::Read | AccessKind::List);
            return self.effects.extend(tells.then_some(Effect::Git(node)));
        }
        if self.made.get(&node).is_some_and(|made| made.whole && !made.is_file) {
            self.use_new_folder(node);
        }
        let made = self.made.get(&node);
        let generated = made.is_some_and(|made| made.whole);
        if let Some(made) = made.filter(|made| !made.makers.is_empty())
            && made.before.is_none_or(|before| seen != Seen::Inode(before) && seen != entry(before))
        {
            self.effects.push(Effect::Origin { node, kind, makers: made.makers.clone() });
        }
        if !generated && let Some(original) = self.original(node) {
            now_at = now_at.or(Some(node));
            node = original;
        }
        let given_file = !generated && !self.ignore_outside && rtrace_model::is_use(kind);
        // The project may come to track a file where a tool keeps a cache.
        let may_become_tracked = kind == AccessKind::Absent && self.is_cache_in_project(node);
        if self.counts_fully(node)
            || may_become_tracked
            || given_file && self.tree[node].zone == Zone::Temporary
        {
            self.effects.push(Effect::Touch(Touch { node, kind, seen, generated, now_at }));
        } else if self.tree[node].zone == Zone::Hidden && !generated {
            let message = "a file was used on a file system that only another mount namespace has";
            self.effects.push(Effect::Gap("hidden-mount", message));
        }
    }

    pub fn is_cache_in_project(&self, node: NodeId) -> bool {
        let node = &self.tree[node];
        node.zone == Zone::Volatile
            && self.tree[node.parent].zone == Zone::Project
            && rtrace_runners::caches::has_cache_name(&node.name)
    }

    pub fn is_untouched_in_project(&self, node: NodeId) -> bool {
        self.tree[node].zone == Zone::Project && !self.made.contains_key(&node)
    }

    /// From now on, nothing in a runner's cache counts, unless git tracks it.
    pub fn leave_out(&mut self, node: NodeId) {
        // A cache that is the temporary folder itself would hide fixtures.
        if !self.tree[node].leads_to_root && self.tree[node].parent != tree::TOP {
            if !self.tree.is_tracked(node) {
                self.tree[node].zone = Zone::Volatile;
            } else {
                self.tree[node].holds_cache = true;
            }
            self.tree.children(node).into_iter().for_each(|child| self.leave_out(child));
        }
    }

    /// Whether the path is in a folder with a `CACHEDIR.TAG`, as cargo's output is.
    pub fn is_in_tagged_folder(&mut self, node: NodeId) -> bool {
        let tree = &self.tree;
        let folders =
            tree.ancestors(node).skip(1).take_while(|folder| !tree[*folder].leads_to_root);
        folders.collect::<Vec<_>>().into_iter().rev().any(|folder| {
            self.tagged_as_cache.get(&folder).copied().unwrap_or_else(|| {
                let path = tree.os_path(folder);
                let tagged = path.join("CACHEDIR.TAG").exists() && !tree.is_tracked(folder);
                self.tagged_as_cache.extend(path.exists().then_some((folder, tagged)));
                tagged
            })
        })
    }
}

/// What a look tells, without what would make two equal looks differ.
fn entry(inode: Inode) -> Seen {
    let size = if inode.is_file() { inode.size } else { 0 };
    Seen::Inode(Inode { size, mode: inode.mode, ..Inode::default() })
}
