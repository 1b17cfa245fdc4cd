//! Writes a graph as one stream, with nothing that is outdated and nothing twice.
//!
//! Everything is sorted by content, so equal graphs give equal bytes.

use std::hash::Hash;
use std::io;

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;

use super::builder::Encoder;
use super::layout::{self, Tables};
use super::record::Record;
use crate::graph::Graph;
use crate::parallel::in_parallel;
use crate::records::*;
use crate::set;

const UNUSED: u32 = u32::MAX;

/// Numbers the `used` rows of a table in the order of their keys. Equal keys get one number.
/// Returns each row's new number, and one row for each number.
fn renumber<K: Ord + Hash>(
    rows: usize,
    used: Vec<u32>,
    key: impl Fn(u32) -> K,
) -> (Vec<u32>, Vec<u32>) {
    // Shards repeat most rows, and it is cheaper to drop those than to sort them.
    let mut distinct: HashMap<K, u32> = HashMap::new();
    let firsts = Vec::from_iter(used.iter().map(|row| *distinct.entry(key(*row)).or_insert(*row)));
    let mut distinct = Vec::from_iter(distinct);
    distinct.sort_unstable();
    let kept = Vec::from_iter(distinct.into_iter().map(|(_, row)| row));
    let mut numbers = vec![UNUSED; rows];
    kept.iter().zip(0..).for_each(|(row, number)| numbers[*row as usize] = number);
    for (row, first) in used.into_iter().zip(firsts) {
        numbers[row as usize] = numbers[first as usize];
    }
    (numbers, kept)
}

fn marked(rows: usize, ids: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut marks = vec![false; rows];
    ids.for_each(|id| marks[id as usize] = true);
    (0..rows as u32).filter(|row| marks[*row as usize]).collect()
}

fn needed_scopes(graph: &Graph) -> Vec<ScopeId> {
    let tests = graph.tests.iter().map(|test| test.scope);
    let mut pending: Vec<_> = tests.chain(graph.outputs.iter().map(|o| o.origin)).collect();
    let (mut seen, mut needed) = (vec![false; graph.scopes.len()], Vec::new());
    while let Some(scope) = pending.pop() {
        if !std::mem::replace(&mut seen[scope as usize], true) {
            let Contents { uses, spared, .. } = &graph.scope(scope).contents;
            pending.extend(uses.iter().map(|used| used.scope).chain(spared.iter().copied()));
            needed.push(scope);
        }
    }
    needed
}

