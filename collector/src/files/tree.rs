//! Every path that the run has named, with what is known of it at this point of the events.

use std::hash::BuildHasher;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use bstr::BString;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use rtrace_model::AllConventions;

use super::zone::{self, Zone};
use crate::hashing::Baseline;
use crate::rules::{self, Rule};
use crate::settings::Settings;

pub type NodeId = u32;
pub const TOP: NodeId = 0;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    Unprobed,
    /// Missing, or anything but a symlink.
    Plain,
    Symlink(Box<[u8]>),
}

pub struct Node {
    pub parent: NodeId,
    pub name: Box<[u8]>,
    pub zone: Zone,
    pub state: State,
    /// Counts the run's changes to this path.
    pub version: u32,
    /// The root or one of its ancestors.
    pub leads_to_root: bool,
    /// A folder with tracked files, all else in which is a cache.
    pub holds_cache: bool,
    first_child: NodeId,
    next_sibling: NodeId,
}

pub struct Tree {
    nodes: Vec<Node>,
    by_name: HashTable<NodeId>,
    hasher: DefaultHashBuilder,
    baseline: Baseline,
    pub(super) conventions: AllConventions,
    /// For the topmost paths of each place that does not count fully, the rule that says so.
    rules: HashMap<NodeId, &'static Rule>,
    pub root: NodeId,
    /// Stand-ins for the places that only another mount namespace has.
    pub transient: NodeId,
    pub hidden: NodeId,
}

impl std::ops::Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node as usize]
    }
}

impl std::ops::IndexMut<NodeId> for Tree {
    fn index_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node as usize]
    }
}

impl Node {
    fn new(parent: NodeId, name: &[u8], zone: Zone, next_sibling: NodeId) -> Self {
        let (name, state) = (name.into(), State::Unprobed);
        Self {
            parent,
            name,
            zone,
            state,
            version: 0,
            leads_to_root: false,
            holds_cache: false,
            first_child: TOP,
            next_sibling,
        }
    }
}

impl Tree {
    pub(super) fn new(settings: &Settings, baseline: Baseline) -> Self {
        let mut tree = Self {
            nodes: vec![Node::new(TOP, b"", Zone::Outside, TOP)],
            by_name: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            baseline,
            conventions: settings.conventions,
            rules: HashMap::new(),
            root: TOP,
            transient: TOP,
            hidden: TOP,
        };
        let root = &settings.project.root;
        let own_temporary =
            std::env::temp_dir().canonicalize().ok().filter(|own| own.parent().is_some());
        let temporary = zone::TEMPORARY.iter().map(PathBuf::from).chain(own_temporary);
        let paths = |paths: &[&str]| Vec::from_iter(paths.iter().map(PathBuf::from));
        let own = settings.excluded.iter().cloned().chain([root.join(".rtrace")]);
        let places = [
            (temporary.collect(), Zone::Temporary, Some(&rules::TEMPORARY)),
            (paths(zone::KERNEL), Zone::LeftOut, Some(&rules::KERNEL)),
            (paths(zone::MACHINE), Zone::LeftOut, Some(&rules::MACHINE)),
            (own.collect(), Zone::LeftOut, Some(&rules::RTRACE)),
            (settings.project.git_folders(), Zone::Git, Some(&rules::GIT)),
            (vec![root.clone()], Zone::Project, None),
        ];
        let mut places =
            Vec::from_iter(places.into_iter().flat_map(|(paths, zone, rule)| {
                paths.into_iter().map(move |path| (path, zone, rule))
            }));
        // A node takes its parent's zone when it is made, so the outer ones come first.
        places.sort_by_key(|(path, ..)| path.components().count());
        for (path, zone, rule) in places {
            let node = tree.below(TOP, path.as_os_str().as_bytes());
            tree[node].zone = zone;
            tree.rules.extend(rule.map(|rule| (node, rule)));
        }
        tree.root = tree.below(TOP, root.as_os_str().as_bytes());
        for node in tree.ancestors(tree.root).collect::<Vec<_>>() {
            (tree[node].leads_to_root, tree[node].state) = (true, State::Plain);
        }
        // No real name holds a NUL.
        tree.transient = tree.child(TOP, b"\0transient");
        tree.hidden = tree.child(TOP, b"\0hidden");
        for (node, zone) in
            [(tree.transient, Zone::UnreachableTemporary), (tree.hidden, Zone::Hidden)]
        {
            tree.leave_out(node, zone, &rules::TEMPORARY);
        }
        tree
    }

    pub(super) fn leave_out(&mut self, node: NodeId, zone: Zone, rule: &'static Rule) {
        self[node].zone = zone;
        self.rules.insert(node, rule);
    }

