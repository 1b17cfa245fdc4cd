//! The run's own changes: who made each file, and where a moved one came from.

use rtrace_index::AccessKind;
use rtrace_tracer::Inode;

use super::tree::{NodeId, State};
use super::zone::Zone;
use super::{Effect, Files, Touch};
use crate::attribution::Maker;
use crate::ledger::Seen;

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
    /// For a folder from before the run, where it was.
    pub moved_from: Option<NodeId>,
}

impl Files {
    fn note_write(&mut self, node: NodeId, created: bool) {
        if self.counts_fully(node) {
            let (kind, seen) = (AccessKind::Write, Seen::Written { created });
            self.effects.push(Effect::Touch(Touch {
                node,
                kind,
                seen,
                generated: false,
                now_at: None,
            }));
        }
    }

    /// The name now stands for something else, or for nothing.
    fn reset(&mut self, node: NodeId, state: State, made: Option<Made>) {
        self.tree[node].version += 1;
        self.tree[node].state = state;
        match made.filter(|_| self.tree[node].zone != Zone::Volatile) {
            Some(made) => self.made.insert(node, made),
            None => self.made.remove(&node),
        };
    }

    pub(super) fn create(
        &mut self,
        node: NodeId,
        state: State,
        is_file: bool,
        created: bool,
        by: &Maker,
    ) {
        let makers = if is_file { vec![by.clone()] } else { Vec::new() };
        self.reset(node, state, Some(Made { makers, whole: true, is_file, ..Made::default() }));
        self.note_write(node, created);
        if is_file && matches!(self.tree[node].zone, Zone::Project | Zone::Outside) {
            self.effects.push(Effect::Lasting);
        }
    }

    /// An open has created a file that it would otherwise have used, as for a database or a log.
    pub(super) fn began_empty(&mut self, node: NodeId, readable: bool) {
        if let Some(made) = self.made.get_mut(&node) {
            made.began_empty = true;
        }
        if readable {
            self.read_what_began_empty(node);
        }
    }

    /// The reader of such a file would see something else if the project gained one there.
    pub(super) fn read_what_began_empty(&mut self, node: NodeId) {
        if self.counts_fully(node) && self.made.get(&node).is_some_and(|made| made.began_empty) {
            let (kind, seen) = (AccessKind::Absent, Seen::Nothing);
            let touch = Touch { node, kind, seen, generated: false, now_at: None };
            self.effects.push(Effect::Touch(touch));
        }
    }

    pub(super) fn update(&mut self, node: NodeId, before: Option<Inode>, by: &Maker) {
        if self.tree[node].zone == Zone::Volatile {
            return;
        }
        let before = before.filter(|before| before.changed < self.started);
        let made = self.made.entry(node).or_insert_with(|| Made {
            before,
            is_file: true,
            ..Made::default()
        });
        if made.is_file && !made.makers.iter().rev().take(8).any(|known| known.is(by)) {
            made.makers.push(by.clone());
        }
        self.note_write(node, false);
    }

    pub(super) fn remove(&mut self, node: NodeId) {
        if !self.made.contains_key(&node) {
            // It would have failed, had the file not been there.
            self.depend(node, AccessKind::Stat, Seen::Exists { permissions: false });
        }
        self.note_write(node, false);
        self.reset(node, State::Plain, None);
    }

    /// A rename or a hard link. `moves` says whether the source is gone afterwards.
    pub(super) fn carry(&mut self, from: NodeId, to: NodeId, moves: bool, by: &Maker) {
        let carried = self.take(from, to, by);
        if moves {
            self.move_children(from, to);
            self.note_write(from, false);
            self.reset(from, State::Plain, None);
        }
        self.put(to, carried);
    }

    pub(super) fn exchange(&mut self, one: NodeId, other: NodeId, by: &Maker) {
        let (first, second) = (self.take(one, other, by), self.take(other, one, by));
        let aside = self.tree.child(self.tree.transient, b"exchange");
        for (from, to) in [(one, aside), (other, one), (aside, other)] {
            self.move_children(from, to);
        }
        self.put(other, first);
        self.put(one, second);
    }

    /// Records the use of a source, and returns what its new name stands for.
    fn take(&mut self, from: NodeId, to: NodeId, by: &Maker) -> (State, Made) {
        let state = self.tree[from].state.clone();
        if let Some(mut made) =
            self.made.get(&from).filter(|made| made.whole || !made.is_file).cloned()
        {
            made.makers.extend(made.is_file.then(|| by.clone()));
            return (state, Made { began_empty: false, ..made });
        }
        let arrived = self.tree[to]
            .zone
            .can_be_probed()
            .then(|| self.tree.os_path(to).symlink_metadata().ok());
        let arrived = arrived.flatten();
        if arrived.as_ref().is_some_and(|found| found.is_dir()) {
            self.depend(from, AccessKind::Stat, Seen::Exists { permissions: false });
            self.any_folder_moved = true;
            return (state, Made { moved_from: Some(from), ..Made::default() });
        }
        if arrived.is_some() || self.tree[from].zone != Zone::Temporary {
            self.depend_on_moved(from, AccessKind::Read, Seen::Moved, Some(to));
        }
        (state, Made { makers: vec![by.clone()], whole: true, is_file: true, ..Made::default() })
    }

    fn put(&mut self, node: NodeId, (state, made): (State, Made)) {
        let lasting = made.is_file && matches!(self.tree[node].zone, Zone::Project | Zone::Outside);
        self.effects.extend(lasting.then_some(Effect::Lasting));
        self.reset(node, state, Some(made));
        self.note_write(node, true);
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

    /// The regular files that the run made, and who made them.
    pub fn outputs(&self) -> Vec<(NodeId, Vec<Maker>)> {
        let lasting = |node: NodeId| self.tree[node].zone.can_be_probed();
        let made =
            self.made.iter().filter(|(node, made)| made.whole && made.is_file && lasting(**node));
        let mut outputs: Vec<_> = made.map(|(node, made)| (*node, made.makers.clone())).collect();
        outputs.sort_by_key(|(node, _)| *node);
        outputs
    }
}
