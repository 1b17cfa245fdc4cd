//! Hands each kind of call to the code that knows what it means.

use rtrace_model::AccessKind;
use rtrace_tracer::{Action, Created, Descriptor, Exec, File, Lookup, Opening, Target, View};

use super::effects::{Access, Effect};
use super::resolve;
use super::state::{Files, entry};
use super::tree::{NodeId, State};
use super::zone::Zone;
use crate::makers::Maker;
use crate::observation::Seen;

impl Files {
    /// `by` tells who is acting, should anything be written.
    pub(crate) fn handle(&mut self, action: &Action, view: Option<&View>, by: &dyn Fn() -> Maker) {
        match action {
            Action::Open { lookup, file, opening } => {
                let Some(node) = self.opened(lookup.as_ref(), &file.file, view) else { return };
                match *opening {
                    Opening { created: false, truncated: false, .. } => {
                        self.use_descriptor(node, file, by)
                    }
                    _ if !file.file.inode.is_file() => self.use_descriptor(node, file, by),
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
                } else {
                    self.left_out.note_place(node, &self.tree);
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

    pub(crate) fn exec(&mut self, exec: &Exec, view: Option<&View>) {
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

    /// The command only writes to the caller's log, so it does not matter where that lies.
    pub(crate) fn inherit_from_caller(&mut self, descriptor: &Descriptor, by: &dyn Fn() -> Maker) {
        let inode = descriptor.file.inode;
        if descriptor.readable || !descriptor.writable || !inode.is_file() {
            self.inherit(descriptor, None, by);
        } else if let Some(node) = self.opened(None, &descriptor.file, None) {
            self.update(node, Some(inode), &by());
        }
    }

    /// A descriptor that a process was started with.
    pub(crate) fn inherit(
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
                self.effects.push(Effect::Access(Access::Origin {
                    node,
                    kind: AccessKind::Read,
                    makers,
                }));
            }
            _ => self.use_descriptor(node, descriptor, by),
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

    fn use_descriptor(&mut self, node: NodeId, descriptor: &Descriptor, by: &dyn Fn() -> Maker) {
        let inode = descriptor.file.inode;
        if descriptor.readable && inode.is_file() {
            self.depend(node, AccessKind::Read, Seen::Inode(inode));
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
}
