//! A JVM's accesses to the files of its class path.

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_collector::{Actor, Charge, Decision, NodeId, ProcessId, Rule, Run, ScopeEntry};
use rtrace_model::{AccessKind, FactId, is_named};

use super::state::{Keepers, State};
use super::uses::{ClassFile, Uses};
use crate::jvm::bytecode::{Part, Question};
use crate::jvm::downloads::is_downloaded;
use crate::jvm::messages::{Usage, UsedEntry};
use crate::shared::deferred::Deferred;

const LOOKUP: Rule = Rule {
    name: "class-lookup",
    reason: "that a class loader finds a file says nothing of what went into it",
};
const LOADING: Rule = Rule {
    name: "class-load",
    reason: "it counts whole, unless the agent tells which of its classes and entries are used",
};

/// What the agent says of a read that is about to come.
#[derive(Clone)]
pub struct Reading {
    pub keepers: Keepers,
    /// It is of a class file, and only for the annotations and the members.
    pub is_scan: bool,
}

/// Where charges go.
pub struct Books<'a> {
    pub run: &'a mut Run,
    pub process: ProcessId,
    pub uses: &'a mut Uses,
    pub state: &'a mut State,
}

impl Books<'_> {
    pub fn charge(&mut self, item: ScopeEntry, keepers: &Keepers) {
        self.state.charge(self.run, self.process, item, keepers);
    }

    pub fn ask(&mut self, question: Question, charges: &[Charge], keepers: &Keepers) {
        let item = self.uses.of_accesses(self.run, question, charges);
        self.charge(item, keepers);
    }

    pub fn use_class(
        &mut self,
        class: &ClassFile,
        part: Part,
        method: &BString,
        keepers: &Keepers,
    ) {
        let item = self.uses.of_class(self.run, class, part, method);
        self.charge(item, keepers);
    }
}

#[derive(Default)]
pub struct Accesses {
    /// `None` until the agent has said. Until then all accesses wait.
    places: Option<Places>,
    early: Vec<Charge>,
    /// What the JVM listed and looked at as it started.
    scanned: Vec<Charge>,
    deferred: Deferred,
    /// The archive that each thread is about to open, to read it by entries.
    opening: HashMap<u32, NodeId>,
    reading: HashMap<u32, (NodeId, Reading)>,
    /// The facts of the archives that were opened so.
    archives: HashMap<NodeId, FactId>,
    /// The entries that were read, and have not turned out to be classes that were loaded.
    entries: Vec<(NodeId, BString)>,
    /// The names that were looked for in a folder in vain.
    sought: Vec<BString>,
    misses: Vec<Charge>,
}

struct Places {
    all: HashSet<NodeId>,
    /// The folders on the way to the libraries, whose names hold their versions.
    above: HashSet<NodeId>,
}

impl Places {
    /// The place that a node lies in, and its name there.
    fn find(&self, run: &Run, node: NodeId) -> Option<(NodeId, String)> {
        let tree = &run.files.tree;
        let place =
            std::iter::once(node).chain(tree.ancestors(node)).find(|it| self.all.contains(it))?;
        let (path, start) = (tree.path(node), tree.path(place).len());
        Some((place, path.get(start + 1..).unwrap_or_default().to_str_lossy().into()))
    }
}

impl Accesses {
    pub fn launch(&mut self, books: &mut Books, places: Vec<NodeId>) {
        let tree = &books.run.files.tree;
        let above =
            places.iter().flat_map(|it| tree.ancestors(*it)).filter(|it| !tree.is_in_root(*it));
        let places = Places { above: above.collect(), all: places.into_iter().collect() };
        // It goes through a module's folder only for the packages, and starts whichever tests run.
        let (of_modules, others): (Vec<_>, _) =
            self.scanned.drain(..).partition(|it| places.find(books.run, it.node).is_some());
        self.places = Some(places);
        books.ask(Question::new(Part::Places, ""), &of_modules, &Keepers::PROCESS);
        for charge in [others, std::mem::take(&mut self.early)].concat() {
            self.charge(books, charge, &Keepers::PROCESS);
        }
    }

    /// For one that [`defer_early`] has kept.
    pub fn decide_early(&mut self, books: &mut Books, by: Actor, charge: Charge) {
        let name = &books.run.files.tree[charge.node].name;
        if name.ends_with(b".jar") || is_runners(name) {
            self.decide(books, by, charge);
        } else {
            self.scanned.push(charge);
        }
    }

    pub fn expect_archive(&mut self, thread: u32, archive: NodeId) {
        self.opening.insert(thread, archive);
    }

