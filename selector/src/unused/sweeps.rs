//! Crawlers and copies, which make a whole folder look used.

use std::collections::BTreeMap;

use bstr::{BStr, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_model::{AccessKind, Graph, PathId, Scope, is_use, split_path};

use super::file::{File, folders_of};
use crate::walks::{Filtered, sets_of, users_first};

/// Fewer files than this are no crawl.
const FEWEST: usize = 3;

pub struct Sweep<'a> {
    pub folder: &'a BStr,
    /// One of those that listed the folder and read most of it.
    pub by: &'a Scope,
    /// The files that nothing else used.
    pub files: Vec<&'a BStr>,
}

/// `places` gives each path's position in `files`, if it has one.
pub fn find<'a>(graph: &'a Graph, files: &[File], places: &[Option<usize>]) -> Vec<Sweep<'a>> {
    if !graph.facts.iter().any(|fact| fact.kind == AccessKind::List) {
        return Vec::new();
    }
    let mut sizes: HashMap<&[u8], usize> = HashMap::new();
    files.iter().for_each(|file| *sizes.entry(split_path(&file.path).0).or_default() += 1);
    let relevant = Filtered::new(graph, |fact| match fact.kind {
        AccessKind::List => fact.part.is_none(),
        kind => is_use(kind) && places[fact.path as usize].is_some(),
    });
    let mut swept: HashMap<PathId, (&[u8], &Scope)> = HashMap::new();
    let mut chosen: HashSet<PathId> = HashSet::new();
    let lists = Vec::from_iter(
        relevant.sets.iter().map(|set| set.iter().any(|it| it.kind == AccessKind::List)),
    );
    let (listers, others): (Vec<_>, Vec<_>) = users_first(graph).into_iter().partition(|scope| {
        graph.scope(*scope).contents.sets.iter().any(|set| lists[*set as usize])
    });
    for set in sets_of(graph, others).into_iter().filter(|_| !listers.is_empty()) {
        chosen.extend(relevant.sets[set as usize].iter().map(|fact| fact.path));
    }
    for scope in listers {
        let mut listed: HashSet<&[u8]> = HashSet::new();
        let mut used: HashMap<&[u8], HashSet<PathId>> = HashMap::new();
        for fact in relevant.facts_of(scope) {
            let path = graph.path(fact.path);
            match fact.kind {
                AccessKind::List => listed.insert(path),
                _ => used.entry(split_path(path).0).or_default().insert(fact.path),
            };
        }
        let by = graph.scope(scope);
        for (folder, paths) in used {
            if !listed.contains(folder) || paths.len() * 4 < sizes[folder] * 3 {
                chosen.extend(paths);
                continue;
            }
            let top = folders_of(folder).take_while(|above| listed.contains(above)).last();
            let sweep = (top.unwrap_or(folder), by);
            for path in paths {
                // The same choice, in whichever order the scopes come.
                let known = swept.entry(path).or_insert(sweep);
                *known = std::cmp::min_by_key(*known, sweep, |(top, by)| (*top, &by.name));
            }
        }
    }
    let mut swept: Vec<_> = swept.into_iter().filter(|(path, _)| !chosen.contains(path)).collect();
    swept.sort_by_key(|(path, _)| graph.path(*path));
    let mut sweeps = BTreeMap::new();
    for (path, (folder, by)) in swept {
        let new = || Sweep { folder: folder.as_bstr(), by, files: Vec::new() };
        sweeps.entry(folder).or_insert_with(new).files.push(graph.path(path));
    }
    sweeps.into_values().filter(|sweep| sweep.files.len() >= FEWEST).collect()
}
