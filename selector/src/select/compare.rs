//! Which facts no longer hold, or would not after the named changes.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_index::internal::*;
use rtrace_index::{AccessKind, FileType, Fingerprint};

use super::Question;
use super::changes::Edit;
use super::tree::{Standing, folders, join};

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

const ADDED: &str = "was added";
const REMOVED: &str = "was removed";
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

fn looks_different(path: &[u8]) -> Difference {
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
        let given: HashSet<PathId> =
            graph.facts.iter().filter(is_given).map(|fact| fact.path).collect();
        let by_state = |id: &FactId| {
            let fact = graph.fact(*id);
            fact.source != Source::Generated
                || is_use(fact.kind)
                    && !given.contains(&fact.path)
                    && standing.is_tracked(graph.path(fact.path))
        };
        let compared: Vec<FactId> = facts.iter().copied().filter(by_state).collect();
        let mut found = compare_in_parallel(graph, question, &compared);
        found.extend(suppose(graph, question, &facts));

        let mentioned = found.iter().flat_map(|(id, difference)| {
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
    let workers = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|threads| {
        let work = |facts: &[FactId]| {
            let mut reader = Reader { question, hashes: HashMap::new() };
            let compare = |id: &FactId| {
                let differences = reader.compare(graph.fact(*id), graph.path(graph.fact(*id).path));
                differences.into_iter().map(|difference| (*id, difference)).collect::<Vec<_>>()
            };
            facts.iter().flat_map(compare).collect::<Vec<_>>()
        };
        let chunks = facts.chunks(facts.len().div_ceil(workers).max(512));
        let running: Vec<_> = chunks.map(|facts| threads.spawn(move || work(facts))).collect();
        running
            .into_iter()
            .flat_map(|worker| {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    })
}

struct Reader<'a> {
    question: Question<'a>,
    hashes: HashMap<PathId, Option<[u8; 32]>>,
}

impl Reader<'_> {
    fn compare(&mut self, fact: &Fact, path: &[u8]) -> Vec<Difference> {
        if fact.fingerprint == Fingerprint::Unknown {
            return vec![Difference::new(path, "has no fingerprint, which counts as changed")];
        }
        if !self.question.changes.compares_tree() {
            return Vec::new();
        }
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
                let now = self
                    .hashes
                    .entry(fact.path)
                    .or_insert_with(|| hash_file(&place).ok().map(|(hash, _)| hash));
                let runs_as_before = fact.kind != AccessKind::Exec || is_executable == *executable;
                (*now != Some(*hash) || !runs_as_before).then(|| Difference::new(path, CHANGED))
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

/// The facts that the named changes would touch.
fn suppose(graph: &Graph, question: Question, facts: &[FactId]) -> Vec<(FactId, Difference)> {
    let changes = question.changes;
    let drifted = changes.drifted.iter().map(|(path, (edit, _))| (path.as_slice(), *edit));
    let edits: HashMap<&[u8], Edit> =
        changes.named.iter().map(|(path, edit)| (path.as_slice(), *edit)).chain(drifted).collect();
    if edits.is_empty() {
        return Vec::new();
    }
    // Each folder above a change, with the member that leads to it.
    let mut above: HashMap<&[u8], BTreeMap<&[u8], bool>> = HashMap::new();
    for (path, edit) in &edits {
        let mut member = *path;
        for folder in folders(path) {
            let is_gone = *edit == Edit::Removed
                && (member == *path || !question.project.locate(member).exists());
            *above
                .entry(folder)
                .or_default()
                .entry(std::mem::replace(&mut member, folder))
                .or_default() |= is_gone;
        }
    }
    let mut found = Vec::new();
    for &id in facts {
        let (fact, path) = (graph.fact(id), graph.path(graph.fact(id).path).as_bytes());
        let is_compared = fact.fingerprint.hash().is_some()
            && changes.drifted.get(path.as_bstr()).is_some_and(|(_, blob)| blob.is_some());
        let whole_folder = folders(path).find(|folder| {
            // A look below a plain file, as for `README.md/conftest.py`, fails whatever that holds.
            let may_hold_it = || question.project.locate(folder).is_dir();
            edits.contains_key(*folder)
                && (fact.fingerprint != Fingerprint::Absent || may_hold_it())
        });
        let difference = match (&fact.fingerprint, edits.get(path), whole_folder) {
            (_, _, Some(folder)) => Some(Difference::new(folder, CHANGED)),
            _ if is_compared => None,
            (Fingerprint::Absent, Some(_), _) => Some(Difference::new(path, ADDED)),
            (_, Some(Edit::Removed), _) => Some(Difference::new(path, REMOVED)),
            (Fingerprint::Entry { .. }, Some(Edit::Present), _) => Some(looks_different(path)),
            (_, Some(_), _) => Some(Difference::new(path, CHANGED)),
            (_, None, _) => None,
        };
        found.extend(difference.map(|difference| (id, difference)));
        for (member, is_gone) in above.get(path).into_iter().flatten() {
            let name = split_path(member).1;
            let what = match &fact.fingerprint {
                Fingerprint::Absent => ADDED,
                Fingerprint::Members(_) if !name_matches(name, fact.part.as_deref()) => continue,
                Fingerprint::Members(names) if !names.iter().any(|known| known == name) => ADDED,
                Fingerprint::Members(_) if *is_gone => REMOVED,
                Fingerprint::Entry { .. }
                    if *is_gone && !question.project.locate(path).exists() =>
                {
                    REMOVED
                }
                _ => continue,
            };
            found.push((id, Difference::new(member, what)));
        }
    }
    found
}