    pub fn expect_read(&mut self, thread: u32, file: NodeId, reading: Reading) {
        self.reading.insert(thread, (file, reading));
    }

    pub fn decide(&mut self, books: &mut Books, by: Actor, charge: Charge) -> Decision {
        let Charge { item, node, kind } = charge;
        let name = &books.run.files.tree[node].name;
        let (is_class, is_archive) = (name.ends_with(b".class"), name.ends_with(b".jar"));
        let is_handed_over = kind != AccessKind::Write && is_runners(name);
        let is_opening = self.opening.get(&by.thread) == Some(&node);
        let reading = self.reading.get(&by.thread).filter(|it| it.0 == node).map(|it| it.1.clone());
        // A file's origins come before it.
        if let (ScopeEntry::Fact(_), AccessKind::Read) = (item, kind) {
            self.opening
                .remove(&by.thread)
                .filter(|it| *it != node)
                .map(|it| self.opening.insert(by.thread, it));
            self.reading.retain(|thread, it| *thread != by.thread || it.0 != node);
        }
        match (item, kind, reading) {
            // The launch has all that the build put there.
            _ if is_handed_over => {
                books.ask(Question::new(Part::Places, ""), &[charge], &Keepers::PROCESS)
            }
            (ScopeEntry::Use(..), AccessKind::Stat, _) if is_class || is_archive => {
                return Decision::Drop(&LOOKUP);
            }
            (ScopeEntry::Fact(_), AccessKind::Read, Some(Reading { keepers, is_scan: true })) => {
                self.deferred.add(charge);
                let found = self.places.as_ref().and_then(|it| it.find(books.run, node));
                if let Some(class) =
                    found.and_then(|(place, name)| self.claim_class(books, place, name.into()))
                {
                    books.use_class(&class, Part::Fixtures, &BString::default(), &keepers);
                }
            }
            (_, AccessKind::Read, _) if is_class => self.deferred.add(charge),
            (ScopeEntry::Use(..), AccessKind::Read, _) if is_opening => self.deferred.add(charge),
            (ScopeEntry::Fact(file), AccessKind::Read, _) if is_opening => {
                let mut charges = self.deferred.claim_all(node).unwrap_or_default();
                charges.push(charge);
                self.archives.insert(node, file);
                books.uses.spare_whole(books.run, by.process, file, &charges);
                let names = UsedEntry { file, entry: None, usage: Usage::Names };
                let item =
                    books.uses.of_entry(books.run, names, Question::new(Part::Places, ""), node);
                books.charge(item, &Keepers::PROCESS);
            }
            (ScopeEntry::Fact(look), AccessKind::Stat, _)
                if is_archive && self.places.is_none() =>
            {
                let item = books.uses.of_archive(books.run, look, node);
                books.charge(item, &Keepers::PROCESS);
            }
            (_, AccessKind::Write, _) => return Decision::Charge,
            _ if self.places.is_none() => self.early.push(charge),
            (_, AccessKind::Read, Some(reading)) => self.charge(books, charge, &reading.keepers),
            _ => self.charge(books, charge, &Keepers::PROCESS),
        }
        Decision::Defer(&LOADING)
    }

    /// With the question that speaks for it, if it is to the class path.
    fn charge(&mut self, books: &mut Books, charge: Charge, keepers: &Keepers) {
        let places = self.places.as_ref();
        let is_above = places.is_some_and(|it| it.above.contains(&charge.node))
            && charge.kind == AccessKind::Stat;
        let found = places.and_then(|it| it.find(books.run, charge.node));
        let Some((place, name)) = found.or(is_above.then_some((charge.node, String::new()))) else {
            return books.charge(charge.item, keepers);
        };
        let is_library = name.is_empty() && books.run.files.tree[place].name.ends_with(b".jar");
        let part = match charge.kind {
            // A project's archive that was not read by entries counts whole.
            AccessKind::Read
                if is_library
                    && !is_downloaded(&books.run.files.tree.os_path(place))
                    && books.run.files.tree.is_in_root(place) =>
            {
                None
            }
            AccessKind::Read | AccessKind::Stat if is_library || name.is_empty() => {
                Some(Part::Places)
            }
            AccessKind::Absent if name.is_empty() => Some(Part::Places),
            AccessKind::Absent => {
                self.sought.push(name.as_str().into());
                return self.misses.push(charge);
            }
            AccessKind::Stat if name.ends_with(".class") => None,
            AccessKind::Stat => Some(Part::Exists),
            AccessKind::Read => Some(Part::Resource),
            AccessKind::List => Some(Part::Listing),
            _ => None,
        };
        match part {
            Some(Part::Places) => books.ask(Question::new(Part::Places, ""), &[charge], keepers),
            Some(part) => books.ask(Question::new(part, &name), &[charge], keepers),
            None => books.charge(charge.item, keepers),
        }
        // A file's size matters to the scope that looked, and not to all that come after it.
        if part == Some(Part::Exists) && books.run.processes[books.process].is_in_scope() {
            books.ask(Question::new(Part::Size, name), &[], &Keepers::default());
        }
    }

