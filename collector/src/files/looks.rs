//! Calls that only look at a path, or that fail. `docs/recording.md` lists what each depends on.

use std::io::ErrorKind;

use rtrace_model::{AccessKind, Need};
use rtrace_tracer::{Found, Inode, Lookup, View};

use super::state::{Files, entry};
use super::tree::NodeId;
use crate::observation::Seen;

impl Files {
    pub(super) fn look(&mut self, lookup: &Lookup, found: Found, view: Option<&View>) {
        let is_there = matches!(
            found,
            Found::Inode(_)
                | Found::Something
                | Found::Permissions
                | Found::Forbidden
                | Found::Members
        );
        let node = self.named(lookup, view, !is_there);
        match found {
            Found::Inode(inode) => self.look_at(node, entry(inode)),
            Found::Something => self.look_at(node, Seen::Exists { permissions: false }),
            // Behind a closed folder, as of another user's on the `PATH`, nothing need be there.
            Found::Forbidden if self.look_fails_with(node, ErrorKind::PermissionDenied) => {
                self.look_in_vain(node, Found::Unclear, view)
            }
            Found::Permissions | Found::Forbidden => {
                self.look_at(node, Seen::Exists { permissions: true })
            }
            Found::Members => self.depend(node, AccessKind::List, Seen::Needed(Need::EveryMember)),
            Found::NoFolderForIt => {
                self.look_in_vain(self.tree[node].parent, Found::Unclear, view);
                self.look_in_vain(node, Found::Unclear, view);
            }
            Found::Missing | Found::NotAFolder | Found::Unclear => {
                self.look_in_vain(node, found, view)
            }
        }
    }

    pub(super) fn look_at(&mut self, node: NodeId, seen: Seen) {
        if matches!(seen, Seen::Inode(_)) {
            self.read_what_began_empty(node);
        }
        self.depend(node, AccessKind::Stat, seen);
    }

    /// A call can fail for a file that exists: it is no folder, or its interpreter is missing.
    fn look_in_vain(&mut self, node: NodeId, found: Found, view: Option<&View>) {
        if self.made.contains_key(&node) {
            return self.depend(node, AccessKind::Stat, Seen::Exists { permissions: false });
        }
        let is_own_doing = self.tree.version(node) > 0 || self.was_made(self.tree[node].parent);
        if is_own_doing {
            // The run removed it, or made the folder. That needed the tree to be as it was.
            self.use_new_folder(self.tree[node].parent);
            return self.depend(node, AccessKind::Absent, Seen::Nothing);
        }
        let there =
            self.counts_fully(node).then(|| self.tree.os_path(node).symlink_metadata().ok());
        let seen = Seen::Exists { permissions: true };
        match there.flatten().map(|there| Inode::from(&there)) {
            Some(inode)
                if found != Found::NotAFolder
                    && inode.is_file()
                    && inode.mode & 0o111 != 0
                    && inode.changed < self.started =>
            {
                self.run_chain(node, None, b"", view);
            }
            Some(inode) if inode.changed < self.started || found == Found::Unclear => {
                self.depend(node, AccessKind::Stat, seen)
            }
            // The run may have changed or removed it since this call.
            _ if found != Found::Missing && self.tree.is_tracked(node) => {
                self.depend(node, AccessKind::Stat, seen)
            }
            _ if found == Found::NotAFolder
                || found == Found::Unclear
                    && self.look_fails_with(node, ErrorKind::NotADirectory) =>
            {
                self.depend(node, AccessKind::Absent, Seen::Needed(Need::BelowFile))
            }
            _ => self.depend(node, AccessKind::Absent, Seen::Nothing),
        }
    }

    fn look_fails_with(&self, node: NodeId, kind: ErrorKind) -> bool {
        let error =
            self.counts_fully(node).then(|| self.tree.os_path(node).symlink_metadata().err());
        error.flatten().is_some_and(|error| error.kind() == kind)
    }
}
