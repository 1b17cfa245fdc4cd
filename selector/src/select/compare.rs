//! Which facts no longer hold.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_index::internal::*;
use rtrace_index::{AccessKind, FileType, Fingerprint};

use super::Question;
use super::suppose::suppose;
use super::tree::{Standing, join};
use super::verified::{Proof, Verified};

#[derive(Debug, Clone)]
pub struct Difference {
    /// For a listing, the member.
    pub path: BString,
    pub what: &'static str,
    /// Where in a source, worded to follow `what`.
    pub detail: String,
    /// It matters only to whoever looked, as a change in size or mode does.
    pub only_for_a_look: bool,
    /// It is about the whole of a compiled source, whose top level is as it was.
    pub only_in_bodies: bool,
}

pub const ADDED: &str = "was added";
pub const REMOVED: &str = "was removed";
pub const CHANGED: &str = "changed";
const DRIFTED: &str = "differs at the start of the range";

impl Difference {
    pub fn new(path: &[u8], what: &'static str) -> Self {
        Self {
            path: path.into(),
            what,
            detail: String::new(),
            only_for_a_look: false,
            only_in_bodies: false,
        }
    }

    /// Whether this file is still there, and holds something else.
    pub fn is_edit_of(&self, path: &[u8]) -> bool {
        self.path == path && matches!(self.what, CHANGED | DRIFTED)
    }
}

pub fn looks_different(path: &[u8]) -> Difference {
    Difference { only_for_a_look: true, ..Difference::new(path, "changed in size or mode") }
}

pub struct Comparison<'a> {
    pub differences: BTreeMap<FactId, Difference>,
    question: Question<'a>,
    standing: Standing<'a>,
}

impl<'a> Comparison<'a> {
    pub fn of(graph: &'a Graph, question: Question<'a>) -> Self {
        let standing = Standing::new(graph, question.project);
        let counts = |id: &FactId| {
            graph.fact(*id).kind != AccessKind::Write
                && !question.ignores(graph.path(graph.fact(*id).path))
        };
        let facts: Vec<FactId> = (0..graph.facts.len() as FactId).filter(counts).collect();
        // A test that reads a file, rewrites it and reads it back depends on the first state alone.
        let is_given =
            |fact: &&Fact| fact.kind == AccessKind::Read && fact.source != Source::Generated;
        let mut given = vec![false; graph.paths.count()];
        graph.facts.iter().filter(is_given).for_each(|fact| given[fact.path as usize] = true);
        let by_state = |id: &FactId| {
            let fact = graph.fact(*id);
            fact.source != Source::Generated
                || is_use(fact.kind)
                    && !given[fact.path as usize]
                    && standing.is_tracked(graph.path(fact.path))
        };
        let compared: Vec<FactId> = facts.iter().copied().filter(by_state).collect();
        let mut found = compare_in_parallel(graph, question, &compared);
        found.extend(suppose(graph, question, &facts));

        // Only a look is ever excused, and git takes long to answer in a large tree.
        let looks = found.iter().filter(|(id, _)| !is_use(graph.fact(*id).kind));
        let mentioned = looks.flat_map(|(id, difference)| {
            [difference.path.as_slice(), graph.path(graph.fact(*id).path)]
        });
        let ignored = standing.ignored(mentioned.collect::<HashSet<_>>().into_iter());
        let mut differences: BTreeMap<FactId, Difference> = BTreeMap::new();
        for (id, mut difference) in found {
            let fact = graph.fact(id);
            if difference.path.split_str("/").any(question.is_cache)
                || question.ignores(&difference.path)
            {
                continue;
            }
            if is_excused(fact, graph.path(fact.path), &difference, &standing, &ignored) {
                // A new output matters to a test that looked for it, but not to make, which did too.
                if difference.what != ADDED || !standing.was_built_since(&difference.path) {
                    continue;
                }
                difference.only_for_a_look = true;
            }
            let known = differences.entry(id).or_insert_with(|| difference.clone());
            if known.only_for_a_look {
                *known = difference;
            }
        }
        super::pieces::narrow(graph, question, &mut differences);
        Self { differences, question, standing }
    }

    /// Whether the user names a path that could be some build's source.
    pub fn names_a_source(&self) -> bool {
        let changes = self.question.changes;
        let paths =
            || changes.named.keys().chain(changes.drifted.keys()).map(|path| path.as_slice());
        let ignored = self.standing.ignored(paths());
        paths().any(|path| {
            Project::is_inside(path)
                && !ignored.contains(path.as_bstr())
                && !self.question.ignores(path)
        })
    }
}

/// Whether a difference is only the coming and going of what runs and builds leave behind.
fn is_excused(
    fact: &Fact,
    path: &[u8],
    difference: &Difference,
    standing: &Standing,
    ignored: &HashSet<BString>,
) -> bool {
    let is_ignored = |path: &[u8]| ignored.contains(path.as_bstr());
    let is_member = difference.path != path;
    match (fact.kind, difference.what) {
        (AccessKind::List, _) if is_member => {
            let member = difference.path.as_slice();
            // In a folder that git ignores whole, such as downloaded cases, members do count.
            let is_noise = is_ignored(member) && (!is_ignored(path) || standing.is_product(path));
            is_noise || standing.was_created(member) || standing.is_product(member)
        }
        (AccessKind::Absent, ADDED) if !is_member => {
            standing.is_product(path)
                || standing.was_created(path) && (is_ignored(path) || !Project::is_inside(path))
        }
        (AccessKind::Stat | AccessKind::List, REMOVED) if !is_member => {
            let is_object = [".o", ".a", ".obj", ".lo"].iter().any(|end| path.ends_with_str(end));
            standing.is_product(path) || is_object && is_ignored(path)
        }
        (AccessKind::Stat, _) if difference.only_for_a_look => standing.is_product(path),
        _ => false,
    }
}

