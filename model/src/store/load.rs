//! From frames to a graph.

use std::fs::File;
use std::hash::BuildHasher;
use std::path::Path;

use bstr::{BStr, BString, ByteSlice};
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::container::{self, HEADER_BYTES, Header};
use super::directory::Directory;
use super::format1::Migration;
use super::record::Record;
use super::unpack::{Piece, senseless, unpack};
use crate::error::Error;
use crate::graph::Graph;
use crate::parallel::both;
use crate::records::*;
use crate::set::FactSet;

const HISTORY: usize = 10;
const UNKNOWN: PathId = PathId::MAX;
const PIECES_AHEAD: usize = 4;

impl Graph {
    /// Reads the union of some index files.
    pub fn open(files: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let mut loader = Loader::default();
        for file in files {
            loader.load_file(file.as_ref())?;
        }
        Ok(loader.finish())
    }
}

#[derive(Default)]
pub(super) struct Loader {
    graph: Graph,
    /// Those of the files that have ended.
    tests: Vec<TestEntry>,
    /// Filled only once a second stream needs it.
    path_ids: HashTable<PathId>,
    hasher: DefaultHashBuilder,
    recording_ids: HashMap<u64, RecordingId>,
    /// A stream of which some rows are in the graph already.
    begun: Option<Stream>,
}

/// Where one stream's rows are in the graph.
#[derive(Default)]
struct Stream {
    paths: Vec<PathId>,
    recordings: Vec<RecordingId>,
    earlier_paths: u32,
    first_fact: u32,
    first_set: u32,
    first_scope: u32,
    /// A scope may use a later one, so this is checked at the end.
    scopes_needed: usize,
}

impl Loader {
    /// For a first stream whose sets stay empty, and of whose paths only some are known.
    pub(super) fn with_first_stream(
        paths: u32,
        known: impl Iterator<Item = (PathId, BString)>,
        sets: u32,
    ) -> Self {
        let mut graph = Graph { sets: vec![FactSet::default(); sets as usize], ..Graph::default() };
        let mut stream = Stream::default();
        for (id, path) in known {
            stream.paths.resize(paths as usize, UNKNOWN);
            stream.paths[id as usize] = graph.paths.push(&path);
        }
        Self { graph, begun: Some(stream), ..Self::default() }
    }

    fn load_file(&mut self, path: &Path) -> Result<(), Error> {
        let (file, header) = container::open(path)?;
        let directory = Directory::read(&file).map_err(|error| Error::Read(path.into(), error))?;
        if let Some((Directory { facts, .. }, _)) =
            directory.as_ref().filter(|it| it.0.facts.rows < 1 << 24)
        {
            self.graph.facts.reserve(facts.rows as usize);
        }
        let start =
            directory.map_or(HEADER_BYTES as u64, |(it, base)| base.saturating_add(it.start));
        self.load_from(path, (&file, header), start)
    }

    pub(super) fn load_from(
        &mut self,
        path: &Path,
        (file, header): (&File, Header),
        start: u64,
    ) -> Result<(), Error> {
        let (sender, pieces) = std::sync::mpsc::sync_channel(PIECES_AHEAD);
        let (unpacked, loaded) = both(
            move || unpack(path, (file, header.sealed), start, |piece| sender.send(piece).ok()),
            || self.load_pieces(header.format, pieces.into_iter()),
        );
        unpacked?;
        loaded.ok_or_else(|| senseless(path))?;
        self.end_file();
        Ok(())
    }

