//! Whether a program has been built since the last change, where nobody says that it has.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bstr::{BStr, ByteSlice};
use hashbrown::HashSet;
use rtrace_model::*;

use super::compare::Comparison;

pub struct Freshness<'a> {
    last_change: Option<SystemTime>,
    /// The hashes of the programs that some changed file went into.
    outdated: HashSet<&'a [u8; 32]>,
    without_origin: HashSet<&'a BStr>,
}

impl<'a> Freshness<'a> {
    pub fn of(graph: &'a Graph, project: &Project, comparison: &Comparison) -> Self {
        let is_edit = |(fact, id): (&Fact, FactId)| {
            fact.provenance == Provenance::Given
                && comparison
                    .differences
                    .get(&id)
                    .is_some_and(|it| !comparison.status.is_in_build(&it.path))
        };
        let edits = Vec::from_iter(graph.facts.iter().zip(0..).map(is_edit));
        let paths = comparison.differences.iter().filter(|(id, _)| edits[**id as usize]);
        // An installer or `cp -p` sets back the time of the last write, but not this one.
        let modified = |path: &[u8]| {
            let found = project.locate(path).metadata().ok()?;
            Some(
                UNIX_EPOCH
                    + Duration::new(found.ctime().try_into().ok()?, found.ctime_nsec() as u32),
            )
        };
        // For a file that is gone, its folder has the time.
        let time = |path: &[u8]| {
            std::iter::once(path).chain(super::status::folders(path)).find_map(modified)
        };
        let times = HashSet::<_>::from_iter(paths.map(|(_, it)| it.path.as_slice()))
            .into_iter()
            .filter_map(time);
        let programs = |marked: &[bool]| {
            let holders = graph
                .holders(marked)
                .into_iter()
                .zip(0..)
                .filter_map(|(fact, scope)| fact.and(Some(scope)));
            let hops = graph.spread(holders, |_, _| true);
            let is_reached = |id: &ScopeId| {
                graph.scope(*id).kind == ScopeKind::Program && hops[*id as usize].is_some()
            };
            Vec::from_iter((0..graph.scopes.len() as ScopeId).filter(is_reached))
        };
        let unknown =
            Vec::from_iter(graph.facts.iter().map(|it| it.provenance == Provenance::UntrackedCode));
        let facts =
            programs(&edits).into_iter().flat_map(|it| graph.facts_of(it)).map(|it| graph.fact(it));
        Self {
            last_change: times.max(),
            outdated: facts
                .filter(|it| it.is_compiled_part())
                .filter_map(|it| it.fingerprint.hash())
                .collect(),
            without_origin: programs(&unknown)
                .into_iter()
                .map(|it| graph.scope(it).name.as_bstr())
                .collect(),
        }
    }

    /// Whether a program that was built at this time has seen every change.
    pub fn is_later(&self, program: &BStr, built: Option<SystemTime>) -> bool {
        built.is_some() && built > self.last_change && !self.without_origin.contains(program)
    }

    pub fn is_outdated(&self, hash: &[u8; 32]) -> bool {
        self.outdated.contains(hash)
    }
}