fn compare_in_parallel(
    graph: &Graph,
    question: Question,
    facts: &[FactId],
) -> Vec<(FactId, Difference)> {
    let is_known = |id: &FactId| graph.fact(*id).fingerprint != Fingerprint::Unknown;
    let unknown = facts.iter().filter(|id| !is_known(id)).map(|id| {
        let path = graph.path(graph.fact(*id).path);
        (*id, Difference::new(path, "has no fingerprint, which counts as changed"))
    });
    let mut found = Vec::from_iter(unknown);
    if !question.changes.compares_tree() {
        return found;
    }
    let verified = Verified::read(question.project);
    let parts = in_parallel(facts, |facts| {
        let mut reader =
            Reader { question, verified: &verified, hashes: HashMap::new(), proofs: Vec::new() };
        let compare = |id: &FactId| {
            let (id, fact) = (*id, graph.fact(*id));
            reader.compare(fact, graph.path(fact.path)).into_iter().map(move |it| (id, it))
        };
        let found = Vec::from_iter(facts.iter().filter(|id| is_known(id)).flat_map(compare));
        (found, reader.proofs, reader.hashes.len())
    });
    let (mut proofs, mut read) = (Vec::new(), 0);
    for part in parts {
        found.extend(part.0);
        proofs.extend(part.1);
        read += part.2;
    }
    verified.keep(proofs, read);
    found
}

/// A file's hash, and the proof of it.
type Hashed = ([u8; 32], Option<Proof>);

struct Reader<'a> {
    question: Question<'a>,
    verified: &'a Verified,
    /// Of the files that had to be read.
    hashes: HashMap<PathId, Option<Hashed>>,
    proofs: Vec<Proof>,
}

impl Reader<'_> {
    fn has_content(
        &mut self,
        path: PathId,
        place: &Path,
        found: &Metadata,
        hash: &[u8; 32],
    ) -> bool {
        let verified = self.verified;
        if let Some(proof) = verified.proof(found, hash).filter(|proof| verified.has(*proof)) {
            self.proofs.push(proof);
            return true;
        }
        let read =
            || hash_file(place).ok().map(|(hash, after)| (hash, verified.proof(&after, &hash)));
        let now = self.hashes.entry(path).or_insert_with(read).filter(|(now, _)| now == hash);
        self.proofs.extend(now.and_then(|(_, proof)| proof));
        now.is_some()
    }

    fn compare(&mut self, fact: &Fact, path: &[u8]) -> Vec<Difference> {
        let project = self.question.project;
        if let (Some((_, Some(blob))), Some(hash)) =
            (self.question.changes.drifted.get(path.as_bstr()), fact.fingerprint.hash())
        {
            let same = project
                .git(&["cat-file", "blob", blob], b"")
                .is_ok_and(|bytes| blake3::hash(&bytes) == *hash);
            return Vec::from_iter((!same).then(|| Difference::new(path, DRIFTED)));
        }
        let place = project.locate(path);
        let found = match (place.symlink_metadata(), &fact.fingerprint) {
            (Ok(found), _) => found,
            (Err(_), Fingerprint::Absent) => return Vec::new(),
            (Err(_), _) => return vec![Difference::new(path, REMOVED)],
        };
        let is_executable = found.mode() & 0o100 != 0;
        let difference = match &fact.fingerprint {
            Fingerprint::Absent => Some(Difference::new(path, ADDED)),
            Fingerprint::Content { hash, executable, .. } => {
                let is_same = self.has_content(fact.path, &place, &found, hash);
                let runs_as_before = fact.kind != AccessKind::Exec || is_executable == *executable;
                (!is_same || !runs_as_before).then(|| Difference::new(path, CHANGED))
            }
            Fingerprint::Entry { file_type, .. } if FileType::of(found.mode()) != *file_type => {
                Some(Difference::new(path, "changed its type"))
            }
            Fingerprint::Entry { size, executable, .. } => {
                let same = size.is_none_or(|size| size == found.size())
                    && executable.is_none_or(|bit| bit == is_executable);
                (!same).then(|| looks_different(path))
            }
            Fingerprint::Target(target) => {
                let same = place.read_link().is_ok_and(|now| now.as_os_str().as_bytes() == target);
                (!same).then(|| Difference::new(path, "points elsewhere"))
            }
            Fingerprint::Members(then) => match members(&place, fact.part.as_deref()) {
                Ok(now) => {
                    let missing = |names: &[Vec<u8>], from: &[Vec<u8>], what| -> Vec<Difference> {
                        let names = names.iter().filter(|name| from.binary_search(name).is_err());
                        names.map(|name| Difference::new(&join(path, name), what)).collect()
                    };
                    return [missing(&now, then, ADDED), missing(then, &now, REMOVED)].concat();
                }
                Err(_) => Some(Difference::new(path, "cannot be listed")),
            },
            _ => Some(Difference::new(path, CHANGED)),
        };
        Vec::from_iter(difference)
    }
}