    fn load_pieces(&mut self, format: u32, pieces: impl Iterator<Item = Piece>) -> Option<()> {
        let (mut pieces, mut migration) = (pieces.peekable(), Migration::default());
        while pieces.peek().is_some() {
            let mut stream = self.begun.take().or_else(|| self.begin_stream())?;
            while let Some(Piece::Records(bytes)) = pieces.next() {
                let mut rest = bytes.as_slice();
                while !rest.is_empty() {
                    let record;
                    (record, rest) = match format {
                        1 => postcard::take_from_bytes(rest)
                            .map(|(old, rest)| (migration.convert(old), rest)),
                        _ => postcard::take_from_bytes(rest),
                    }
                    .ok()?;
                    self.load_record(record, &mut stream)?;
                }
            }
            (stream.scopes_needed <= self.graph.scopes.len()).then_some(())?;
        }
        Some(())
    }

    fn begin_stream(&mut self) -> Option<Stream> {
        let graph = &self.graph;
        Some(Stream {
            earlier_paths: graph.paths.count().try_into().ok()?,
            first_fact: graph.facts.len().try_into().ok()?,
            first_set: graph.sets.len().try_into().ok()?,
            first_scope: graph.scopes.len().try_into().ok()?,
            ..Stream::default()
        })
    }

    /// A stream names no path twice, so only those of earlier streams can be the same.
    fn known_path(&mut self, path: &BStr, stream: &Stream) -> Option<PathId> {
        let paths = &self.graph.paths;
        let is_it = |id: &PathId| *id < stream.earlier_paths && paths.get(*id) == path;
        // Runs meet many paths in the same order.
        if let Some(next) = stream.paths.last().map(|last| last + 1).filter(is_it) {
            return Some(next);
        }
        let hash = |id: &PathId| self.hasher.hash_one(paths.get(*id));
        let missing = self.path_ids.len() as PathId..stream.earlier_paths;
        self.path_ids.reserve(missing.len(), hash);
        for id in missing {
            self.path_ids.insert_unique(hash(&id), id, hash);
        }
        self.path_ids.find(self.hasher.hash_one(path), is_it).copied()
    }

    fn load_record(&mut self, record: Record, stream: &mut Stream) -> Option<()> {
        let graph = &mut self.graph;
        match record {
            Record::Path(path) => {
                let known = self.known_path(path, stream);
                stream.paths.push(known.unwrap_or_else(|| self.graph.paths.push(path)));
            }
            Record::Fact(fact) => graph.facts.push(Fact { path: stream.path(fact.path)?, ..fact }),
            Record::Set(bytes) => {
                let facts = stream.first_fact..graph.facts.len() as FactId;
                graph.sets.push(FactSet { bytes: bytes.as_bytes().into(), facts });
            }
            Record::Scope(mut scope) => {
                scope.recording = stream.recording(scope.recording)?;
                stream.contents(&mut scope.contents, graph)?;
                graph.scopes.push(scope);
            }
            Record::Recording(recording) => {
                let next = graph.recordings.len() as RecordingId;
                let id = *self.recording_ids.entry(recording.id).or_insert(next);
                graph
                    .recordings
                    .extend((id == next).then_some(Recording { ending: None, ..recording }));
                stream.recordings.push(id);
            }
            Record::Extend(scope, mut more) => {
                stream.contents(&mut more, graph)?;
                let contents = &mut graph.scopes.get_mut(stream.scope(scope)? as usize)?.contents;
                contents.sets.append(&mut more.sets);
                contents.uses.append(&mut more.uses);
                contents.spared.append(&mut more.spared);
                contents.gaps.append(&mut more.gaps);
                contents.notes.append(&mut more.notes);
            }
            Record::Test(test) => graph.tests.push(TestEntry {
                recording: stream.recording(test.recording)?,
                scope: stream.scope(test.scope)?,
                ..test
            }),
            Record::Output(output) => graph.outputs.push(Output {
                recording: stream.recording(output.recording)?,
                path: stream.path(output.path)?,
                origin: stream.scope(output.origin)?,
                ..output
            }),
            Record::History(part) => graph.histories.push(part),
            Record::End(recording, mut ending) => {
                ending.touched = stream.set(ending.touched, graph)?;
                graph.recordings[stream.recording(recording)? as usize].ending = Some(ending);
            }
        }
        Some(())
    }

