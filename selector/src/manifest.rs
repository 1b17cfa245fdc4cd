//! One test's manifest, with one entry for each path.

use std::collections::BTreeSet;

use bstr::{BStr, ByteSlice};
use rtrace_model::{
    AccessKind, Fact, Fingerprint, Gap, Graph, Hop, Note, Project, Provenance, Relation, Route,
    ScopeId, TestEntry, is_use,
};
use serde::Serialize;

use crate::json::{Identity, SCHEMA, Text, exact};

pub struct Manifest<'a> {
    graph: &'a Graph,
    pub test: &'a TestEntry,
    pub gaps: Vec<&'a Gap>,
    pub notes: Vec<&'a Note>,
    /// Sorted by path.
    pub files: Vec<File<'a>>,
}

pub struct File<'a> {
    pub path: &'a BStr,
    pub access: Vec<AccessKind>,
    /// The most direct way in which the test came by it.
    pub route: Route,
    pub facts: Vec<&'a Fact>,
}

impl<'a> Manifest<'a> {
    /// `all` adds the files outside the root.
    pub fn of(graph: &'a Graph, test: &'a TestEntry, all: bool) -> Self {
        let routes = graph.reach([test.scope]);
        let mut accesses = graph.manifest(&routes);
        accesses.retain(|(fact, _)| all || Project::is_inside(graph.path(fact.path)));
        let files = accesses.chunk_by(|a, b| a.0.path == b.0.path).filter_map(|same| {
            let mut access: Vec<AccessKind> = same.iter().map(|(fact, _)| fact.kind).collect();
            access.dedup();
            let route = same.iter().map(|(_, route)| *route).min_by_key(|route| route.relation)?;
            let facts = same.iter().map(|(fact, _)| *fact).collect();
            Some(File { path: graph.path(same[0].0.path), access, route, facts })
        });
        let scopes = routes.iter().map(|route| graph.scope(route.scope));
        let mut notes: Vec<&Note> = scopes.flat_map(|scope| &scope.contents.notes).collect();
        notes.retain(|note| note.is_shown());
        notes.sort_unstable();
        notes.dedup();
        Self { graph, test, gaps: graph.gaps(&routes), notes, files: files.collect() }
    }

    /// The form of one line of `export --format jsonl`.
    pub fn json(&self) -> impl Serialize + '_ {
        let file = |file: &'_ File<'a>| FileJson {
            path: Text("path", file.path),
            access: file.access.iter().map(|kind| kind.name()).collect(),
            own: file.is_own(),
            through: file.through(self.graph),
            via: file.route.via.map(|path| Text("via", self.graph.path(path))),
            parts: file.parts(),
            state: State::of(&file.facts),
        };
        let note = |note: &&'a Note| NoteJson {
            code: &note.code,
            subject: Text("subject", &note.subject),
        };
        TestJson {
            schema: SCHEMA,
            identity: Identity::of(self.graph, self.test),
            outcome: self.test.outcome.name(),
            seconds: self.test.duration.as_secs_f64(),
            outdated: self.graph.recording(self.test).is_outdated(),
            gaps: &self.gaps,
            notes: self.notes.iter().map(note).collect(),
            files: self.files.iter().map(file).collect(),
        }
    }
}

impl File<'_> {
    pub fn is_own(&self) -> bool {
        self.route.relation.is_none()
    }

    /// The pieces of a source or entries of an archive that the test used, unless it depends on the whole.
    pub fn parts(&self) -> Vec<String> {
        let uses = self.facts.iter().filter(|fact| is_use(fact.kind));
        let parts = uses.map(|fact| match &fact.code {
            Some(code) => Some(code.name().to_owned()),
            None => Some(fact.part.as_ref()?.to_str_lossy().into_owned()),
        });
        Vec::from_iter(parts.collect::<Option<BTreeSet<_>>>().unwrap_or_default())
    }

    /// How the test inherits it: `fixture`, `collector`, `floor`, `launcher` and so on.
    pub fn through(&self, graph: &Graph) -> Option<&'static str> {
        Some(match self.route.relation? {
            Relation::Declared => graph.scope(self.route.scope).kind.name(),
            relation => relation.name(),
        })
    }
}

