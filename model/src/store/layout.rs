//! Cuts the tables of a rewritten index into frames, and gives a large one its directory.

use std::io;

use bstr::ByteSlice;

use super::builder::Encoder;
use super::container::{self, Frame, HEADER_BYTES};
use super::directory::{Directory, LOOKUP, Table};
use super::record::Record;
use crate::parallel::{both, in_parallel};
use crate::project::Project;
use crate::records::*;
use crate::set;

/// With fewer facts, to read them all is as quick as to find some.
const LARGE: usize = 10_000;
/// A question reads a few rows of each frame that it opens.
const SMALL_FRAME: usize = 8 << 10;
/// Some facts about the project's files always come along, to show whose index it is.
const SAMPLE: usize = 16;

/// One stream, in the order in which it is written.
pub struct Tables<'a> {
    /// Sorted, and so are the facts by them.
    pub paths: Vec<&'a [u8]>,
    pub facts: Vec<Fact>,
    pub sets: Vec<Vec<u8>>,
    pub rest: Vec<Frame>,
    /// The paths that the other records name.
    pub named_paths: Vec<PathId>,
}

/// Each frame with its first row.
fn cut<'a>(records: impl Iterator<Item = Record<'a>>, size: usize) -> (u32, Vec<(u32, Frame)>) {
    let (mut encoder, mut firsts, mut rows) = (Encoder::with_frames_of(size), Vec::new(), 0);
    for record in records {
        encoder.push(&record);
        firsts.extend((encoder.frames() > firsts.len()).then_some(rows));
        rows += 1;
    }
    (rows, firsts.into_iter().zip(encoder.take()).collect())
}

fn append(
    body: &mut Vec<u8>,
    (rows, frames): (u32, Vec<(u32, Frame)>),
    stream: u64,
) -> io::Result<Table> {
    let pack = |frames: &[(u32, Frame)]| Frame::pack_all(frames.iter().map(|it| &it.1), stream);
    let mut table = Table { rows, frames: Vec::new() };
    let packed = in_parallel(&frames, pack).into_iter().collect::<io::Result<Vec<_>>>()?;
    for ((first, _), packed) in frames.iter().zip(packed.into_iter().flatten()) {
        table.frames.push((*first, body.len() as u64));
        body.extend(packed);
    }
    Ok(table)
}

/// For each fact, the encoded set of the sets that hold it.
fn holders(sets: &[Vec<u8>], facts: usize) -> Vec<Vec<u8>> {
    let all = || sets.iter().zip(0..).map(|(set, id)| (set::decode(set, 0..facts as u32), id));
    let mut ends = vec![0; facts + 1];
    all().flat_map(|it| it.0).for_each(|fact| ends[fact as usize + 1] += 1);
    (1..ends.len()).for_each(|at| ends[at] += ends[at - 1]);
    let (starts, mut holders) = (ends.clone(), vec![0; ends[facts]]);
    for (members, id) in all() {
        for fact in members {
            holders[ends[fact as usize]] = id;
            ends[fact as usize] += 1;
        }
    }
    starts.windows(2).map(|it| set::encode(&holders[it[0]..it[1]])).collect()
}

fn as_records(sets: &[Vec<u8>]) -> impl Iterator<Item = Record<'_>> {
    sets.iter().map(|set| Record::Set(set.as_bstr()))
}

/// The whole file.
pub fn write(Tables { paths, facts, sets, rest, named_paths }: Tables) -> io::Result<Vec<u8>> {
    let is_large = facts.len() >= LARGE;
    let size = if is_large { SMALL_FRAME } else { super::builder::FRAME_BYTES };
    let ids = || facts.iter().zip(0..);
    let is_own = |it: &Fact| is_use(it.kind) && Project::is_inside(paths[it.path as usize]);
    let sample = ids().filter(|it| is_own(it.0)).step_by(facts.len() / SAMPLE + 1).take(SAMPLE);
    let mut constant =
        Vec::from_iter(ids().filter(|it| !it.0.is_plain()).chain(sample).map(|it| it.1));
    constant.sort_unstable();
    constant.dedup();

    let (count, path_of_fact) = (facts.len(), Vec::from_iter(facts.iter().map(|it| it.path)));
    let (holders, (of_paths, of_facts, of_sets)) = both(
        || cut(as_records(&if is_large { holders(&sets, count) } else { Vec::new() }), size),
        || {
            let paths = cut(paths.iter().map(|path| Record::Path(path.as_bstr())), size);
            (paths, cut(facts.into_iter().map(Record::Fact), size), cut(as_records(&sets), size))
        },
    );
    let mut body = Vec::new();
    let directory = Directory {
        first_paths: of_paths.1.iter().map(|it| paths[it.0 as usize].into()).collect(),
        first_paths_of_facts: of_facts.1.iter().map(|it| path_of_fact[it.0 as usize]).collect(),
        constant_facts: set::encode(&constant).into(),
        constant_paths: set::encode(&named_paths).into(),
        holders: append(&mut body, holders, LOOKUP)?,
        start: body.len() as u64,
        paths: append(&mut body, of_paths, 0)?,
        facts: append(&mut body, of_facts, 0)?,
        sets: append(&mut body, of_sets, 0)?,
        rest: body.len() as u64,
    };
    append(&mut body, (0, rest.into_iter().map(|frame| (0, frame)).collect()), 0)?;
    let first = match is_large {
        true => Frame(postcard::to_extend(&directory, Vec::new()).map_err(io::Error::other)?)
            .pack(LOOKUP)?,
        false => Vec::new(),
    };
    let header = container::header((HEADER_BYTES + first.len() + body.len()) as u64);
    Ok([header, first, body].concat())
}
