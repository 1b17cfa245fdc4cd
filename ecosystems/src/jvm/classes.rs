//! Which of the project's classes, and which entries of its JARs, each test uses.

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use rtrace_collector::{
    Actor, Charge, Decision, Fields, Moment, NodeId, Observer, ProcessId, Rule, Run, ScopeEntry,
};
use rtrace_model::{AccessKind, FactId, Relation, ScopeId, ScopeKind};

use super::messages::{ScopeOfEntry, Usage, UsedEntry};
use crate::shared::deferred::{Deferred, WholeFiles};

const LOOKUP: Rule = Rule {
    name: "class-lookup",
    reason: "that a class loader finds a file says nothing of what went into it",
};
const LOADING: Rule = Rule {
    name: "class-load",
    reason: "it counts whole, unless the agent tells which of its classes and entries are used",
};

#[derive(Default)]
pub struct Classes {
    /// The JVMs whose agent watches classes.
    jvms: HashMap<ProcessId, Jvm>,
    scopes: Scopes,
}

#[derive(Default)]
struct Jvm {
    deferred: Deferred,
    /// The archive that each thread is about to open, to read it by entries.
    opening: HashMap<u32, NodeId>,
    /// The file that each thread is about to read, with nothing that could keep it for a later test.
    alone: HashMap<u32, NodeId>,
    /// The facts of the archives that were opened so.
    archives: HashMap<NodeId, FactId>,
    /// The entries that were read, and have not turned out to be classes that were loaded.
    entries: Vec<(NodeId, BString)>,
    /// By the agent's numbers.
    loaded: HashMap<u32, UsedEntry>,
}

/// All JVMs share these.
#[derive(Default)]
struct Scopes {
    files: WholeFiles,
    entries: HashMap<UsedEntry, ScopeId>,
}

impl Observer for Classes {
    fn notice(&mut self, run: &mut Run, moment: Moment) {
        match moment {
            Moment::Exec(process, _) | Moment::Exit(process) => _ = self.jvms.remove(&process),
            Moment::ChargeDeferred(process) => self
                .jvms
                .get_mut(&process)
                .into_iter()
                .for_each(|jvm| jvm.charge_deferred(run, &mut self.scopes, process)),
            _ => {}
        }
    }

    fn marker(&mut self, run: &mut Run, by: Actor, marker: &Fields) -> Result<bool, &'static str> {
        let (verb, process) = (marker.verb(), &mut run.processes[by.process]);
        let number = match verb {
            b"classes" | b"archive" | b"alone" | b"entry" => 0,
            b"class" => marker.number("object")?,
            b"called" if marker.text("at").is_empty() => marker.number("object")?,
            _ => return Ok(false),
        };
        // A JVM that a test starts belongs to that test, with all that it reads.
        if !process.is_unowned() || run.settings.is_build() {
            return Ok(true);
        }
        if verb == b"classes" {
            process.plugin.reports_code = true;
            self.jvms.insert(by.process, Jvm::default());
        }
        let (Some(jvm), scopes) = (self.jvms.get_mut(&by.process), &mut self.scopes) else {
            return Ok(true);
        };
        match verb {
            b"archive" => _ = jvm.opening.insert(by.thread, run.files.node_of(marker.text("file"))),
            b"alone" => _ = jvm.alone.insert(by.thread, run.files.node_of(marker.text("file"))),
            b"entry" => jvm.read_entry(run, scopes, by, marker),
            b"class" => _ = jvm.load_class(run, scopes, by.process, number, marker),
            b"called" => {
                let class = jvm.loaded.get(&number).cloned().into_iter();
                class.for_each(|class| {
                    scopes.charge(run, by.process, class, marker.is_set("shared"))
                });
            }
            _ => {}
        }
        Ok(true)
    }

    fn decide_charge(&mut self, run: &mut Run, by: Actor, charge: Charge) -> Decision {
        let Some(jvm) = self.jvms.get_mut(&by.process) else { return Decision::Charge };
        let Charge { item, node, kind } = charge;
        let name = &run.files.tree[node].name;
        let (is_class, is_opening) =
            (name.ends_with(b".class"), jvm.opening.get(&by.thread) == Some(&node));
        match (item, kind) {
            (ScopeEntry::Use(..), AccessKind::Stat) => {
                return Decision::drop_if(is_class || name.ends_with(b".jar"), &LOOKUP);
            }
            (_, AccessKind::Read) if is_class => jvm.deferred.add(charge),
            (ScopeEntry::Use(..), AccessKind::Read) if is_opening => jvm.deferred.add(charge),
            (ScopeEntry::Fact(file), AccessKind::Read) if is_opening => {
                jvm.opening.remove(&by.thread);
                let mut charges = jvm.deferred.claim_all(node).unwrap_or_default();
                charges.push(charge);
                jvm.archives.insert(node, file);
                self.scopes.spare_whole(run, by.process, file, &charges);
                self.scopes.charge(
                    run,
                    by.process,
                    UsedEntry { file, entry: None, usage: Usage::Names },
                    true,
                );
            }
            (_, AccessKind::Read) if jvm.alone.get(&by.thread) == Some(&node) => {
                // A file's origins come before it.
                if matches!(item, ScopeEntry::Fact(_)) {
                    jvm.alone.remove(&by.thread);
                }
                run.charge_off_floor(by.process, item);
            }
            _ => return Decision::Charge,
        }
        Decision::Defer(&LOADING)
    }
}