/// The tests that reach a wanted fact, each with what [`File::through`] says of its most direct way.
pub fn ways(
    graph: &Graph,
    wanted: impl Fn(&Fact) -> bool,
) -> Vec<(&TestEntry, Option<&'static str>)> {
    let holders = graph.holders(&Vec::from_iter(graph.facts.iter().map(wanted)));
    let seeds = || holders.iter().zip(0..).filter_map(|(fact, scope)| fact.and(Some(scope)));
    let mut ways = vec![None; graph.tests.len()];
    for worst in Relation::FROM_DIRECT_TO_REMOTE {
        let hops = graph.spread(seeds(), |_, used| used.relation <= worst);
        let nearest = |scope: ScopeId| match hops[scope as usize]? {
            Hop::Seed => None,
            Hop::Through(used) => Some(used.scope),
        };
        for (test, way) in graph.tests.iter().zip(&mut ways).filter(|(_, way)| way.is_none()) {
            *way = hops[test.scope as usize].map(|hop| match (hop, worst) {
                (Hop::Seed, _) => None,
                (_, Relation::Declared) => {
                    let holder = std::iter::successors(Some(test.scope), |at| nearest(*at)).last();
                    holder.map(|holder| graph.scope(holder).kind.name())
                }
                _ => Some(worst.name()),
            });
        }
    }
    graph.tests.iter().zip(ways).filter_map(|(test, way)| Some((test, way?))).collect()
}

#[derive(Serialize)]
struct TestJson<'a> {
    schema: u32,
    #[serde(flatten)]
    identity: Identity<'a>,
    outcome: &'static str,
    seconds: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    outdated: bool,
    gaps: &'a [&'a Gap],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<NoteJson<'a>>,
    files: Vec<FileJson<'a>>,
}

#[derive(Serialize)]
struct NoteJson<'a> {
    code: &'a str,
    #[serde(flatten)]
    subject: Text<'a>,
}

#[derive(Serialize)]
struct FileJson<'a> {
    #[serde(flatten)]
    path: Text<'a>,
    access: Vec<&'static str>,
    own: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    through: Option<&'static str>,
    #[serde(flatten)]
    via: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<String>,
    #[serde(flatten)]
    state: State<'a>,
}

/// What a selector needs to repeat the comparison for one path.
#[derive(Serialize, Default)]
pub struct State<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub file_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executable: Option<bool>,
    #[serde(flatten)]
    pub target: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub listings: Vec<Listing>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub generated: bool,
    /// It is compiled code, and rtrace does not know from which sources.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_origin: bool,
    /// The state is not proven, or the test saw more than one. It counts as changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unknown: bool,
}

#[derive(Serialize)]
pub struct Listing {
    #[serde(skip_serializing_if = "Option::is_none")]
    only: Option<String>,
    members: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    members_exact: Option<Vec<String>>,
}

impl<'a> State<'a> {
    /// From the facts about one path. What the test found comes before what the run made there.
    pub fn of(facts: &[&'a Fact]) -> Self {
        // Which of two states is shown must not depend on their order in the file.
        let mut facts = facts.to_vec();
        facts.sort_by_key(|&fact| (fact.kind, &fact.part, fact.provenance, &fact.fingerprint));
        let is_generated = |fact: &&&Fact| fact.provenance == Provenance::Generated;
        let given = |fact: &&Fact| {
            fact.provenance != Provenance::Generated && fact.kind != AccessKind::Write
        };
        let generated = !facts.iter().any(given) && facts.iter().any(|fact| is_generated(&fact));
        let no_origin = facts.iter().any(|fact| fact.provenance == Provenance::UntrackedCode);
        let mut state = Self { generated, no_origin, ..Self::default() };
        for fact in facts.iter().filter(|fact| generated || !is_generated(fact)) {
            let differs = match &fact.fingerprint {
                Fingerprint::Unknown => true,
                Fingerprint::Content { hash, executable, .. } => {
                    state.executable =
                        state.executable.or((fact.kind == AccessKind::Exec).then_some(*executable));
                    let hash = format!("blake3:{}", blake3::Hash::from(*hash));
                    state.hash.replace(hash.clone()).is_some_and(|other| other != hash)
                }
                Fingerprint::Entry { file_type, size, executable, .. } => {
                    state.file_type = Some(file_type.name());
                    state.executable = state.executable.or(*executable);
                    size.is_some_and(|size| {
                        state.size.replace(size).is_some_and(|other| other != size)
                    })
                }
                Fingerprint::Target(target) => state
                    .target
                    .replace(Text("target", target))
                    .is_some_and(|other| other.1 != target),
                Fingerprint::Members(names) => {
                    let is_text = names.iter().all(|name| name.is_utf8());
                    state.listings.push(Listing {
                        only: fact.part.as_ref().map(|only| only.to_str_lossy().into()),
                        members: names.iter().map(|name| name.to_str_lossy().into()).collect(),
                        members_exact: (!is_text)
                            .then(|| names.iter().map(|name| exact(name)).collect()),
                    });
                    false
                }
                _ => false,
            };
            state.unknown |= differs && !generated;
        }
        state
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_states_of_a_file_are_shown_alike_in_either_order() {
        let [one, other] = [1, 2]
            .map(|byte| Fact::new(0, AccessKind::Read, Fingerprint::content([byte; 32], 0o644)));
        let [forth, back] = [[&one, &other], [&other, &one]].map(|facts| State::of(&facts));
        assert!(forth.unknown && back.unknown && forth.hash.is_some());
        assert_eq!(forth.hash, back.hash);
    }
}