    /// For a path that does not count because of where it is: the rule, the topmost path to which
    /// that applies, and whether it applies to all below that one.
    pub(super) fn rule_of(&self, node: NodeId) -> (&'static Rule, NodeId, bool) {
        let zone = self[node].zone;
        if zone == Zone::Outside {
            let is_on_way =
                self[node].leads_to_root || matches!(self[node].state, State::Symlink(_));
            return if is_on_way {
                (&rules::WAY_TO_ROOT, node, false)
            } else {
                (&rules::OUTSIDE, TOP, true)
            };
        }
        let top =
            self.ancestors(node).take_while(|it| self[*it].zone == zone).last().unwrap_or(node);
        let of_caches = if self[self[top].parent].holds_cache {
            &rules::RUNNER_CACHE
        } else {
            &rules::TOOL_CACHE
        };
        (self.rules.get(&top).copied().unwrap_or(of_caches), top, true)
    }

    fn known_child(&self, parent: NodeId, name: &[u8]) -> Option<NodeId> {
        let is_it = |node: &NodeId| self[*node].parent == parent && *self[*node].name == *name;
        self.by_name.find(self.hasher.hash_one((parent, name)), is_it).copied()
    }

    pub fn child(&mut self, parent: NodeId, name: &[u8]) -> NodeId {
        if let Some(known) = self.known_child(parent, name) {
            return known;
        }
        let id = self.nodes.len() as NodeId;
        let sibling = std::mem::replace(&mut self[parent].first_child, id);
        self.nodes.push(Node::new(parent, name, self[parent].zone, sibling));
        let Self { nodes, by_name, hasher, .. } = self;
        let hash =
            |id: &NodeId| hasher.hash_one((nodes[*id as usize].parent, &*nodes[*id as usize].name));
        by_name.insert_unique(hash(&id), id, hash);
        self[id].zone = self.zone_of_new(id);
        id
    }

    /// As its folder's, unless one of the two is a tool's cache. What git tracks never is.
    fn zone_of_new(&self, node: NodeId) -> Zone {
        let (name, folder) = (&self[node].name, &self[self[node].parent]);
        let conventions = self.conventions;
        let is_cache = || {
            conventions.is_cache_folder(name)
                || conventions.has_cache_name(name) && conventions.is_cache(&self.os_path(node))
        };
        let around = match conventions.is_cache_folder(&folder.name) {
            true => self[folder.parent].zone,
            false => folder.zone,
        };
        match around {
            Zone::Git => Zone::Git,
            zone if zone != Zone::LeftOut && !folder.holds_cache && !is_cache() => zone,
            _ if self.is_tracked(node) => Zone::Project,
            _ => Zone::LeftOut,
        }
    }

    /// Whether git tracked it, or a file below it, at the start.
    pub fn is_tracked(&self, node: NodeId) -> bool {
        self.root != TOP && self.is_in_root(node) && self.baseline.tracks(&self.short_path(node))
    }

    /// For a path with no symlink, `.` or `..` in it.
    pub fn below(&mut self, start: NodeId, path: &[u8]) -> NodeId {
        let names = path.split(|byte| *byte == b'/').filter(|name| !name.is_empty());
        names.fold(start, |node, name| self.child(node, name))
    }

    pub fn children(&self, node: NodeId) -> Vec<NodeId> {
        let real = |node: NodeId| Some(node).filter(|node| *node != TOP);
        std::iter::successors(real(self[node].first_child), |n| real(self[*n].next_sibling))
            .collect()
    }

    /// From the node itself up to the top.
    pub fn ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        std::iter::successors(Some(node), |node| (*node != TOP).then(|| self[*node].parent))
    }

    pub fn version(&self, node: NodeId) -> u32 {
        self[node].version
    }

    pub fn path(&self, node: NodeId) -> BString {
        let names =
            || self.ancestors(node).filter(|node| *node != TOP).map(|node| &self[node].name);
        let mut path = vec![b'/'; names().map(|name| name.len() + 1).sum::<usize>().max(1)];
        let mut end = path.len();
        for name in names() {
            path[end - name.len()..end].copy_from_slice(name);
            end -= name.len() + 1;
        }
        path.into()
    }

    /// Whether it is the root, or below it.
    pub fn is_in_root(&self, node: NodeId) -> bool {
        self.ancestors(node).any(|folder| folder == self.root)
    }

    /// The node at an absolute path, if the run has named it.
    pub fn known(&self, names: &[&[u8]]) -> Option<NodeId> {
        names.iter().try_fold(TOP, |at, name| self.known_child(at, name))
    }

    /// From the root, for a path inside it.
    pub fn short_path(&self, node: NodeId) -> BString {
        let (path, root) = (self.path(node), self.path(self.root));
        let inner = path.strip_prefix(root.as_slice()).and_then(|rest| rest.strip_prefix(b"/"));
        inner.unwrap_or(&path).into()
    }

    pub fn os_path(&self, node: NodeId) -> PathBuf {
        std::ffi::OsString::from_vec(self.path(node).into()).into()
    }
}
