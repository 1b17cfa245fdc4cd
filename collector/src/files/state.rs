//! What the run has done to the files so far, and what a use of one of them depends on.

use std::rc::Rc;

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use rtrace_model::{AccessKind, Need, ScopeId};
use rtrace_tracer::Inode;

use super::effects::{Access, Effect, Touch};
use super::left_out::LeftOutPaths;
use super::tree::{self, NodeId, Tree};
use super::zone::Zone;
use crate::hashing::Baseline;
use crate::makers::Maker;
use crate::observation::Seen;
use crate::rules;
use crate::settings::Settings;

#[derive(Clone, Default)]
pub struct Made {
    pub makers: Vec<Maker>,
    /// Nothing of what was here before the run is left.
    pub whole: bool,
    pub is_file: bool,
    /// Its state when it was first opened for update. If that still holds, nobody wrote.
    pub before: Option<Inode>,
    /// Had a file been here before the run, its content would have been kept.
    pub began_empty: bool,
    /// It has no name, so only its maker and that one's children can reach it.
    pub is_unnamed: bool,
    /// It could be made only because the run had found the name free.
    pub was_free: bool,
    /// For a new folder, the scopes that made it.
    pub folder_makers: Rc<[ScopeId]>,
    /// For a folder from before the run, where it was.
    pub moved_from: Option<NodeId>,
}

pub struct Files {
    pub tree: Tree,
    /// What the last event came to.
    pub(crate) effects: Vec<Effect>,
    pub(super) made: HashMap<NodeId, Made>,
    /// What an installer has written or removed, and nobody else has since.
    pub installed: HashSet<NodeId>,
    /// The names that the run has created.
    pub(super) created: HashSet<NodeId>,
    /// The names from before the run that it has taken out of each folder.
    pub(super) taken_out: HashMap<NodeId, Vec<Box<[u8]>>>,
    pub(super) any_folder_moved: bool,
    pub(super) interpreters: HashMap<(NodeId, u32), Option<BString>>,
    tagged_as_cache: HashMap<NodeId, bool>,
    pub(super) root_path: BString,
    pub(super) ignore_outside: bool,
    pub(crate) left_out: LeftOutPaths,
    pub(crate) started: i64,
}

impl Files {
    pub(crate) fn new(settings: &Settings, baseline: Baseline) -> Self {
        let started = baseline.started();
        let tree = Tree::new(settings, baseline);
        Self {
            root_path: tree.path(tree.root),
            tree,
            effects: Vec::new(),
            made: HashMap::new(),
            installed: HashSet::new(),
            created: HashSet::new(),
            taken_out: HashMap::new(),
            any_folder_moved: false,
            interpreters: HashMap::new(),
            tagged_as_cache: HashMap::new(),
            ignore_outside: settings.ignore_outside,
            left_out: LeftOutPaths::default(),
            started,
        }
    }

    /// Whether every kind of access to the path is recorded.
    pub(super) fn counts_fully(&self, node: NodeId) -> bool {
        match self.tree[node].zone {
            Zone::Project => true,
            Zone::Outside => !self.ignore_outside && !self.tree[node].leads_to_root,
            _ => false,
        }
    }

    /// Adds a touch if every kind of access to its path counts.
    pub(super) fn record(&mut self, touch: Touch) {
        match self.counts_fully(touch.node) {
            true => self.effects.push(touch.into()),
            false => self.left_out.note_place(touch.node, &self.tree),
        }
    }

    pub fn depend(&mut self, node: NodeId, kind: AccessKind, seen: Seen) {
        self.depend_on_moved(node, kind, seen, None);
    }

    pub(super) fn depend_on_moved(
        &mut self,
        mut node: NodeId,
        kind: AccessKind,
        seen: Seen,
        mut now_at: Option<NodeId>,
    ) {
        if self.tree[node].zone == Zone::Git {
            return match kind {
                AccessKind::Read | AccessKind::List => self.effects.push(Effect::Git(node)),
                _ => self.left_out.note_place(node, &self.tree),
            };
        }
        if self.made.get(&node).is_some_and(|made| made.whole && !made.is_file) {
            self.use_new_folder(node);
        }
        let made = self.made.get(&node);
        let generated = made.is_some_and(|made| made.whole);
        if let Some(made) = made.filter(|made| !made.makers.is_empty())
            && made.before.is_none_or(|before| seen != Seen::Inode(before) && seen != entry(before))
        {
            self.effects.push(Effect::Access(Access::Origin {
                node,
                kind,
                makers: made.makers.clone(),
            }));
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
            self.effects.push(Touch { generated, now_at, ..Touch::new(node, kind, seen) }.into());
        } else if self.tree[node].zone == Zone::Hidden && !generated {
            let message = "a file was used on a file system that only another mount namespace has";
            self.effects.push(Effect::Gap("hidden-mount", message));
        } else {
            self.left_out.note_place(node, &self.tree);
        }
    }

