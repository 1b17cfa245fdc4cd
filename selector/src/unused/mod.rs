//! Which files no test used, and how far that can be trusted.

pub mod candidates;
mod file;
mod sweeps;

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BStr, BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_model::{AccessKind, Graph, Need, Note, Outcome, Project, Recording, SetId, is_use};
use serde::Serialize;

use self::candidates::{Candidate, Newness};
pub use self::file::{File, Status, folders_of};
pub use self::sweeps::Sweep;
use crate::config::{Config, Paths};
use crate::select::servers;
use crate::walks::{Filtered, declared, sets_of};

#[derive(Default, Clone, Copy, Serialize)]
pub struct Totals {
    pub files: usize,
    pub bytes: u64,
    pub unused_files: usize,
    pub unused_bytes: u64,
}

/// The reasons why a file that is needed may look unused. The numbers count tests.
#[derive(Serialize)]
pub struct Evidence {
    pub failed: usize,
    pub skipped: usize,
    pub unknown: usize,
    pub with_gaps: usize,
    /// They talked to a server outside the run, which may have read any file.
    pub with_servers: usize,
    pub deselected: bool,
    pub interrupted: bool,
}

pub struct Audit<'a> {
    /// Sorted by path.
    pub files: Vec<File<'a>>,
    /// With how many tests each has.
    pub suites: BTreeMap<&'a BStr, usize>,
    pub sweeps: Vec<Sweep<'a>>,
    pub evidence: Evidence,
}

/// The recordings that tests point at, oldest first.
pub fn recordings_of_tests(graph: &Graph) -> Vec<&Recording> {
    let ids: HashSet<_> = graph.tests.iter().map(|test| test.recording).collect();
    let live = graph.live_recordings().into_iter().filter(|id| ids.contains(id));
    live.map(|id| &graph.recordings[id as usize]).collect()
}

impl<'a> Audit<'a> {
    /// `runs` are the recordings that count as evidence, oldest first.
    pub fn new(
        graph: &'a Graph,
        runs: &[&Recording],
        project: &Project,
        candidates: Vec<Candidate>,
        keep: &Paths,
    ) -> Self {
        let places: Vec<Option<usize>> = {
            let by_path: HashMap<_, _> =
                candidates.iter().map(|c| c.path.as_bstr()).zip(0..).collect();
            graph.paths.iter().map(|path| by_path.get(path).copied()).collect()
        };
        let newness = runs.first().map(|oldest| Newness::since(project, oldest));
        let file = |candidate: Candidate| File {
            newer: newness.as_ref().is_some_and(|newness| newness.includes(&candidate)),
            status: if keep.matches(&candidate.path) { Status::Kept } else { Status::Unused },
            path: candidate.path,
            bytes: candidate.bytes,
            suites: Vec::new(),
            looked_at: false,
            skipped_tests: BTreeSet::new(),
        };
        let mut files: Vec<File> = candidates.into_iter().map(file).collect();
        let accesses = |sets: Vec<SetId>| {
            let mut is_in = vec![false; graph.facts.len()];
            for set in sets {
                graph.sets[set as usize].iter().for_each(|fact| is_in[fact as usize] = true);
            }
            let facts = graph.facts.iter().zip(is_in).filter(|(_, is_in)| *is_in);
            facts.filter_map(|(fact, _)| Some((places[fact.path as usize]?, fact.kind)))
        };
        let whole_runs = runs.iter().filter_map(|run| Some(run.ending.as_ref()?.touched));
        for (place, _) in accesses(whole_runs.collect()).filter(|(_, kind)| is_use(*kind)) {
            files[place].status = Status::OutsideTests;
        }
        let mut suites = BTreeMap::new();
        for tests in graph.tests.chunk_by(|a, b| graph.suite(a) == graph.suite(b)) {
            let suite = graph.suite(&tests[0]);
            suites.insert(suite, tests.len());
            let routes = graph.reach(tests.iter().map(|test| test.scope));
            let sets = sets_of(graph, routes.iter().map(|route| route.scope));
            for (place, kind) in accesses(sets) {
                let file = &mut files[place];
                file.looked_at |= kind == AccessKind::Stat;
                if is_use(kind) && file.suites.last() != Some(&suite) {
                    file.status = Status::Used;
                    file.suites.push(suite);
                }
            }
        }
        keep_needed_folders(graph, &mut files);
        files.iter_mut().for_each(|file| file.newer &= file.status == Status::Unused);
        point_to_skipped_tests(graph, &mut files, &places);
        let sweeps = sweeps::find(graph, &files, &places);
        Self { files, suites, sweeps, evidence: Evidence::of(graph, project, runs) }
    }

