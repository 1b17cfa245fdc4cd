//! Judges tests by the programs that the build has made, and no longer by what those were made from.
//! `docs/native.md` states the rule.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use bstr::{BStr, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_model::*;

use super::compare::Comparison;
use super::difference::Place;
use super::freshness::Freshness;
use super::launches::Cut;
use super::programs::is_library;
use super::question::Question;
use super::reason::{Reason, ReasonCode};
use super::selector::{Reach, Selector, Verdicts};

/// The recorded parts of one file.
#[derive(Default)]
struct Recorded<'a> {
    parts: Vec<(FactId, &'a str, &'a Digest, bool)>,
    hashes: HashSet<Option<&'a [u8; 32]>>,
}

/// What one file has come to.
#[derive(Default)]
struct Found {
    differing: Vec<FactId>,
    /// Those of its exports that have the name of some library's part.
    exported: Vec<(String, Digest)>,
}

pub fn has_programs(graph: &Graph) -> bool {
    graph.scopes.iter().any(|it| it.kind == ScopeKind::Program && it.has_note(Note::COMPILED))
}

/// A digest that differs once any file which a build has made for the tests has been written.
pub fn state_of_build(graph: &Graph, project: &Project) -> Digest {
    let users = graph.scopes.iter().filter(|it| it.kind != ScopeKind::Origin);
    let made = users.flat_map(|it| &it.contents.uses).filter_map(|it| match it.relation {
        Relation::Origin(path) => Some(graph.path(path)),
        _ => None,
    });
    let programs = graph.scopes.iter().filter(|it| it.kind == ScopeKind::Program);
    let mut hasher = blake3::Hasher::new();
    for path in BTreeSet::from_iter(made.chain(programs.map(|it| it.name.as_bstr()))) {
        let found = project.locate(path).metadata();
        let times = found.map_or([0; 2], |it| [it.ctime(), it.ctime_nsec()]);
        hasher.update(times.map(i64::to_le_bytes).as_flattened());
    }
    short_digest(&hasher)
}

fn hash_now(project: &Project, path: &BStr) -> Option<[u8; 32]> {
    Some(hash_file(&project.locate(path).canonicalize().ok()?).ok()?.0)
}

/// What is known of the build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Build {
    /// It may still be to come.
    Unknown,
    Done,
    /// A runner has started, in a command that began at this time.
    Shown {
        since: SystemTime,
        knows_definitions: bool,
    },
}

/// `None` if the programs cannot speak.
pub fn judge<'a>(
    graph: &'a Graph,
    question: Question<'a>,
    comparison: &Comparison<'a>,
    build: Build,
) -> Option<Verdicts> {
    let (Question { project, changes, .. }, reader) =
        (question, question.conventions.each().find_map(|it| it.program_reader)?);
    // Changes that the user names need not show in the build.
    (changes.compares_tree() && changes.named.is_empty() && has_programs(graph)).then_some(())?;
    let is_done =
        build != Build::Unknown && !graph.scopes.iter().any(|it| it.has_note(Note::REBUILDS));
    let mut recorded = parts_by_file(graph);
    let may_be_renamed =
        |path: &[u8]| question.conventions.each().any(|it| (it.may_be_renamed)(split_path(path).1));
    let freshness = LazyCell::new(|| Freshness::of(graph, project, comparison));
    recorded.retain(|path, file| {
        let (path, may_be_renamed) = (graph.path(*path), may_be_renamed(graph.path(*path)));
        let is_new = |hash: [u8; 32]| {
            !(freshness.is_outdated(&hash) || may_be_renamed && file.hashes.contains(&Some(&hash)))
        };
        let built = || (reader.built_at)(&project.locate(path));
        is_done && !may_be_renamed
            || matches!(build, Build::Shown { since, .. } if built() > Some(since))
            || freshness.is_later(path, built()) && hash_now(project, path).is_some_and(is_new)
    });
    (is_done || !recorded.is_empty()).then_some(())?;
    let (judged, mut differing) = compare(graph, project, reader, &recorded);
    differing.retain(|fact| !question.ignores(graph.path(graph.fact(*fact).path)));

    let mut answered = vec![false; graph.scopes.len()];
    let mut hashes = HashMap::new();
    for (scope, id) in graph.scopes.iter().zip(0..).filter(|(it, _)| it.kind != ScopeKind::Origin) {
        let origins = scope.contents.uses.iter().filter_map(|it| match it.relation {
            Relation::Origin(path) => Some((it.scope, graph.scope(it.scope), graph.path(path))),
            _ => None,
        });
        if scope.has_note(Note::COMPILED) {
            let part = graph
                .facts_of(id)
                .map(|it| graph.fact(it))
                .find(|it| it.is_compiled_part() && graph.path(it.path) == scope.name);
            answered[id as usize] = part.is_some_and(|it| judged.contains(&it.path))
                && origins.clone().all(|(_, origin, _)| origin.kind != ScopeKind::Test);
            continue;
        }
        for (id, origin, path) in origins.filter(|it| it.1.kind == ScopeKind::Origin) {
            let mut outputs = origin.contents.notes.iter().filter_map(Inference::of);
            let mut now = || *hashes.entry(path).or_insert_with(|| hash_now(project, path));
            answered[id as usize] = matches!(build, Build::Shown { knows_definitions: true, .. }) && question.conventions.names(|it| it.definitions, path)
                || is_done && outputs.any(|it| matches!(it, Inference::Output { hash, part: None, .. } if Some(hash) == now()));
        }
    }
    let mut selector = Selector::new(graph, question);
    selector.by_facts(&differing, Reach::All, |fact, _| {
        let (path, code) = (graph.path(graph.fact(fact).path), graph.fact(fact).code.as_ref()?);
        let cause = format!("{path} changed in {}", (reader.name)(code.name()));
        Some(Reason::new(ReasonCode::Changed, cause).about(path.into()).at(Some(Place::Function)))
    });
    selector.cut = Cut::of(answered);
    Some(selector.by_all_rules(comparison))
}

