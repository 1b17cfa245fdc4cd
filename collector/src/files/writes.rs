//! The run's own changes: who made each file, and where a moved one came from.

use rtrace_model::{AccessKind, Need};
use rtrace_tracer::{Descriptor, Inode, Opening};

use super::effects::{Effect, Touch};
use super::state::{Files, Made};
use super::tree::{NodeId, State};
use super::zone::Zone;
use crate::makers::Maker;
use crate::observation::Seen;

impl Files {
    fn note_write(&mut self, node: NodeId, created: bool, need: Option<Need>) {
        self.created.extend((created && self.counts_fully(node)).then_some(node));
        self.record(Touch::new(node, AccessKind::Write, Seen::Written { created, need }));
    }

    /// The name now stands for something else, or for nothing.
    fn reset(&mut self, node: NodeId, state: State, made: Option<Made>) {
        self.tree[node].version += 1;
        self.tree[node].state = state;
        match made.filter(|_| self.tree[node].zone != Zone::LeftOut) {
            Some(made) => self.made.insert(node, made),
            None => self.made.remove(&node),
        };
    }

    /// Call this before the name is made. Returns whether that needed the tree to lack it.
    fn need_free(&mut self, node: NodeId) -> bool {
        let is_as_found = self.is_as_found(node);
        if is_as_found {
            self.need(node, AccessKind::Absent, Need::Free);
        }
        self.need_folder_of(node);
        is_as_found
    }

    /// A folder, symlink or the like.
    pub(super) fn make_name(&mut self, node: NodeId, state: State, by: &Maker) {
        let (was_free, folder_makers) = (self.need_free(node), by.scopes.clone());
        self.reset(
            node,
            state,
            Some(Made { whole: true, was_free, folder_makers, ..Made::default() }),
        );
        self.note_write(node, true, None);
    }

    /// An open that has created or truncated a file.
    pub(super) fn open_anew(
        &mut self,
        node: NodeId,
        file: &Descriptor,
        opening: Opening,
        by: &Maker,
    ) {
        let is_as_found = self.is_as_found(node) && !opening.unnamed;
        if opening.exclusive {
            self.need_free(node);
        } else if opening.may_create || opening.unnamed {
            self.need_folder_of(node);
        } else if !self.was_made(node) {
            self.depend(node, AccessKind::Stat, Seen::Exists { permissions: false });
        }
        let need = Need::NothingOrFile { executable: file.file.inode.mode & 0o100 != 0 };
        // As for a database or a log.
        let began_empty = is_as_found && !opening.truncated && !opening.exclusive;
        let made = Made {
            makers: vec![by.clone()],
            whole: true,
            is_file: true,
            began_empty,
            is_unnamed: opening.unnamed,
            ..Made::default()
        };
        self.reset(node, State::Plain, Some(made));
        if opening.unnamed {
            // Its number is in its name, which would differ in every run.
            return;
        }
        self.note_write(
            node,
            opening.created,
            Some(need).filter(|_| is_as_found && !opening.exclusive),
        );
        if matches!(self.tree[node].zone, Zone::Project | Zone::Outside) {
            self.effects.push(Effect::MadeLastingFile);
        }
        if file.readable {
            self.read_what_began_empty(node);
        }
    }

    pub(super) fn update(&mut self, node: NodeId, before: Option<Inode>, by: &Maker) {
        if self.tree[node].zone == Zone::LeftOut {
            return;
        }
        let before = before.filter(|before| before.changed < self.started);
        let made = self.made.entry(node).or_insert_with(|| Made {
            before,
            is_file: true,
            ..Made::default()
        });
        if made.is_file && !made.makers.iter().rev().take(8).any(|known| known == by) {
            made.makers.push(by.clone());
        }
        self.note_write(node, false, None);
    }

    pub(super) fn remove(&mut self, node: NodeId, is_folder: bool) {
        match self.made.get(&node) {
            Some(made) if made.whole && !is_folder => {}
            Some(made) if made.whole => self.use_new_folder(node),
            // It would have failed, had the folder held anything else.
            _ if is_folder => {
                let found_at = self.original(node).unwrap_or(node);
                let mut names = self.taken_out.remove(&found_at).unwrap_or_default();
                names.sort_unstable();
                names.dedup();
                self.depend(node, AccessKind::List, Seen::Emptied(names.into()));
            }
            _ => self.depend(node, AccessKind::Stat, Seen::Exists { permissions: false }),
        }
        self.vacate(node);
    }