    pub fn with_status(&self, status: Status) -> impl Iterator<Item = &File<'a>> {
        self.files.iter().filter(move |file| file.status == status)
    }

    pub fn used_only_by(&self, suite: &BStr) -> impl Iterator<Item = &File<'a>> {
        self.files.iter().filter(move |file| file.suites == [suite])
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        self.files.iter().for_each(|file| totals.add(file));
        totals
    }

    /// The folders that hold an unused file, each with the totals of all that is below it.
    pub fn folders(&self) -> BTreeMap<&BStr, Totals> {
        let mut folders: BTreeMap<&BStr, Totals> = BTreeMap::new();
        for file in &self.files {
            for folder in folders_of(&file.path) {
                folders.entry(folder.as_bstr()).or_default().add(file);
            }
        }
        folders.retain(|_, totals| totals.unused_files > 0);
        folders
    }

    /// The outermost folders in which every file is unused. `all` is every file of the project,
    /// since a folder may hold more than the audit was asked about.
    pub fn wholly_unused(&self, all: &[BString]) -> Vec<&BStr> {
        let unused: HashSet<_> = self.with_status(Status::Unused).map(|file| &file.path).collect();
        let others = all.iter().filter(|path| !unused.contains(path));
        let alive: HashSet<&[u8]> = others.flat_map(|path| folders_of(path)).collect();
        let outermost = unused.into_iter().filter_map(|path| {
            folders_of(path).take_while(|folder| !alive.contains(folder)).last().map(BStr::new)
        });
        outermost.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// Git keeps no empty folder. So where a run wrote into one, a file such as `.gitkeep` has to stay.
fn keep_needed_folders(graph: &Graph, files: &mut [File]) {
    let needed = graph.facts.iter().filter(|it| it.need == Some(Need::Folder) && it.was_tracked);
    for folder in needed.map(|fact| [graph.path(fact.path).as_bytes(), b"/"].concat()) {
        let start = files.partition_point(|file| file.path < folder);
        let count = files[start..].partition_point(|file| file.path.starts_with(&folder));
        let inside = &mut files[start..start + count];
        if inside.iter().all(|file| file.status == Status::Unused) {
            let smallest = inside.iter_mut().min_by_key(|file| file.bytes);
            smallest
                .into_iter()
                .for_each(|file| (file.status, file.looked_at) = (Status::OutsideTests, true));
        }
    }
}

/// A test is often skipped by a check in its module or fixture, so their looks count.
fn point_to_skipped_tests(graph: &Graph, files: &mut [File], places: &[Option<usize>]) {
    let looks = Filtered::new(graph, |fact| {
        let is_unused = |place: usize| files[place].status == Status::Unused;
        fact.kind == AccessKind::Stat && places[fact.path as usize].is_some_and(is_unused)
    });
    let skipped = graph.tests.iter().enumerate().filter(|(_, t)| t.outcome == Outcome::Skipped);
    for (position, test) in skipped {
        let facts = declared(graph, test.scope).into_iter().flat_map(|s| looks.facts_of(s));
        for place in facts.filter_map(|fact| places[fact.path as usize]) {
            files[place].skipped_tests.insert(position);
        }
    }
}

impl Totals {
    fn add(&mut self, file: &File) {
        self.files += 1;
        self.bytes += file.bytes;
        if file.status == Status::Unused {
            self.unused_files += 1;
            self.unused_bytes += file.bytes;
        }
    }
}

impl Evidence {
    fn of(graph: &Graph, project: &Project, runs: &[&Recording]) -> Self {
        let with = |outcome| graph.tests.iter().filter(|test| test.outcome == outcome).count();
        let gaps = graph.spread_gaps();
        let clients =
            servers::undeclared(graph, project, &Config::default()).into_values().flatten();
        let clients = graph.spread(clients, |_, _| true);
        let mut notes = runs.iter().flat_map(|run| &run.ending).flat_map(|ending| &ending.notes);
        Self {
            failed: with(Outcome::Failed),
            skipped: with(Outcome::Skipped),
            unknown: with(Outcome::Unknown),
            with_gaps: graph.tests.iter().filter(|t| gaps[t.scope as usize].is_some()).count(),
            with_servers: graph
                .tests
                .iter()
                .filter(|t| clients[t.scope as usize].is_some())
                .count(),
            deselected: notes.any(|note| note.code == Note::DESELECTED),
            interrupted: runs.iter().any(|run| !run.ended_normally()),
        }
    }

    /// Why the evidence is partial, in words. Empty if it is not.
    pub fn doubts(&self) -> Vec<String> {
        let counts = [
            (self.failed, "failed"),
            (self.skipped, "skipped"),
            (self.unknown, "with no outcome"),
            (self.with_gaps, "with a gap"),
            (self.with_servers, "with a server outside the run"),
        ];
        let counts = counts.into_iter().filter(|(tests, _)| *tests > 0).map(|(tests, what)| {
            format!("{tests} test{} {what}", if tests == 1 { "" } else { "s" })
        });
        let flags = [
            (self.deselected, "a run deselected tests"),
            (self.interrupted, "a run was interrupted"),
        ];
        counts.chain(flags.into_iter().filter(|(set, _)| *set).map(|(_, why)| why.into())).collect()
    }
}
