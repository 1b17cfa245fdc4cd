//! Maven and Gradle compile and copy in the process that also launches the tests.
//!
//! So each test would inherit every source and resource. What these tools touch only to build is
//! set aside here, and `fingerprints::jvm` leads from each class or copy back to its own sources.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};
use indexmap::IndexMap;
use rtrace_model::{AccessKind, ScopeId, ScopeKind, is_use};
use rtrace_runners::Steps;
use rtrace_tracer::{Address, Exec};

use super::Attribution;
use super::channels::Channel;
use super::process::{Maker, Process};
use crate::checkout::Checkout;
use crate::files::{Effect, NodeId, Touch};
use crate::jvm_layout::{self, Place, has_extension, is_archive};
use crate::ledger::{Message, Seen};

/// DNS and the web, which a build uses to download.
const DOWNLOAD_PORTS: [u16; 3] = [53, 80, 443];

/// With whether the run made the file.
type Access = (NodeId, AccessKind, Seen, bool);

#[derive(Default)]
pub struct JvmBuilds {
    has_begun: bool,
    checkout: Option<Checkout>,
    gradle_homes: HashSet<PathBuf>,
    /// `None` for Gradle's own state.
    places: HashMap<NodeId, Option<Rc<(PathBuf, Place)>>>,
    /// The threads whose next read only checks a file.
    pub checking: HashSet<u32>,
    undecided: IndexMap<Access, Rc<Process>>,
    aside: IndexMap<Access, Rc<Process>>,
    /// Stands for what was set aside, once something depends on that.
    scope: Option<ScopeId>,
    reads: HashMap<NodeId, u32>,
    /// The sources whose copies a tool has written.
    copied: HashSet<PathBuf>,
    /// The source sets that are built into the usual folders.
    mirrored: HashSet<PathBuf>,
    checked: HashSet<PathBuf>,
    /// A tool has talked to a server or a test, and may have passed on anything.
    talks: bool,
}

impl Process {
    pub fn builds_in_process(&self) -> bool {
        self.steps() == Some(Steps::InProcess)
    }
}

impl Attribution {
    pub(super) fn note_jvm_build(&mut self, process: &Process, exec: &Exec) {
        if process.builds_in_process() {
            self.jvm.has_begun = true;
            let named = exec.arguments.windows(2).filter_map(|pair| match pair[0].as_slice() {
                b"-g" | b"--gradle-user-home" => Some(pair[1].as_slice()),
                _ => (pair[1].strip_prefix(b"--gradle-user-home="))
                    .or(pair[1].strip_prefix(b"-Dgradle.user.home=")),
            });
            for home in named.chain(exec.variable("GRADLE_USER_HOME")).filter(|it| !it.is_empty()) {
                let home =
                    Path::new(OsStr::from_bytes(&exec.lookup.base)).join(OsStr::from_bytes(home));
                let home = home.canonicalize().or_else(|_| std::path::absolute(home));
                let root = self.files.tree.os_path(self.files.tree.root);
                self.jvm.gradle_homes.extend(home.ok().filter(|home| !root.starts_with(home)));
            }
        }
    }

    fn jvm_place(&mut self, node: NodeId) -> Option<Rc<(PathBuf, Place)>> {
        let (tree, homes) = (&self.files.tree, &self.jvm.gradle_homes);
        let checkout =
            self.jvm.checkout.get_or_insert_with(|| Checkout::at(tree.os_path(tree.root)));
        let find = || {
            let (root, path) = (checkout.root(), tree.os_path(node));
            let place = jvm_layout::place(checkout, &path);
            let is_home = |folder: &&Path| {
                homes.contains(*folder) || folder.ends_with(".gradle") && !root.starts_with(folder)
            };
            let inner =
                path.ancestors().find(is_home).and_then(|home| path.strip_prefix(home).ok());
            let is_state = matches!(place, Place::Elsewhere)
                && inner.is_some_and(jvm_layout::is_gradle_state)
                && !checkout.tracks(&path);
            (!is_state).then(|| Rc::new((path, place)))
        };
        self.jvm.places.entry(node).or_insert_with(find).clone()
    }

    /// Returns true if the effect is not to be charged now.
    pub(super) fn set_aside(
        &mut self,
        process: &Rc<Process>,
        thread: u32,
        effect: &mut Effect,
    ) -> bool {
        let (node, kind) = match *effect {
            _ if !self.jvm.has_begun => return false,
            Effect::Touch(Touch { node, kind, .. }) | Effect::Origin { node, kind, .. } => {
                (node, kind)
            }
            _ => return false,
        };
        let only_checks = kind == AccessKind::Read
            && matches!(effect, Effect::Touch(_))
            && self.jvm.checking.remove(&thread);
        let Some(found) = self.jvm_place(node) else { return true };
        let ((path, place), is_tool) = (&*found, process.builds_in_process());
        if matches!(place, Place::Record) && kind != AccessKind::Write {
            return is_tool || !is_use(kind);
        }
        if !is_tool {
            return false;
        }
        self.note_progress(path, place, kind);
        let touch = match effect {
            _ if !process.is_free() => return false,
            Effect::Touch(touch) => touch,
            _ => return matches!(place, Place::Built(_)) && has_extension(path, &["class"]),
        };
        let is_aside = match (place, kind) {
            (_, AccessKind::Write | AccessKind::Link | AccessKind::Exec | AccessKind::Load) => {
                false
            }
            (Place::Source(_), _) => true,
            // What something else has put there may end up in a JAR.
            (Place::Built(mirror), AccessKind::Read) => {
                touch.generated
                    || has_extension(path, &["class"])
                    || mirror.places().any(|source| source.exists())
            }
            (Place::BuildFolder, AccessKind::Read) => {
                only_checks || is_archive(path) || has_extension(path, &["java"])
            }
            (Place::Built(_) | Place::BuildFolder, _) => true,
            _ => false,
        };
        if is_aside && only_checks {
            touch.kind = AccessKind::Stat;
        }
        // These tools look at a file's time to learn whether its content has changed.
        let is_file = matches!(touch.seen, Seen::Inode(inode) if inode.is_file());
        let tree = &self.files.tree;
        let is_own = || tree.ancestors(node).any(|folder| folder == tree.root);
        if touch.kind == AccessKind::Stat && is_file && !touch.generated && is_own() {
            touch.seen = Seen::Timestamp;
        }
        if is_aside {
            *self.jvm.reads.entry(node).or_default() += u32::from(touch.kind == AccessKind::Read);
            let access = (node, touch.kind, touch.seen.clone(), touch.generated);
            self.jvm.undecided.entry(access).or_insert_with(|| process.clone());
        }
        is_aside
    }

