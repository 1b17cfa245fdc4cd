//! Following a name to its true path, as the kernel did at the time of the call.
//!
//! The disk is read a moment later than the call. So the tree's own record of the run's changes
//! comes first, and a symlink that is younger than the run is not trusted.

use std::os::unix::ffi::OsStringExt;

use bstr::{BString, ByteSlice};
use rtrace_model::AccessKind;
use rtrace_tracer::{Inode, Lookup, Place, View};

use super::effects::{Access, Effect};
use super::state::Files;
use super::tree::{NodeId, State, TOP};
use super::zone::Zone;
use crate::observation::Seen;
use crate::rules;

/// As in the kernel.
const LINK_LIMIT: usize = 40;

/// A place in the walk. With a view, the process's own name for it is needed to go on.
struct Cursor {
    node: NodeId,
    in_view: Vec<u8>,
}

impl Files {
    /// The node of a true path.
    pub fn node(&mut self, path: &[u8], view: Option<&View>) -> NodeId {
        let (start, path) = match view.map(|view| view.locate(path, &self.root_path)) {
            None => return self.tree.below(TOP, path),
            Some(Place::Visible(path)) => (TOP, path),
            Some(Place::Transient(path)) => (self.tree.transient, path),
            Some(Place::Hidden(path)) => (self.tree.hidden, path),
        };
        self.tree.below(start, &path)
    }

    fn cursor(&mut self, path: &[u8], view: Option<&View>) -> Cursor {
        Cursor { node: self.node(path, view), in_view: view.map_or(Vec::new(), |_| path.into()) }
    }

    /// As `resolve`, for a call that leaves no descriptor to tell the true path.
    pub(super) fn named(&mut self, lookup: &Lookup, view: Option<&View>, missing: bool) -> NodeId {
        if passes_magic_link(&lookup.name) {
            let message = "a path through /proc/PID or /dev/fd was used";
            self.effects.push(Effect::Gap("unresolved-path", message));
        }
        self.resolve(lookup, view, missing)
    }

    /// A path's file, and the symlinks on the way to it. None of them counts as touched.
    pub fn nodes_of(&mut self, path: BString) -> (NodeId, Vec<NodeId>) {
        let before = self.effects.len();
        let file = self.resolve(
            &Lookup { base: BString::default(), name: path, follow: true },
            None,
            false,
        );
        let links = self.effects.drain(before..).filter_map(|effect| match effect {
            Effect::Access(Access::Touch(touch)) => Some(touch.node),
            _ => None,
        });
        (file, links.collect())
    }

    pub fn node_of(&mut self, path: BString) -> NodeId {
        self.nodes_of(path).0
    }