    /// The name is gone.
    fn vacate(&mut self, node: NodeId) {
        if !self.created.contains(&node) || self.tree.is_tracked(node) {
            let (folder, name) = (self.tree[node].parent, self.tree[node].name.clone());
            if self.counts_fully(node) {
                let folder = self.original(folder).unwrap_or(folder);
                self.taken_out.entry(folder).or_default().push(name);
            }
        }
        self.note_write(node, false, None);
        self.reset(node, State::Plain, None);
    }

    /// `keeps` says that it would have failed, had the new name been taken.
    pub(super) fn rename(&mut self, from: NodeId, to: NodeId, keeps: bool, by: &Maker) {
        let is_as_found = self.is_as_found(to) && !keeps;
        let (state, mut made) = self.take(from, to, by);
        made.was_free = keeps && self.need_free(to);
        self.need_folder_of(to);
        let is_folder = !made.is_file && !matches!(state, State::Symlink(_));
        let need = if is_folder { Need::NothingOrEmptyFolder } else { Need::NoFolder };
        self.move_children(from, to);
        self.vacate(from);
        self.put(to, (state, made), is_as_found.then_some(need));
    }

    pub(super) fn link(&mut self, from: NodeId, to: NodeId, by: &Maker) {
        let carried = self.take(from, to, by);
        self.need_free(to);
        self.put(to, carried, None);
    }

    pub(super) fn exchange(&mut self, one: NodeId, other: NodeId, by: &Maker) {
        let (first, second) = (self.take(one, other, by), self.take(other, one, by));
        let aside = self.tree.child(self.tree.transient, b"exchange");
        for (from, to) in [(one, aside), (other, one), (aside, other)] {
            self.move_children(from, to);
        }
        self.put(other, first, None);
        self.put(one, second, None);
    }

    /// Records the use of a source, and returns what its new name stands for.
    fn take(&mut self, from: NodeId, to: NodeId, by: &Maker) -> (State, Made) {
        let state = self.tree[from].state.clone();
        if let Some(mut made) =
            self.made.get(&from).filter(|made| made.whole || !made.is_file).cloned()
        {
            self.read_what_began_empty(from);
            made.makers.extend(made.is_file.then(|| by.clone()));
            return (
                state,
                Made { began_empty: false, was_free: false, is_unnamed: false, ..made },
            );
        }
        let arrived = self.tree[to]
            .zone
            .can_be_probed()
            .then(|| self.tree.os_path(to).symlink_metadata().ok());
        let arrived = arrived.flatten();
        if arrived.as_ref().is_some_and(|found| found.is_dir()) {
            self.depend(from, AccessKind::Stat, Seen::Exists { permissions: false });
            let moved_from = self.original(from).or(Some(from));
            self.any_folder_moved = true;
            return (state, Made { moved_from, ..Made::default() });
        }
        if arrived.is_some() || self.tree[from].zone != Zone::Temporary {
            self.depend_on_moved(from, AccessKind::Read, Seen::Moved, Some(to));
        }
        (state, Made { makers: vec![by.clone()], whole: true, is_file: true, ..Made::default() })
    }

    fn put(&mut self, node: NodeId, (state, made): (State, Made), need: Option<Need>) {
        let lasting = made.is_file && matches!(self.tree[node].zone, Zone::Project | Zone::Outside);
        self.effects.extend(lasting.then_some(Effect::MadeLastingFile));
        self.reset(node, state, Some(made));
        self.note_write(node, true, need);
    }

    fn move_children(&mut self, from: NodeId, to: NodeId) {
        for stale in self.tree.children(to) {
            self.forget(stale);
        }
        for child in self.tree.children(from) {
            let name = self.tree[child].name.clone();
            let moved = self.tree.child(to, &name);
            let (state, made) = (self.tree[child].state.clone(), self.made.remove(&child));
            self.move_children(child, moved);
            self.reset(moved, state, made);
            self.reset(child, State::Unprobed, None);
        }
    }

    fn forget(&mut self, node: NodeId) {
        self.tree.children(node).into_iter().for_each(|child| self.forget(child));
        self.reset(node, State::Unprobed, None);
    }

    /// The names that the run made and has not left behind.
    pub(crate) fn scratch(&self) -> Vec<NodeId> {
        let mut gone =
            Vec::from_iter(self.created.iter().copied().filter(|it| !self.made.contains_key(it)));
        gone.sort_unstable();
        gone
    }

    /// The regular files that the run made, and who made them.
    pub(crate) fn outputs(&self) -> Vec<(NodeId, Vec<Maker>)> {
        let lasting = |node: NodeId| self.tree[node].zone.can_be_probed();
        let made =
            self.made.iter().filter(|(node, made)| made.whole && made.is_file && lasting(**node));
        let mut outputs: Vec<_> = made.map(|(node, made)| (*node, made.makers.clone())).collect();
        outputs.sort_by_key(|(node, _)| *node);
        outputs
    }
}