impl Jvm {
    fn charge_deferred(&mut self, run: &mut Run, scopes: &mut Scopes, process: ProcessId) {
        self.opening.clear();
        self.alone.clear();
        for (archive, entry) in self.entries.drain(..) {
            if let Some(&file) = self.archives.get(&archive) {
                scopes.charge(
                    run,
                    process,
                    UsedEntry { file, entry: Some(entry), usage: Usage::Data },
                    true,
                );
            }
        }
        self.deferred.take().into_iter().for_each(|charge| run.charge_access(process, charge));
    }

    fn read_entry(&mut self, run: &mut Run, scopes: &mut Scopes, by: Actor, marker: &Fields) {
        let (archive, entry) = (run.files.node_of(marker.text("from")), marker.text("entry"));
        // Java opens no archive that it has open already.
        self.opening.remove(&by.thread);
        match self.archives.get(&archive).copied().filter(|_| marker.is_set("alone")) {
            Some(file) => scopes.charge(
                run,
                by.process,
                UsedEntry { file, entry: Some(entry), usage: Usage::Data },
                false,
            ),
            None => self.entries.push((archive, entry)),
        }
    }

    /// A class that is not claimed here stays on the floor as the file or entry that was read.
    fn load_class(
        &mut self,
        run: &mut Run,
        scopes: &mut Scopes,
        process: ProcessId,
        number: u32,
        marker: &Fields,
    ) -> Option<()> {
        let (from, name) = (marker.text("from"), marker.text("entry"));
        let place = run.files.node_of(from.clone());
        let (file, entry) = match self.archives.get(&place) {
            Some(archive) => {
                let at = self.entries.iter().rposition(|read| read.0 == place && read.1 == name)?;
                (*archive, Some(self.entries.remove(at).1))
            }
            None => {
                let node = run.files.node_of([&from, b"/".as_slice(), &name].concat().into());
                let (file, charges) = self.deferred.claim(node, &[AccessKind::Read])?;
                scopes.spare_whole(run, process, file, &charges);
                (file, None)
            }
        };
        let usage = if marker.is_set("state") { Usage::Memory } else { Usage::Code };
        self.loaded.insert(number, UsedEntry { file, entry: entry.clone(), usage });
        // Reflection needs no code of a class to run. The runner loads all test classes that way.
        if !marker.is_set("tests") {
            scopes.charge(run, process, UsedEntry { file, entry, usage: Usage::Members }, true);
        }
        Some(())
    }
}

impl Scopes {
    fn spare_whole(&mut self, run: &mut Run, process: ProcessId, file: FactId, charges: &[Charge]) {
        let (whole, _) = self.files.add(run, file, ScopeKind::Class, charges);
        run.processes[process].spare(ScopeEntry::Use(whole, Relation::Floor));
    }

    fn charge(&mut self, run: &mut Run, process: ProcessId, used: UsedEntry, is_shared: bool) {
        let whole = self.files.0[&used.file];
        let scope = *self.entries.entry(used).or_insert_with_key(|used| {
            let file = || run.files.tree[run.recording.node_of(used.file)].name.to_vec();
            let name = used.entry.clone().map_or_else(file, Vec::from);
            let scope = run.recording.scope(ScopeKind::Class, name.replace(".class", "").into());
            run.recording.tell_source_map(ScopeOfEntry { scope, whole, used: used.clone() });
            scope
        });
        match is_shared {
            true => run.charge_to_floor(process, ScopeEntry::Use(scope, Relation::Declared)),
            false => run.charge_off_floor(process, ScopeEntry::Use(scope, Relation::Declared)),
        }
    }
}
