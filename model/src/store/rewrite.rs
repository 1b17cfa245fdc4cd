//! Writes a graph as one stream, with nothing that is outdated and nothing twice.
//!
//! Everything is sorted by content, so equal graphs give equal bytes.

use std::hash::Hash;
use std::io;

use hashbrown::HashMap;

use super::builder::Encoder;
use super::container::{self, HEADER_BYTES};
use super::record::Record;
use crate::graph::Graph;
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
    let members = marked(graph.sets.len(), sets).into_iter();
    let facts = marked(graph.facts.len(), members.flat_map(|set| graph.sets[set as usize].iter()));
    let origins = scopes().flat_map(|scope| &scope.contents.uses).filter_map(|used| {
        if let Relation::Origin(path) = used.relation { Some(path) } else { None }
    });
    let paths = facts.iter().map(|fact| graph.fact(*fact).path).chain(origins);
    let paths = marked(graph.paths.count(), paths.chain(graph.outputs.iter().map(|o| o.path)));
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

    let mut writer = Writer {
        graph,
        encoder: Encoder::default(),
        fact_ids,
        set_ids: vec![UNUSED; graph.sets.len()],
        sets: HashMap::new(),
    };
    paths.iter().for_each(|id| writer.encoder.push(&Record::Path(graph.path(*id))));
    for fact in facts.iter().map(|id| graph.fact(*id)) {
        let path = path_ids[fact.path as usize];
        writer.encoder.push(&Record::Fact(Fact { path, ..fact.clone() }));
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
    let frames = writer.encoder.take().into_iter().map(|frame| frame.pack(0));
    let body = frames.collect::<io::Result<Vec<_>>>()?.concat();
    Ok([container::header((HEADER_BYTES + body.len()) as u64), body].concat())
}

struct Writer<'a> {
    graph: &'a Graph,
    encoder: Encoder,
    fact_ids: Vec<FactId>,
    set_ids: Vec<SetId>,
    sets: HashMap<Vec<u8>, SetId>,
}

impl Writer<'_> {
    fn set(&mut self, old: SetId) -> SetId {
        if self.set_ids[old as usize] == UNUSED {
            let members = self.graph.sets[old as usize].iter();
            let mut facts: Vec<FactId> = members.map(|fact| self.fact_ids[fact as usize]).collect();
            facts.sort_unstable();
            facts.dedup();
            let next = self.sets.len() as SetId;
            let entry = self.sets.entry(set::encode(&facts));
            self.set_ids[old as usize] = *entry.or_insert_with_key(|bytes| {
                self.encoder.push(&Record::Set(bytes.as_slice().into()));
                next
            });
        }
        self.set_ids[old as usize]
    }
}