    /// A need that is about the tree as the run found it, whatever the run has done since.
    pub(super) fn need(&mut self, node: NodeId, kind: AccessKind, need: Need) {
        let node = self.original(node).unwrap_or(node);
        self.record(Touch::new(node, kind, Seen::Needed(need)));
    }

    /// Whether the run has so far left the name as it found it, and its folder is not the run's own.
    pub(super) fn is_as_found(&self, node: NodeId) -> bool {
        self.tree.version(node) == 0 && !self.was_made(self.tree[node].parent)
    }

    /// A new name needs its folder.
    pub(super) fn need_folder_of(&mut self, node: NodeId) {
        if self.tree[node].zone != Zone::LeftOut {
            self.need_folder(self.tree[node].parent);
        }
    }

    pub(super) fn need_folder(&mut self, folder: NodeId) {
        if self.was_made(folder) {
            self.use_new_folder(folder);
        } else if !self.tree[folder].leads_to_root {
            self.need(folder, AccessKind::Stat, Need::Folder);
        }
    }

    /// Whoever uses a folder that the run made relies on its maker, and on what that needed.
    pub(super) fn use_new_folder(&mut self, folder: NodeId) {
        let new = self.tree.ancestors(folder).take_while(|it| self.was_made(*it));
        for folder in Vec::from_iter(new.filter(|it| self.tree[*it].zone == Zone::Project)) {
            let made = &self.made[&folder];
            self.effects.push(Effect::UsedFolderOf(made.folder_makers.clone()));
            if made.was_free {
                self.need(folder, AccessKind::Absent, Need::Free);
            }
        }
    }

    /// The reader of such a file would see something else if the project gained one there.
    pub(super) fn read_what_began_empty(&mut self, node: NodeId) {
        if self.counts_fully(node) && self.made.get(&node).is_some_and(|made| made.began_empty) {
            self.record(Touch::new(node, AccessKind::Absent, Seen::Nothing));
        }
    }

    /// Where a file was before the run moved one of its folders.
    pub(super) fn original(&mut self, node: NodeId) -> Option<NodeId> {
        if !self.any_folder_moved {
            return None;
        }
        let mut below = Vec::new();
        let folder = self.tree.ancestors(node).find_map(|ancestor| {
            let moved_from = self.made.get(&ancestor).and_then(|made| made.moved_from);
            below.extend(moved_from.is_none().then(|| self.tree[ancestor].name.clone()));
            moved_from
        })?;
        Some(below.iter().rev().fold(folder, |folder, name| self.tree.child(folder, name)))
    }

    pub fn was_made(&self, node: NodeId) -> bool {
        self.made.get(&node).is_some_and(|made| made.whole)
    }

    pub(crate) fn is_cache_in_project(&self, node: NodeId) -> bool {
        let node = &self.tree[node];
        node.zone == Zone::LeftOut
            && self.tree[node.parent].zone == Zone::Project
            && self.tree.conventions.has_cache_name(&node.name)
    }

    pub fn is_untouched_in_project(&self, node: NodeId) -> bool {
        self.tree[node].zone == Zone::Project && !self.made.contains_key(&node)
    }

    /// The text of a source, if it is still what it was before the run.
    pub fn source_as_found(&self, node: NodeId) -> Option<Vec<u8>> {
        let path = self.tree.os_path(node);
        let text = self.tree.conventions.read_source(&path)?;
        (Inode::from(&path.metadata().ok()?).changed < self.started).then_some(text)
    }

    /// From now on, nothing in a runner's cache counts, unless git tracks it.
    pub(crate) fn mark_as_cache(&mut self, node: NodeId) {
        // A cache that is the temporary folder itself would hide fixtures.
        if !self.tree[node].leads_to_root && self.tree[node].parent != tree::TOP {
            if !self.tree.is_tracked(node) {
                self.tree.leave_out(node, Zone::LeftOut, &rules::RUNNER_CACHE);
            } else {
                self.tree[node].holds_cache = true;
            }
            self.tree.children(node).into_iter().for_each(|child| self.mark_as_cache(child));
        }
    }

    /// Whether the path is in a folder with a `CACHEDIR.TAG`.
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
pub(super) fn entry(inode: Inode) -> Seen {
    let size = if inode.is_file() { inode.size } else { 0 };
    Seen::Inode(Inode { size, mode: inode.mode, ..Inode::default() })
}