    fn note_progress(&mut self, path: &Path, place: &Place, kind: AccessKind) {
        let checked = match place {
            Place::Built(mirror) => {
                self.jvm.mirrored.get_or_insert_with(mirror.set.as_path(), Path::to_owned);
                self.jvm.copied.extend(mirror.places().filter(|_| kind == AccessKind::Write));
                return;
            }
            Place::Source(set) if kind == AccessKind::List => set,
            Place::BuildFolder if is_archive(path) => path,
            _ => return,
        };
        if self.jvm.checked.insert(checked.into()) {
            self.ledger.messages.push(Message::UpToDate(checked.into()));
        }
    }

    /// Gives each tool back what it touched for some other end than to compile or copy.
    pub(super) fn settle_jvm_builds(&mut self) {
        if self.jvm.talks {
            let aside = std::mem::take(&mut self.jvm.aside);
            self.jvm.undecided.extend(aside);
        }
        for (access, tool) in std::mem::take(&mut self.jvm.undecided) {
            let (node, kind, ..) = access;
            let only_builds = match self.jvm_place(node).as_deref() {
                Some((_, Place::Source(set))) if !self.jvm.mirrored.contains(set) => false,
                Some((path, Place::Source(_)))
                    if kind == AccessKind::Read && !has_extension(path, &["java"]) =>
                {
                    self.jvm.copied.contains(path) && self.jvm.reads[&node] == 1
                }
                _ => true,
            };
            if only_builds && !self.jvm.talks {
                self.jvm.aside.insert(access, tool);
            } else {
                let fact = self.ledger.fact(touch(access), &self.files.tree);
                tool.remember(fact);
            }
        }
    }

    /// A scope for all that was set aside so far.
    pub(super) fn all_set_aside(&mut self) -> Option<ScopeId> {
        self.settle_jvm_builds();
        for ((node, kind, seen, generated), _) in std::mem::take(&mut self.jvm.aside) {
            // To copy a resource is not yet to use it.
            let is_copied = self.jvm_place(node).is_some_and(|it| self.jvm.copied.contains(&it.0));
            let access = match kind {
                AccessKind::Read if is_copied => {
                    (node, AccessKind::Stat, Seen::Timestamp, generated)
                }
                _ => (node, kind, seen, generated),
            };
            let new = || self.ledger.scope(ScopeKind::Process, "java".into());
            let scope = *self.jvm.scope.get_or_insert_with(new);
            let fact = self.ledger.fact(touch(access), &self.files.tree);
            self.ledger.add(scope, fact);
        }
        self.jvm.scope
    }

    /// As `inputs`. Nothing says which sources a tool made this file from, unless it is a class,
    /// a copy or an archive.
    pub(super) fn inputs_of_file(&mut self, node: NodeId, makers: &[Maker]) -> Vec<ScopeId> {
        let by_tool =
            |maker: &Maker| maker.process.as_ref().is_some_and(|it| it.builds_in_process());
        if !makers.iter().any(by_tool) {
            return self.inputs(makers);
        }
        self.settle_jvm_builds();
        let root = self.files.tree.os_path(self.files.tree.root);
        let is_opaque = self.jvm_place(node).as_deref().is_some_and(|(path, place)| {
            !matches!(place, Place::Built(_) | Place::Record)
                && path.starts_with(root)
                && !is_archive(path)
        });
        let aside = is_opaque.then(|| self.all_set_aside()).flatten();
        self.inputs(makers).into_iter().chain(aside).collect()
    }

    /// Whether a connection is between the parts of one build, which pass on nothing more by it.
    pub(super) fn is_within_jvm_build(
        &mut self,
        process: &Rc<Process>,
        address: &Address,
        server: Option<&Channel>,
    ) -> bool {
        let listener = server.and_then(|server| server.writers.borrow().first()?.process.clone());
        let Some(tool) = listener.filter(|listener| listener.builds_in_process()) else {
            self.jvm.talks |= process.builds_in_process()
                && match address {
                    Address::Network(to) => !DOWNLOAD_PORTS.contains(&to.port()),
                    Address::Path(lookup) => !lookup.name.ends_with(b"/nscd/socket"),
                    Address::Abstract(_) => true,
                };
            return false;
        };
        let is_part =
            process.builds_in_process() || process.lineage().any(|it| Rc::ptr_eq(&it, &tool));
        let is_within = is_part && process.maker().scopes.is_empty();
        self.jvm.talks |= !is_within;
        is_within
    }
}

fn touch((node, kind, seen, generated): Access) -> Touch {
    Touch { node, kind, seen, generated, now_at: None }
}
