//! Names what changed in a source, where a fact has only one digest for many pieces. This changes the
//! words of a reason, and never a verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bstr::{BStr, ByteSlice};
use rtrace_model::{Code, FactId, Graph, Import, Outline, PathId, Project};
use similar::{Algorithm, DiffTag};

use super::difference::{Difference, Place};
use super::question::Question;

/// Each file costs two parses, and each hunk one more. Beyond these, the words are vaguer.
const FILES: usize = 32;
const HUNKS: usize = 12;
const LINES: usize = 20_000;
/// Of the newest recordings, how many are asked for their commit.
const COMMITS: usize = 4;

/// Such as ` in a, b and 3 more`.
pub fn within(names: &[String]) -> String {
    match names {
        [] => String::new(),
        [only] => format!(" in {only}"),
        [first @ .., last] if first.len() < 3 => format!(" in {} and {last}", first.join(", ")),
        _ => format!(" in {} and {} more", names[..2].join(", "), names.len() - 2),
    }
}

/// A declaration or a function, by whether it was there, and is.
pub fn declaration(name: &str, was_there: bool, now: &Outline) -> String {
    let is_function = now.functions.contains_key(name);
    match (was_there, is_function) {
        (false, true) => format!("the new function {name}"),
        (false, false) => format!("the new declaration {name}"),
        (true, true) => format!("the signature of {name}"),
        _ if now.declarations.contains_key(name) => format!("the declaration {name}"),
        _ => format!("the removed definition of {name}"),
    }
}

pub fn name_them(
    graph: &Graph,
    question: Question,
    differences: &mut BTreeMap<FactId, Difference>,
) {
    let mut vague: BTreeMap<(PathId, &[u8; 32]), Vec<FactId>> = BTreeMap::new();
    for (id, difference) in differences.iter() {
        let (fact, path) = (graph.fact(*id), graph.path(graph.fact(*id).path));
        if let Some(hash) = fact.fingerprint.hash()
            && difference.is_edit_of(path)
            && !matches!(difference.place, Some(Place::Function | Place::Description))
            && fact.part.is_none()
            && Project::is_inside(path)
            && question.conventions.language(path).is_some()
        {
            vague.entry((fact.path, hash)).or_default().push(*id);
        }
    }
    let vague =
        Vec::from_iter(vague.into_iter().take(FILES).filter_map(|((path, hash), facts)| {
            let mut texts = question.versions(graph.path(path))?;
            texts.retain(|text| blake3::hash(text) != *hash);
            Some((graph.path(path), hash, facts, texts.pop()?))
        }));
    let committed = committed(graph, question.project, vague.iter().map(|it| it.0));
    for (path, hash, facts, now) in vague {
        let outline = |text: &[u8]| question.conventions.outline(path, text);
        let Some(names) = committed.get(hash).and_then(|then| Names::of(then, &now, outline))
        else {
            continue;
        };
        let outside_bodies = distinct([&names.top, &names.declarations]);
        for id in facts {
            let Some(difference) = differences.get_mut(&id) else { continue };
            let named = match graph.fact(id).code.as_deref() {
                Some(Code::TopLevel { .. }) => names.top.clone(),
                Some(Code::Declarations(_)) => outside_bodies.clone(),
                Some(_) => [&names.bodies[..], &names.came_or_went].concat(),
                None => distinct([&names.bodies, &outside_bodies]),
            };
            if !named.is_empty() {
                difference.detail = within(&named);
            }
        }
    }
}

fn distinct<const N: usize>(lists: [&Vec<String>; N]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    lists.into_iter().flatten().filter(|name| seen.insert(*name)).cloned().collect()
}

/// By their hashes, the texts that git has of these files and that a recording may have seen.
pub fn committed<'a>(
    graph: &Graph,
    project: &Project,
    paths: impl Iterator<Item = &'a BStr>,
) -> BTreeMap<[u8; 32], Vec<u8>> {
    let paths = Vec::from_iter(paths.filter(|path| !path.contains(&b'\n')));
    if paths.is_empty() || !project.has_git() {
        return BTreeMap::new();
    }
    let newest = graph.live_recordings().into_iter().rev().take(COMMITS);
    let recorded = newest.filter_map(|id| graph.recordings[id as usize].commit.as_deref());
    // With no commit, the name is that of what is staged.
    let commits = BTreeSet::from_iter(recorded.chain(["HEAD", ""]));
    let lines = paths.iter().flat_map(|path| {
        commits.iter().map(move |commit| [commit.as_bytes(), b":./", path, b"\n"].concat())
    });
    let said = project.git(&["cat-file", "--batch=%(objectsize)"], &bstr::concat(lines));
    let (said, mut texts) = (said.unwrap_or_default(), BTreeMap::new());
    let mut rest = said.as_slice();
    while let Some((head, after)) = rest.split_once_str("\n") {
        let size = head.to_str().ok().and_then(|size| size.parse().ok());
        let (text, after) = size.and_then(|it| after.split_at_checked(it)).unwrap_or((b"", after));
        texts.insert(blake3::hash(text).into(), text.to_vec());
        rest = after;
    }
    texts
}

/// What differs between two texts of a source, by the digest that it shows in.
struct Names {
    bodies: Vec<String>,
    came_or_went: Vec<String>,
    declarations: Vec<String>,
    top: Vec<String>,
}