fn parts_by_file(graph: &Graph) -> BTreeMap<PathId, Recorded<'_>> {
    let mut files: BTreeMap<PathId, Recorded> = BTreeMap::new();
    for (fact, id) in graph.facts.iter().zip(0..) {
        if let Some(Code::Compiled { name, digest, may_vanish }) = fact.code.as_deref() {
            let file = files.entry(fact.path).or_default();
            file.parts.push((id, name, digest, *may_vanish));
            file.hashes.insert(fact.fingerprint.hash());
        }
    }
    files
}

/// The files that could be read, and their parts that differ.
fn compare(
    graph: &Graph,
    project: &Project,
    reader: ProgramReader,
    recorded: &BTreeMap<PathId, Recorded>,
) -> (HashSet<PathId>, Vec<FactId>) {
    let mut of_libraries: HashMap<&str, Vec<_>> = HashMap::new();
    for (path, file) in recorded.iter().filter(|(path, _)| is_library(graph.path(**path))) {
        file.parts.iter().for_each(|(id, name, digest, _)| {
            of_libraries.entry(*name).or_default().push((*path, *id, *digest))
        });
    }
    let look = |(path, file): &(&PathId, &Recorded)| {
        let path = graph.path(**path);
        let hash = hash_now(project, path)?;
        if file.hashes.iter().all(|it| *it == Some(&hash)) {
            return Some(Found::default());
        }
        let now = (reader.read)(&project.locate(path), &project.root)?;
        let differs = |(_, name, then, may_vanish): &&(FactId, &str, &Digest, bool)| {
            now.digests.get(*name).map_or(!may_vanish, |now| now != *then)
        };
        let exported = now.exported.iter().filter(|name| of_libraries.contains_key(name.as_str()));
        Some(Found {
            differing: file.parts.iter().filter(differs).map(|it| it.0).collect(),
            exported: exported.map(|name| (name.clone(), now.digests[name])).collect(),
        })
    };
    let files = Vec::from_iter(recorded);
    let found = each_in_parallel(&files, look);
    let (mut judged, mut differing) = (HashSet::new(), Vec::new());
    for ((path, _), found) in files.into_iter().zip(found) {
        let Some(found) = found else { continue };
        judged.insert(*path);
        differing.extend(found.differing);
        for (name, now) in found.exported {
            let hidden = of_libraries[name.as_str()]
                .iter()
                .filter(|(other, _, then)| other != path && **then != now);
            differing.extend(hidden.map(|it| it.1));
        }
    }
    (judged, differing)
}