    /// Records the symlinks on the way. `missing` says that the kernel found nothing at the end.
    pub fn resolve(&mut self, lookup: &Lookup, view: Option<&View>, missing: bool) -> NodeId {
        let root = view.map_or(b"".as_slice(), |view| &view.root);
        let mut cursor =
            self.cursor(if lookup.name.starts_with(b"/") { root } else { &lookup.base }, view);
        let (mut rest, mut position) = (lookup.name.to_vec(), 0);
        // Each link, with how much of the name was left after it.
        let mut open_links: Vec<(NodeId, Seen, usize)> = Vec::new();
        let (start, mut followed) = (cursor.node, 0);
        loop {
            let left = rest.len().saturating_sub(position);
            while let Some((link, seen, _)) = open_links.pop_if(|(.., after)| *after >= left) {
                // A way to the root from outside belongs to this machine, not to the project.
                if self.tree[link].zone == Zone::Project || !self.tree[cursor.node].leads_to_root {
                    self.depend(link, AccessKind::Link, seen);
                } else {
                    self.left_out.note(link, &rules::WAY_TO_ROOT);
                }
            }
            if left == 0 {
                return cursor.node;
            }
            let name = rest[position..].split(|byte| *byte == b'/').next().unwrap_or_default();
            position += name.len() + 1;
            let is_last = position > rest.len();
            // The way back out of a folder needs that folder, though the true path does not show it.
            if name == b".."
                && cursor.node != start
                && self.tree[cursor.node].zone == Zone::Project
                && (!missing || !self.is_no_folder(cursor.node))
            {
                self.need_folder(cursor.node);
            }
            let next = match (name, view) {
                (b"" | b".", _) => continue,
                (b"..", _) if missing && self.is_no_folder(cursor.node) => {
                    position = rest.len();
                    continue;
                }
                (b"..", None) => {
                    Cursor { node: self.tree[cursor.node].parent, in_view: Vec::new() }
                }
                (b"..", Some(_)) if cursor.in_view == root => continue,
                (b"..", Some(_)) => {
                    let end = cursor.in_view.rfind_byte(b'/').unwrap_or(0);
                    self.cursor(&cursor.in_view[..end], view)
                }
                (_, None) => {
                    Cursor { node: self.tree.child(cursor.node, name), in_view: Vec::new() }
                }
                (_, Some(_)) => {
                    self.cursor(&[&cursor.in_view, b"/".as_slice(), name].concat(), view)
                }
            };
            if followed >= LINK_LIMIT && self.symlink(next.node, missing).is_some() {
                // The kernel gives up here.
                (cursor, position) = (next, rest.len());
                continue;
            }
            let link = lookup.follow || !is_last;
            let Some((target, seen)) = link.then(|| self.symlink(next.node, missing)).flatten()
            else {
                cursor = next;
                continue;
            };
            followed += 1;
            let after = rest.get(position..).unwrap_or_default();
            open_links.push((next.node, seen, after.len()));
            if target.starts_with(b"/") {
                cursor = self.cursor(root, view);
            }
            let separator: &[u8] = if is_last { b"" } else { b"/" };
            (rest, position) = ([&target, separator, after].concat(), 0);
        }
    }

    fn is_no_folder(&self, node: NodeId) -> bool {
        match self.made.get(&node).filter(|made| made.whole) {
            Some(made) => made.is_file,
            None => self.tree[node].zone.can_be_probed() && !self.tree.os_path(node).is_dir(),
        }
    }

    /// The target, if `node` was a symlink, and how sure that is.
    pub(super) fn symlink(&mut self, node: NodeId, missing: bool) -> Option<(Box<[u8]>, Seen)> {
        if self.tree[node].state == State::Unprobed && self.tree[node].zone.can_be_probed() {
            let path = self.tree.os_path(node);
            self.tree[node].state = match std::fs::read_link(&path) {
                Err(_) => State::Plain,
                Ok(target) => {
                    let target = target.into_os_string().into_vec().into();
                    let found = path.symlink_metadata();
                    if !found.is_ok_and(|found| Inode::from(&found).changed < self.started) {
                        // Made after this call, or by someone outside the run.
                        return (!missing).then_some((target, Seen::Unknown));
                    }
                    State::Symlink(target)
                }
            };
        }
        match &self.tree[node].state {
            State::Symlink(target) => Some((target.clone(), Seen::Target(target.clone()))),
            _ => None,
        }
    }
}

/// Whether the name alone spells the true path, so that there was no symlink on the way.
pub fn spells(lookup: &Lookup, path: &[u8]) -> bool {
    let rest = match lookup.name.starts_with(b"/") {
        true => Some(path),
        false => path.strip_prefix(lookup.base.as_slice()).and_then(|rest| rest.strip_prefix(b"/")),
    };
    rest == Some(&lookup.name)
}

/// Whether a name goes on past a link such as `/proc/self/cwd`, whose target only the process knew.
fn passes_magic_link(name: &[u8]) -> bool {
    if !name.starts_with(b"/proc/") && !name.starts_with(b"/dev/fd/") {
        return false;
    }
    let names: Vec<&[u8]> =
        name.split_str("/").filter(|name| !matches!(*name, b"" | b".")).collect();
    matches!(
        names[..],
        [b"proc", _, b"cwd" | b"root", _, ..]
            | [b"proc", _, b"fd", _, _, ..]
            | [b"dev", b"fd", _, _, ..]
    )
}
