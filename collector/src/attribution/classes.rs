//! Which of the project's classes, and which entries of its JARs, each test uses.

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use rtrace_model::{AccessKind, FactId, Relation, ScopeId, ScopeKind};

use super::Attribution;
use super::evidence::Access;
use super::held::{Held, fact_of};
use super::process::Process;
use crate::files::NodeId;
use crate::ledger::{Item, Message, Part, Usage};
use crate::marker::Class;

/// For a JVM whose agent watches classes.
#[derive(Default)]
pub struct Classes {
    held: Held,
    /// The archive that each thread is about to open, to read it by entries.
    opening: HashMap<u32, NodeId>,
    /// The file that each thread is about to read, with nothing that could keep it for a later test.
    alone: HashMap<u32, NodeId>,
    /// The facts of the archives that were opened so.
    archives: HashMap<NodeId, FactId>,
    /// The entries that were read, and have not turned out to be classes that were loaded.
    entries: Vec<(NodeId, BString)>,
    /// By the agent's numbers.
    loaded: HashMap<u32, Part>,
}

impl Attribution {
    pub(super) fn hold_class(&mut self, process: &Process, thread: u32, access: Access) -> bool {
        let (mut watched, (item, node, kind)) = (process.classes.borrow_mut(), access);
        let Some(classes) = watched.as_mut() else { return false };
        let name = &self.files.tree[node].name;
        let is_class = name.ends_with(b".class");
        match (item, kind) {
            // That a loader finds a file says nothing of what is in it.
            (Item::Use(..), AccessKind::Stat) => return is_class || name.ends_with(b".jar"),
            (_, AccessKind::Read) if is_class => classes.held.add(access),
            (Item::Use(..), AccessKind::Read) if classes.opening.get(&thread) == Some(&node) => {
                classes.held.add(access)
            }
            (Item::Fact(file), AccessKind::Read) if classes.opening.get(&thread) == Some(&node) => {
                classes.opening.remove(&thread);
                let mut accesses = classes.held.claim(node).unwrap_or_default();
                accesses.push(access);
                classes.archives.insert(node, file);
                drop(watched);
                self.set_whole_aside(process, file, &accesses);
                self.use_part(process, Part { file, entry: None, usage: Usage::Names }, true);
            }
            (_, AccessKind::Read) if classes.alone.get(&thread) == Some(&node) => {
                // A file's origins come before it.
                if matches!(item, Item::Fact(_)) {
                    classes.alone.remove(&thread);
                }
                self.charge_for_now(process, item);
            }
            _ => return false,
        }
        true
    }

    pub(super) fn release_classes(&mut self, process: &Process) {
        let mut watched = process.classes.borrow_mut();
        let Some(classes) = watched.as_mut() else { return };
        classes.opening.clear();
        classes.alone.clear();
        let data = classes.entries.drain(..).filter_map(|(archive, entry)| {
            Some(Part {
                file: *classes.archives.get(&archive)?,
                entry: Some(entry),
                usage: Usage::Data,
            })
        });
        let (data, held) = (Vec::from_iter(data), classes.held.take());
        drop(watched);
        data.into_iter().for_each(|part| self.use_part(process, part, true));
        held.into_iter().for_each(|access| self.charge_unheld(process, access));
    }

    pub(super) fn archive_opens(&mut self, process: &Process, thread: u32, file: BString) {
        let node = self.nodes_of(file)[0];
        process.classes.borrow_mut().iter_mut().for_each(|it| _ = it.opening.insert(thread, node));
    }

    pub(super) fn reads_alone(&mut self, process: &Process, thread: u32, file: BString) {
        let node = self.nodes_of(file)[0];
        process.classes.borrow_mut().iter_mut().for_each(|it| _ = it.alone.insert(thread, node));
    }

    pub(super) fn entry_read(
        &mut self,
        process: &Process,
        thread: u32,
        (archive, entry): (BString, BString),
        alone: bool,
    ) {
        let (node, mut watched) = (self.nodes_of(archive)[0], process.classes.borrow_mut());
        let Some(classes) = watched.as_mut() else { return };
        // Java opens no archive that it has open already.
        classes.opening.remove(&thread);
        match classes.archives.get(&node).copied().filter(|_| alone) {
            Some(file) => {
                self.use_part(process, Part { file, entry: Some(entry), usage: Usage::Data }, false)
            }
            None => classes.entries.push((node, entry)),
        }
    }

    /// A class that is not claimed here stays on the floor as the file or entry that was read.
    pub(super) fn class_loaded(&mut self, process: &Process, class: Class) {
        let in_folder = [&class.from, b"/".as_slice(), &class.entry].concat();
        let place = self.nodes_of(class.from)[0];
        let archive =
            process.classes.borrow().as_ref().and_then(|it| it.archives.get(&place).copied());
        let class_file = archive.is_none().then(|| self.nodes_of(in_folder.into())[0]);
        let mut watched = process.classes.borrow_mut();
        let Some(classes) = watched.as_mut() else { return };
        let found = match class_file {
            Some(node) => classes.held.claim(node).and_then(|accesses| {
                let Some(file) = fact_of(&accesses, &[AccessKind::Read]) else {
                    accesses.into_iter().for_each(|access| classes.held.add(access));
                    return None;
                };
                self.set_whole_aside(process, file, &accesses);
                Some((file, None))
            }),
            None => {
                let is_it = |read: &(NodeId, BString)| read.0 == place && read.1 == class.entry;
                let read = classes.entries.iter().rposition(is_it);
                archive.zip(read.map(|at| Some(classes.entries.remove(at).1)))
            }
        };
        let Some((file, entry)) = found else { return };
        let usage = if class.keeps_state { Usage::Memory } else { Usage::Code };
        classes.loaded.insert(class.number, Part { file, entry: entry.clone(), usage });
        drop(watched);
        // Reflection needs no code of a class to run. The runner loads all test classes that way.
        if !class.has_tests {
            self.use_part(process, Part { file, entry, usage: Usage::Members }, true);
        }
    }

    pub(super) fn class_called(&mut self, process: &Process, number: u32, shared: bool) {
        let part = process.classes.borrow().as_ref().and_then(|it| it.loaded.get(&number).cloned());
        part.into_iter().for_each(|part| self.use_part(process, part, shared));
    }

    fn set_whole_aside(&mut self, process: &Process, file: FactId, accesses: &[Access]) {
        let (whole, _) = self.whole(file, ScopeKind::Class, accesses);
        process.spare(Item::Use(whole, Relation::Floor));
    }

    fn use_part(&mut self, process: &Process, part: Part, shared: bool) {
        let whole = self.wholes[&part.file];
        let scope = *self.parts.entry(part).or_insert_with_key(|part| {
            let file = || self.files.tree[self.ledger.node_of(part.file)].name.to_vec();
            let name = part.entry.clone().map_or_else(file, Vec::from);
            let scope: ScopeId =
                self.ledger.scope(ScopeKind::Class, name.replace(".class", "").into());
            self.ledger.messages.push(Message::Part { scope, whole, part: part.clone() });
            scope
        });
        match shared {
            true => self.charge_for_good(process, Item::Use(scope, Relation::Declared)),
            false => self.charge_for_now(process, Item::Use(scope, Relation::Declared)),
        }
    }
}