    pub fn charge_deferred(&mut self, books: &mut Books) {
        self.opening.clear();
        self.reading.clear();
        for (archive, entry) in std::mem::take(&mut self.entries) {
            self.use_entry(books, archive, entry, &Keepers::PROCESS);
        }
        let waiting = [&mut self.scanned, &mut self.early].map(std::mem::take).concat();
        for charge in [waiting, self.deferred.take()].concat() {
            self.charge(books, charge, &Keepers::PROCESS);
        }
        let mut sought = std::mem::take(&mut self.sought);
        sought.sort_unstable();
        sought.dedup();
        if !sought.is_empty() {
            let names = bstr::join("\n", sought).to_str_lossy().into_owned();
            books.ask(
                Question::new(Part::Sought, names),
                &std::mem::take(&mut self.misses),
                &Keepers::PROCESS,
            );
        }
    }

    fn use_entry(&mut self, books: &mut Books, archive: NodeId, entry: BString, keepers: &Keepers) {
        if let Some(&file) = self.archives.get(&archive) {
            let question = Question::new(Part::Resource, entry.to_str_lossy());
            let used = UsedEntry { file, entry: Some(entry), usage: Usage::Data };
            let item = books.uses.of_entry(books.run, used, question, archive);
            books.charge(item, keepers);
        }
    }

    /// With no reading, nothing is known of who wants it.
    pub fn read_entry(
        &mut self,
        books: &mut Books,
        thread: u32,
        archive: NodeId,
        entry: BString,
        reading: Option<Reading>,
    ) {
        // Java opens no archive that it has open already.
        self.opening.remove(&thread);
        match reading {
            Some(Reading { keepers, is_scan: false }) => {
                self.use_entry(books, archive, entry, &keepers)
            }
            Some(Reading { keepers, .. }) => {
                self.entries.push((archive, entry.clone()));
                let Some(class) = self.claim_class(books, archive, entry) else { return };
                books.use_class(&class, Part::Fixtures, &BString::default(), &keepers);
                // The scanner went through the archive's names, which leaves no other trace.
                for (end, _) in class.name.match_indices('/') {
                    books.ask(Question::new(Part::Listing, &class.name[..end]), &[], &keepers);
                }
            }
            None => self.entries.push((archive, entry)),
        }
    }

    /// Takes the read of a class file off the floor. One that is not claimed stays there whole.
    pub fn claim_class(
        &mut self,
        books: &mut Books,
        place: NodeId,
        entry: BString,
    ) -> Option<ClassFile> {
        let name = entry.strip_suffix(b".class")?.to_str_lossy().into_owned();
        if let Some(&file) = self.archives.get(&place) {
            let at = self.entries.iter().rposition(|read| read.0 == place && read.1 == entry)?;
            return Some(ClassFile { file, entry: Some(self.entries.remove(at).1), name, place });
        }
        let path = [&books.run.files.tree.path(place), b"/".as_slice(), &entry].concat();
        let node = books.run.files.node_of(path.into());
        let (file, charges) = self.deferred.claim(node, &[AccessKind::Read])?;
        books.uses.spare_whole(books.run, books.process, file, &charges);
        Some(ClassFile { file, entry: None, name, place })
    }
}

/// Whether it is one of the files through which Surefire or Gradle starts a JVM.
fn is_runners(name: &[u8]) -> bool {
    is_named(
        name,
        "surefire|surefirebooter*.jar|surefireargs*|surefire*tmp|gradle-worker-classpath*",
    )
}

/// For an access that comes before the agent has started.
pub fn defer_early(run: &Run, early: &mut Vec<Charge>, charge: Charge) -> Decision {
    let name = &run.files.tree[charge.node].name;
    let is_look = match charge.kind {
        AccessKind::Stat if name.ends_with(b".jar") => true,
        AccessKind::Stat | AccessKind::List => run.files.tree.is_in_root(charge.node),
        _ => false,
    };
    if !is_look && (charge.kind == AccessKind::Write || !is_runners(name)) {
        return Decision::Charge;
    }
    early.push(charge);
    Decision::Defer(&LOADING)
}