    /// A run that replaces does so only within its own file. Otherwise one shard would erase
    /// another, and the result of a merge would depend on its order.
    fn end_file(&mut self) {
        let graph = &mut self.graph;
        let mut replaced_before: HashMap<BString, (u64, u64)> = HashMap::new();
        for id in 0..graph.recordings.len() {
            let age = graph.age(id as RecordingId);
            let Recording { suite, ending, .. } = &mut graph.recordings[id];
            if ending.as_mut().is_some_and(|ending| std::mem::take(&mut ending.replaces)) {
                let latest = replaced_before.entry(suite.clone()).or_default();
                *latest = age.max(*latest);
            }
        }
        let mut tests = std::mem::take(&mut graph.tests);
        keep_newest(graph, &mut tests);
        tests.retain(|test| {
            let cut = replaced_before.get(graph.suite(test));
            cut.is_none_or(|age| graph.age(test.recording) >= *age)
        });
        if !self.tests.is_empty() {
            self.tests.append(&mut tests);
            return keep_newest(graph, &mut self.tests);
        }
        self.tests = tests;
    }

    /// Keeps only the newest word on each output.
    pub(super) fn finish(self) -> Graph {
        let mut graph = Graph { tests: self.tests, ..self.graph };
        let mut outputs = std::mem::take(&mut graph.outputs);
        outputs.sort_by_key(|o| (graph.path(o.path), std::cmp::Reverse(graph.age(o.recording))));
        outputs.dedup_by_key(|output| output.path);
        graph.outputs = outputs;
        graph
    }
}

/// Sorts the entries, and folds each test's older ones into its history.
fn keep_newest(graph: &Graph, tests: &mut Vec<TestEntry>) {
    // Within one recording, a retry or a later verdict has a longer duration.
    let newness = |test: &TestEntry| (graph.age(test.recording), test.duration, test.outcome);
    tests.sort_by(|a, b| {
        let by_name = (graph.suite(a), &a.name).cmp(&(graph.suite(b), &b.name));
        by_name.then_with(|| newness(b).cmp(&newness(a)))
    });
    tests.dedup_by(|older, newest| {
        let same = older.name == newest.name && graph.suite(older) == graph.suite(newest);
        if same {
            newest.history.append(&mut older.history);
            if older.recording != newest.recording {
                newest.history.push((graph.recording(older).started, older.outcome));
            }
            newest.history.sort_by_key(|(time, outcome)| (*time, std::cmp::Reverse(*outcome)));
            newest.history.dedup_by_key(|(time, _)| *time);
            newest.history.drain(..newest.history.len().saturating_sub(HISTORY));
        }
        same
    });
}

impl Stream {
    fn path(&self, id: PathId) -> Option<PathId> {
        self.paths.get(id as usize).copied().filter(|id| *id != UNKNOWN)
    }

    fn recording(&self, id: RecordingId) -> Option<RecordingId> {
        self.recordings.get(id as usize).copied()
    }

    fn set(&self, id: SetId, graph: &Graph) -> Option<SetId> {
        id.checked_add(self.first_set).filter(|id| (*id as usize) < graph.sets.len())
    }

    fn scope(&mut self, id: ScopeId) -> Option<ScopeId> {
        let id = id.checked_add(self.first_scope)?;
        self.scopes_needed = self.scopes_needed.max(id as usize + 1);
        Some(id)
    }

    fn contents(&mut self, contents: &mut Contents, graph: &Graph) -> Option<()> {
        for set in &mut contents.sets {
            *set = self.set(*set, graph)?;
        }
        for spared in &mut contents.spared {
            *spared = self.scope(*spared)?;
        }
        for used in &mut contents.uses {
            used.scope = self.scope(used.scope)?;
            if let Relation::Origin(path) = &mut used.relation {
                *path = self.path(*path)?;
            }
        }
        Some(())
    }
}
