//! Which methods, classes, libraries and resources each test of a JVM uses, by its agent's markers.

mod accesses;
mod state;
mod uses;

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use rtrace_collector::{Actor, Charge, Decision, Fields, Moment, Observer, ProcessId, Run};
use rtrace_model::{Names, Note};

use self::accesses::{Accesses, Books, Reading};
use self::state::{Keepers, State};
use self::uses::{ClassFile, Uses};
use super::bytecode::{ClassPath, Part, Question};
use super::jvms::{TEST_JVMS, is_jvm_with};
use super::messages::Launched;

const VERBS: &str = "classes launch archive alone entry library-entry class method library called shown \
                     lines initialiser initialised state roots keeps";

#[derive(Default)]
pub struct Jvms {
    watched: HashMap<ProcessId, Jvm>,
    /// What each JVM has touched of its class path as it started, before its agent could speak.
    starting: HashMap<ProcessId, Vec<Charge>>,
    count: u32,
}

struct Jvm {
    number: u32,
    tells_methods_apart: bool,
    accesses: Accesses,
    uses: Uses,
    state: State,
    /// By the agent's numbers.
    sites: HashMap<u32, Site>,
    /// The classes whose code has run in this stretch, and whether it has looked at a line number.
    have_run: HashSet<u32>,
    looks_at_lines: bool,
}

#[derive(Clone)]
enum Site {
    Class(ClassFile),
    /// With the number of its class.
    Method(u32, BString),
    Library(Question),
}

impl Observer for Jvms {
    fn notice(&mut self, run: &mut Run, moment: Moment) {
        match moment {
            Moment::Exec(process, exec) if is_jvm_with(exec, TEST_JVMS) => {
                self.watched.remove(&process);
                self.starting.insert(process, Vec::new());
            }
            Moment::Exec(process, _) | Moment::Exit(process) => {
                self.watched.remove(&process);
                self.starting.remove(&process);
            }
            Moment::ChargeDeferred(process) => {
                let early = self.starting.get_mut(&process).map(std::mem::take);
                early.into_iter().flatten().for_each(|it| run.charge_to_floor(process, it.item));
                if let Some(Jvm { accesses, uses, state, .. }) = self.watched.get_mut(&process) {
                    accesses.charge_deferred(&mut Books { run, process, uses, state });
                }
            }
            _ => {}
        }
    }

    fn marker(&mut self, run: &mut Run, by: Actor, marker: &Fields) -> Result<bool, &'static str> {
        let (verb, process) = (marker.verb(), &mut run.processes[by.process]);
        // A program's breakpoints have this verb too.
        if !VERBS.split_whitespace().any(|it| it.as_bytes() == verb)
            || !marker.text("at").is_empty()
        {
            return Ok(false);
        }
        // A JVM that a test starts belongs to that test, with all that it reads.
        if !process.is_unowned() || run.settings.is_build() {
            return Ok(true);
        }
        if verb == b"classes" {
            process.plugin.reports_code = true;
            self.count += 1;
            let mut jvm = Jvm::new(self.count, marker.text("detail") == "functions");
            let (uses, state) = (&mut jvm.uses, &mut jvm.state);
            let books = &mut Books { run, process: by.process, uses, state };
            for charge in self.starting.remove(&by.process).into_iter().flatten() {
                jvm.accesses.decide_early(books, by, charge);
            }
            self.watched.insert(by.process, jvm);
        }
        self.watched.get_mut(&by.process).map_or(Ok(()), |jvm| jvm.obey(run, by, marker))?;
        Ok(true)
    }

    fn decide_charge(&mut self, run: &mut Run, by: Actor, charge: Charge) -> Decision {
        let Some(Jvm { accesses, uses, state, .. }) = self.watched.get_mut(&by.process) else {
            let early = self.starting.get_mut(&by.process);
            let early = early.filter(|_| run.processes[by.process].is_unowned());
            return early.map_or(Decision::Charge, |it| accesses::defer_early(run, it, charge));
        };
        accesses.decide(&mut Books { run, process: by.process, uses, state }, by, charge)
    }
}

impl Jvm {
    fn new(number: u32, tells_methods_apart: bool) -> Self {
        let (accesses, state, sites, have_run, looks_at_lines) = Default::default();
        let uses = Uses::new(number);
        Self { number, tells_methods_apart, accesses, uses, state, sites, have_run, looks_at_lines }
    }