pub fn canonical(graph: &Graph) -> io::Result<Vec<u8>> {
    let mut reached = needed_scopes(graph);
    // Of two copies of a scope, the one from a run that was still going may hold less.
    let size = |id: &ScopeId| {
        let Contents { sets, uses, spared, gaps, notes } = &graph.scope(*id).contents;
        sets.len() + uses.len() + spared.len() + gaps.len() + notes.len()
    };
    reached.sort_by_key(|id| std::cmp::Reverse(size(id)));
    let (scope_ids, scopes) = renumber(graph.scopes.len(), reached, |id| {
        (graph.age(graph.scope(id).recording), graph.scope(id).number)
    });
    let scopes = || scopes.iter().map(|id| graph.scope(*id));
    let owners = scopes().map(|scope| scope.recording).chain(graph.live_recordings());
    let owners = marked(graph.recordings.len(), owners);
    let (recording_ids, recordings) = renumber(graph.recordings.len(), owners, |id| graph.age(id));
    let recordings = || recordings.iter().map(|id| &graph.recordings[*id as usize]);

    let touched = recordings().filter_map(|recording| Some(recording.ending.as_ref()?.touched));
    let sets = scopes().flat_map(|scope| scope.contents.sets.iter().copied()).chain(touched);
    let sets = marked(graph.sets.len(), sets);
    let members = sets.iter().flat_map(|set| graph.sets[*set as usize].iter());
    let facts = marked(graph.facts.len(), members);
    let origins = scopes().flat_map(|scope| &scope.contents.uses).filter_map(|used| {
        if let Relation::Origin(path) = used.relation { Some(path) } else { None }
    });
    let named = marked(graph.paths.count(), origins.chain(graph.outputs.iter().map(|o| o.path)));
    let paths = facts.iter().map(|fact| graph.fact(*fact).path).chain(named.iter().copied());
    let paths = marked(graph.paths.count(), paths);
    let (path_ids, paths) = renumber(graph.paths.count(), paths, |id| graph.path(id));
    let (fact_ids, facts) = renumber(graph.facts.len(), facts, |id| {
        let fact = graph.fact(id);
        let Fact { path, kind, part, provenance, fingerprint, code, need, members, was_tracked } =
            fact;
        (
            path_ids[*path as usize],
            kind,
            part,
            provenance,
            fingerprint,
            code,
            need,
            members,
            was_tracked,
        )
    });

    let renumbered = |set: &SetId| {
        let members = graph.sets[*set as usize].iter();
        let mut facts = Vec::from_iter(members.map(|fact| fact_ids[fact as usize]));
        facts.sort_unstable();
        facts.dedup();
        set::encode(&facts)
    };
    let mut writer = Writer {
        encoder: Encoder::default(),
        encoded: vec![Vec::new(); graph.sets.len()],
        set_ids: vec![UNUSED; graph.sets.len()],
        sets: IndexSet::default(),
    };
    let encoded = in_parallel(&sets, |sets| Vec::from_iter(sets.iter().map(renumbered)));
    for (set, bytes) in sets.iter().zip(encoded.into_iter().flatten()) {
        writer.encoded[*set as usize] = bytes;
    }
    for (recording, id) in recordings().zip(0..) {
        writer.encoder.push(&Record::Recording(Recording { ending: None, ..recording.clone() }));
        if let Some(ending) = recording.ending.clone() {
            // What it replaced is gone now.
            let ending = Ending { touched: writer.set(ending.touched), replaces: false, ..ending };
            writer.encoder.push(&Record::End(id, ending));
        }
    }
    for mut scope in scopes().cloned() {
        scope.recording = recording_ids[scope.recording as usize];
        scope.contents.sets.iter_mut().for_each(|set| *set = writer.set(*set));
        scope.contents.spared.iter_mut().for_each(|spared| *spared = scope_ids[*spared as usize]);
        for used in &mut scope.contents.uses {
            used.scope = scope_ids[used.scope as usize];
            if let Relation::Origin(path) = &mut used.relation {
                *path = path_ids[*path as usize];
            }
        }
        writer.encoder.push(&Record::Scope(scope));
    }
    for test in graph.tests.iter().cloned() {
        let (recording, scope) =
            (recording_ids[test.recording as usize], scope_ids[test.scope as usize]);
        writer.encoder.push(&Record::Test(TestEntry { recording, scope, ..test }));
    }
    for output in &graph.outputs {
        writer.encoder.push(&Record::Output(Output {
            recording: recording_ids[output.recording as usize],
            path: path_ids[output.path as usize],
            hash: output.hash,
            origin: scope_ids[output.origin as usize],
        }));
    }
    if !graph.histories.is_empty() {
        writer.encoder.push(&Record::History(graph.history().to_bytes()));
    }
    let mut named_paths = Vec::from_iter(named.iter().map(|path| path_ids[*path as usize]));
    named_paths.sort_unstable();
    named_paths.dedup();
    let facts = facts.iter().map(|id| graph.fact(*id));
    layout::write(Tables {
        paths: paths.iter().map(|id| graph.path(*id).as_ref()).collect(),
        facts: facts.map(|it| Fact { path: path_ids[it.path as usize], ..it.clone() }).collect(),
        sets: writer.sets.into_iter().collect(),
        rest: writer.encoder.take(),
        named_paths,
    })
}

struct Writer {
    encoder: Encoder,
    /// By its old number, each set with its new members, until it has a new number.
    encoded: Vec<Vec<u8>>,
    set_ids: Vec<SetId>,
    sets: IndexSet<Vec<u8>, DefaultHashBuilder>,
}

impl Writer {
    fn set(&mut self, old: SetId) -> SetId {
        let (id, encoded) = (&mut self.set_ids[old as usize], &mut self.encoded[old as usize]);
        if *id == UNUSED {
            *id = self.sets.insert_full(std::mem::take(encoded)).0 as SetId;
        }
        *id
    }
}