impl Names {
    fn of(then: &[u8], now: &[u8], outline: impl Fn(&[u8]) -> Option<Outline>) -> Option<Self> {
        let (old, new) = (outline(then)?, outline(now)?);
        let (mut bodies, mut came_or_went, mut top) = (Vec::new(), Vec::new(), Vec::new());
        for name in BTreeSet::from_iter(old.functions.keys().chain(new.functions.keys())) {
            let said = match (old.functions.get(name), new.functions.get(name)) {
                (Some(then), Some(now)) => {
                    let differs = then.body.digest != now.body.digest;
                    bodies.extend(differs.then(|| format!("the function {name}")));
                    continue;
                }
                (then, _) => declaration(name, then.is_some(), &new),
            };
            if !old.declarations.contains_key(name) && !new.declarations.contains_key(name) {
                top.push(said.clone());
            }
            came_or_went.push(said);
        }
        let mut declarations = changed_declarations(&old, &new);
        if old.top.digest == new.top.digest {
            top.clear();
        } else {
            // A declaration's digest also has its place among the rest.
            declarations.retain(|it| {
                old.declarations.contains_key(it) != new.declarations.contains_key(it)
            });
            let (of_top, declared) = edits_by_hunk((then, &old), (now, &new), outline);
            top.extend(of_top);
            declarations.extend(declared);
        }
        let say = |name: &String| declaration(name, old.declarations.contains_key(name), &new);
        Some(Self {
            bodies,
            came_or_went,
            declarations: declarations.iter().map(say).collect(),
            top,
        })
    }
}

fn changed_declarations(old: &Outline, new: &Outline) -> BTreeSet<String> {
    let digest = |outline: &Outline, name| outline.declarations.get(name).map(|it| it.digest);
    let all = old.declarations.keys().chain(new.declarations.keys());
    all.filter(|name| digest(old, *name) != digest(new, *name)).cloned().collect()
}

/// The words for the edits of the top level, and the names of the edited declarations.
/// A hunk counts if it alone changes the digest, which tells code from comments in any language.
fn edits_by_hunk(
    (then, old): (&[u8], &Outline),
    (now, new): (&[u8], &Outline),
    outline: impl Fn(&[u8]) -> Option<Outline>,
) -> (Vec<String>, BTreeSet<String>) {
    let [then, now] = [then, now].map(|text| Vec::from_iter(text.lines_with_terminator()));
    if then.len().max(now.len()) > LINES {
        return Default::default();
    }
    let hunks = similar::capture_diff_slices(Algorithm::Patience, &then, &now);
    let (mut names, mut declared) = (Vec::new(), BTreeSet::new());
    for hunk in hunks.iter().filter(|hunk| hunk.tag() != DiffTag::Equal).take(HUNKS) {
        let (gone, come) = (hunk.old_range(), hunk.new_range());
        let has_other = |one: &Outline, lines: &Range<usize>, other: &Outline| {
            let mut functions = lines.clone().filter_map(|at| one.function_at(at as u32 + 1));
            functions.any(|name| !other.functions.contains_key(name))
        };
        if has_other(old, &gone, new) || has_other(new, &come, old) {
            continue;
        }
        let alone = [&then[..gone.start], &now[come.clone()], &then[gone.end..]].concat().concat();
        let Some(alone) = outline(&alone) else { continue };
        if alone.top.digest == old.top.digest {
            declared.extend(changed_declarations(old, &alone));
            continue;
        }
        let first = |lines: &[&[u8]], range: Range<usize>| {
            range.into_iter().find(|at| !lines[*at].trim_ascii().is_empty())
        };
        let (line, function) = match (first(&now, come.clone()), first(&then, gone)) {
            (Some(at), _) => (now[at], new.function_at(at as u32 + 1)),
            (None, Some(at)) => (then[at], old.function_at(at as u32 + 1)),
            (None, None) => continue,
        };
        let import =
            alone.imports.symmetric_difference(&old.imports).find(|it| it.module != Import::OWN);
        let name = match (function, import, defined_by(line, [old, new])) {
            (Some(function), ..) => declaration(function, true, new),
            (_, Some(import), _) => format!("the import of {}", import.theirs),
            (_, _, Some(name)) => format!("the declaration {name}"),
            _ => format!("line {}", first(&now, come.clone()).unwrap_or(come.start) + 1),
        };
        if !names.contains(&name) {
            names.push(name);
        }
    }
    (names, declared)
}

/// Only a name that the outlines know, so that no value from the source ends up in a log.
fn defined_by<'a>(line: &'a [u8], outlines: [&Outline; 2]) -> Option<&'a str> {
    let line = line.to_str().ok()?;
    let words = |text: &'a str| {
        text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
    };
    let before_value = line.split(['=', '"', '\'']).next()?;
    let is_alias = |word: &&str| outlines.iter().flat_map(|it| &it.aliases).any(|it| it.0 == *word);
    let is_known = |word: &&str| outlines.iter().any(|it| it.top.words.contains(*word));
    let assigned = || {
        line[before_value.len()..].starts_with('=').then_some(())?;
        words(before_value.split(": ").next()?).rfind(is_known)
    };
    assigned().or_else(|| words(before_value).find(is_alias))
}