    fn obey(&mut self, run: &mut Run, by: Actor, marker: &Fields) -> Result<(), &'static str> {
        let keepers =
            Keepers { libraries: marker.numbers("under")?, is_shared: marker.is_set("shared") };
        let reading = || Reading { keepers: keepers.clone(), is_scan: marker.is_set("scanned") };
        let (process, none) = (by.process, BString::default());
        let books = &mut Books { run, process, uses: &mut self.uses, state: &mut self.state };
        let mut node = |key| books.run.files.node_of(marker.text(key));
        match marker.verb() {
            b"archive" => self.accesses.expect_archive(by.thread, node("file")),
            b"alone" => self.accesses.expect_read(by.thread, node("file"), reading()),
            b"entry" => {
                let (archive, reading) = (node("from"), marker.is_set("alone").then(reading));
                self.accesses.read_entry(books, by.thread, archive, marker.text("entry"), reading);
            }
            b"library-entry" => books.ask(
                Question::new(Part::Resource, marker.text("entry").to_string()),
                &[],
                &Keepers::PROCESS,
            ),
            b"launch" => {
                let launch = marker.launch(&books.run.settings.project);
                let paths = Vec::from_iter(
                    launch.places.iter().map(|it| books.run.settings.project.locate(it)),
                );
                let places = paths
                    .iter()
                    .map(|it| books.run.files.node_of(it.as_os_str().as_encoded_bytes().into()));
                let places = Vec::from_iter(places);
                let note = books.run.recording.note(Note::LAUNCH, launch.stored());
                books.run.processes[process].remember(note);
                books.run.recording.tell_source_map(Launched { jvm: self.number, places: paths });
                self.accesses.launch(books, places);
            }
            b"class" => {
                let place = node("from");
                let Some(class) = self.accesses.claim_class(books, place, marker.text("entry"))
                else {
                    return Ok(());
                };
                // Code can name a class and run none of it. The runner loads all test classes that way.
                if marker.is_set("sought") {
                    books.use_class(&class, Part::Named, &none, &Keepers::PROCESS);
                } else if !marker.is_set("tests") {
                    books.use_class(&class, Part::Loaded, &none, &Keepers::PROCESS);
                }
                self.sites.insert(marker.number("object")?, Site::Class(class));
            }
            b"method" => {
                let method = Site::Method(marker.number("class")?, marker.text("name"));
                self.sites.insert(marker.number("object")?, method);
            }
            b"library" => {
                let file = node("file");
                let question = ClassPath::library(&books.run.files.tree.os_path(file));
                books
                    .state
                    .library_names
                    .insert(marker.number("object")?, question.subject.clone());
                self.sites.insert(marker.number("object")?, Site::Library(question));
            }
            b"called" => marker
                .numbers("object")?
                .into_iter()
                .for_each(|it| self.call(run, process, it, &keepers)),
            b"shown" => {
                let part =
                    Part::named(&marker.text("part").to_string()).filter(|it| it.is_of_class());
                if let Some(Site::Class(class)) = self.sites.get(&marker.number("object")?) {
                    books.use_class(class, part.ok_or("the part is unknown")?, &none, &keepers);
                }
            }
            b"lines" => self.looks_at_lines = true,
            b"initialiser" => {
                if let Some(Site::Class(class)) = self.sites.get(&marker.number("object")?) {
                    books.state.begin_initialiser(books.run, marker.number("object")?, &class.name);
                } else {
                    books.state.begin_initialiser(books.run, marker.number("object")?, "a class");
                }
            }
            b"initialised" => self.state.end_initialiser(marker.number("object")?),
            b"state" => {
                self.state.inherit(run, process, &marker.numbers("inherits")?);
                for label in marker.numbers("label")? {
                    self.state.label(run, process, label, marker.text("name"));
                }
            }
            b"roots" => {
                let note = run
                    .recording
                    .note(Note::NAMED, Names::from_iter(marker.list("names")).stored());
                run.charge_off_floor(process, note);
            }
            b"keeps" => {
                let looks = std::mem::take(&mut self.looks_at_lines);
                for number in self.have_run.drain().filter(|_| looks) {
                    if let Some(Site::Class(class)) = self.sites.get(&number) {
                        books.use_class(class, Part::Resource, &none, &Keepers::default());
                    }
                }
                books.state.end_stretch(books.run, process, &keepers);
            }
            _ => {}
        }
        Ok(())
    }

    fn call(&mut self, run: &mut Run, process: ProcessId, number: u32, keepers: &Keepers) {
        let books = &mut Books { run, process, uses: &mut self.uses, state: &mut self.state };
        match self.sites.get(&number) {
            Some(Site::Method(class, method)) => {
                let Some(Site::Class(file)) = self.sites.get(class) else { return };
                self.have_run.insert(*class);
                let part = if self.tells_methods_apart { Part::Method } else { Part::AllMethods };
                books.use_class(file, part, method, keepers);
            }
            Some(Site::Library(question)) => {
                books.ask(question.clone(), &[], keepers);
                books.state.use_library(books.run, process, number);
            }
            class => {
                if let Some(Site::Class(class)) = class {
                    books.use_class(class, Part::Dispatch, &BString::default(), keepers);
                }
                books.state.use_class(books.run, process, number, keepers);
            }
        }
    }
}
