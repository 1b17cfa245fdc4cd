//! Reads every test and scope of a large index, and only the facts that one question is about.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use bstr::{BStr, BString, ByteSlice};
use hashbrown::HashMap;

use super::container::{self, Frames};
use super::directory::{Directory, Table};
use super::load::Loader;
use super::record::Record;
use crate::error::Error;
use crate::graph::Graph;
use crate::project::{Project, split_path};
use crate::records::*;
use crate::set::{self, FactSet};

/// Which facts a graph must have, beside those that are [not plain](Fact::is_plain).
#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// Those about these stored paths of the project, the folders above them and all below them.
    Near(&'a [BString]),
    /// Those that the chosen tests reach. Other tests may lack them.
    Of(&'a dyn Fn(&TestEntry) -> bool),
}

impl Graph {
    /// As `open`, where the index has no directory or anything is amiss.
    pub fn open_part(files: &[impl AsRef<Path>], part: Part) -> Result<Self, Error> {
        let [file] = files else { return Self::open(files) };
        read(file.as_ref(), part).map_or_else(|| Self::open(files), Ok)
    }
}

struct Rows<'a> {
    file: &'a File,
    base: u64,
    directory: &'a Directory,
}

impl Rows<'_> {
    fn in_frame(
        &self,
        table: &Table,
        frame: usize,
        mut each: impl FnMut(u32, Record) -> Option<()>,
    ) -> Option<()> {
        let (mut row, offset) = *table.frames.get(frame)?;
        let mut frames = Frames::from(self.file, self.base.checked_add(offset)?).ok()?;
        let bytes = frames.next_whole().ok()??.unpacked()?;
        let mut rest = bytes.as_slice();
        while !rest.is_empty() {
            let record;
            (record, rest) = postcard::take_from_bytes(rest).ok()?;
            each(row, record)?;
            row = row.checked_add(1)?;
        }
        Some(())
    }

    /// `wanted` is sorted.
    fn get<T: Send>(
        &self,
        table: &Table,
        wanted: &[u32],
        take: impl Fn(Record) -> Option<T> + Sync,
    ) -> Option<Vec<T>> {
        let frame = |row: &u32| table.frames.partition_point(|it| it.0 <= *row).wrapping_sub(1);
        let groups = Vec::from_iter(wanted.chunk_by(|one, other| frame(one) == frame(other)));
        let read = |rows: &&[u32]| {
            let mut found = Vec::new();
            self.in_frame(table, frame(&rows[0]), |row, record| {
                if rows.get(found.len()) == Some(&row) {
                    found.push(take(record)?);
                }
                Some(())
            })?;
            (found.len() == rows.len()).then_some(found)
        };
        let found = match groups.len() {
            ..16 => Vec::from_iter(groups.iter().map(read)),
            _ => crate::parallel::each_in_parallel(&groups, read),
        };
        Some(found.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn members(&self, table: &Table, wanted: &[u32], below: u32) -> Option<Vec<Vec<u32>>> {
        self.get(table, wanted, |record| match record {
            Record::Set(bytes) => Some(set::decode(bytes, 0..below).collect()),
            _ => None,
        })
    }

    fn paths(&self, wanted: &[PathId]) -> Option<Vec<BString>> {
        self.get(&self.directory.paths, wanted, |record| match record {
            Record::Path(path) => Some(path.into()),
            _ => None,
        })
    }

    /// How many rows of a sorted table come before some key. `firsts` says so of each frame's first.
    fn count(
        &self,
        table: &Table,
        firsts: usize,
        is_before: impl Fn(Record) -> bool,
    ) -> Option<u32> {
        let Some(frame) = firsts.checked_sub(1) else { return Some(0) };
        let mut count = 0;
        self.in_frame(table, frame, |row, record| {
            count = if is_before(record) { row + 1 } else { count };
            Some(())
        })?;
        Some(count)
    }

    fn facts_before(&self, key: &[u8]) -> Option<FactId> {
        let Directory { paths, facts, first_paths, first_paths_of_facts, .. } = self.directory;
        let firsts = first_paths.partition_point(|it| it.as_slice() < key);
        let path =
            self.count(paths, firsts, |it| matches!(it, Record::Path(it) if it.as_bytes() < key))?;
        let firsts = first_paths_of_facts.partition_point(|it| *it < path);
        self.count(facts, firsts, |it| matches!(it, Record::Fact(it) if it.path < path))
    }

    fn facts_near(&self, path: &[u8]) -> Option<Vec<FactId>> {
        let between = |start: &[u8], end: &[u8]| -> Option<Range<FactId>> {
            Some(
                self.facts_before(&[path, start].concat())?
                    ..self.facts_before(&[path, end].concat())?,
            )
        };
        // `0` is the byte after `/`.
        let mut facts = Vec::from_iter(between(b"/", b"0")?);
        for path in std::iter::successors(Some(path), |it| (*it != b".").then(|| split_path(it).0))
        {
            facts.extend(self.facts_before(path)?..self.facts_before(&[path, b"\0"].concat())?);
        }
        Some(facts)
    }
}

fn sorted(mut ids: Vec<u32>) -> Vec<u32> {
    ids.sort_unstable();
    ids.dedup();
    ids
}

fn read(path: &Path, part: Part) -> Option<Graph> {
    let (file, header) = container::open(path).ok()?;
    let (directory, base) = Directory::read(&file).ok()??;
    let Directory { holders, paths, facts, sets, .. } = &directory;
    // Each row takes a byte before it is packed, so a count beyond this is false.
    let most = header.sealed.saturating_mul(64);
    [paths, sets].iter().all(|table| u64::from(table.rows) <= most).then_some(())?;
    let rows = Rows { file: &file, base, directory: &directory };

    let named = Vec::from_iter(set::decode(&directory.constant_paths, 0..paths.rows));
    let named = named.iter().copied().zip(rows.paths(&named)?);
    let mut loader = Loader::with_first_stream(paths.rows, named, sets.rows);
    loader.load_from(path, (&file, header), base.checked_add(directory.rest)?).ok()?;
    let mut graph = loader.finish();

    let mut wanted = Vec::from_iter(set::decode(&directory.constant_facts, 0..facts.rows));
    let mut members: BTreeMap<SetId, Vec<FactId>> = BTreeMap::new();
    match part {
        Part::Near(paths) => {
            for path in paths {
                Project::is_inside(path).then_some(()).filter(|()| path != ".")?;
                wanted.extend(rows.facts_near(path)?);
            }
        }
        Part::Of(is_chosen) => {
            let routes =
                graph.reach(graph.tests.iter().filter(|it| is_chosen(it)).map(|it| it.scope));
            let own = routes.iter().flat_map(|it| &graph.scope(it.scope).contents.sets).copied();
            let own = sorted(own.filter(|set| *set < sets.rows).collect());
            members.extend(own.iter().copied().zip(rows.members(sets, &own, facts.rows)?));
        }
    }
    let wanted = sorted(wanted);
    for (fact, holders) in wanted.iter().zip(rows.members(holders, &wanted, sets.rows)?) {
        holders.into_iter().for_each(|set| members.entry(set).or_default().push(*fact));
    }
    let wanted = sorted(members.values().flatten().copied().collect());
    let found = rows.get(facts, &wanted, |record| match record {
        Record::Fact(fact) => Some(fact),
        _ => None,
    })?;
    add(&mut graph, &rows, found, (&wanted, members))?;
    Some(graph)
}

/// `ids` are the facts' numbers in the file, which the members of the sets are too.
fn add(
    graph: &mut Graph,
    rows: &Rows,
    facts: Vec<Fact>,
    (ids, members): (&[FactId], BTreeMap<SetId, Vec<FactId>>),
) -> Option<()> {
    let wanted = sorted(facts.iter().map(|fact| fact.path).collect());
    let paths = rows.paths(&wanted)?;
    let known = {
        let all: HashMap<&BStr, PathId> = graph.paths.iter().zip(0..).collect();
        Vec::from_iter(paths.iter().map(|path| all.get(path.as_bstr()).copied()))
    };
    let push =
        |(path, known): (&BString, Option<_>)| known.unwrap_or_else(|| graph.paths.push(path));
    let paths = Vec::from_iter(paths.iter().zip(known).map(push));
    let first = graph.facts.len() as FactId;
    for fact in facts {
        graph.facts.push(Fact { path: paths[wanted.binary_search(&fact.path).ok()?], ..fact });
    }
    for (set, facts) in members {
        let place = |fact: FactId| ids.partition_point(|id| *id < fact) as FactId;
        let bytes = set::encode(&sorted(facts.into_iter().map(place).collect())).into();
        graph.sets[set as usize] = FactSet { bytes, facts: first..graph.facts.len() as FactId };
    }
    Some(())
}
