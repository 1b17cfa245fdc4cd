//! Which facts no longer hold.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use hashbrown::HashSet;
use rtrace_model::*;

use super::excuses::Excuses;
use super::state::compare_in_parallel;
use super::suppose::suppose;
use super::tree::Standing;
use super::{Question, git};

#[derive(Debug, Clone)]
pub struct Difference {
    /// For a listing, the member.
    pub path: BString,
    pub what: &'static str,
    /// Where in a source, worded to follow `what`.
    pub detail: String,
    /// It matters only to whoever looked, as a change in size does.
    pub only_for_a_look: bool,
    /// It is about the whole of a compiled source, whose top level is as it was.
    pub only_in_bodies: bool,
}

pub const ADDED: &str = "was added";
pub const REMOVED: &str = "was removed";
pub const CHANGED: &str = "changed";
pub const RETYPED: &str = "changed its type";
pub const LINKED: &str = "became a symlink";
pub const IN_THE_WAY: &str = "is in the way of a write";
pub const MODE: &str = "changed its mode";
pub const EMPTINESS: &str = "became or ceased to be empty";
pub const DRIFTED: &str = "differs at the start of the range";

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

    /// Whether only the size or mode differs.
    pub fn is_about_a_look(&self) -> bool {
        self.only_for_a_look || matches!(self.what, MODE | EMPTINESS)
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
    pub standing: Standing<'a>,
}

impl<'a> Comparison<'a> {
    pub fn of(graph: &'a Graph, question: Question<'a>) -> Self {
        let standing = Standing::new(graph, question.project);
        let counts = |id: &FactId| {
            let fact = graph.fact(*id);
            (fact.kind != AccessKind::Write || fact.need.is_some())
                && !question.ignores(graph.path(fact.path))
        };
        let (of_git, facts): (Vec<FactId>, Vec<FactId>) = (0..graph.facts.len() as FactId)
            .filter(counts)
            .partition(|id| git::answer_of(graph, graph.fact(*id)).is_some());
        // A test that reads a file, rewrites it and reads it back depends on the first state alone.
        let is_given =
            |fact: &&Fact| fact.kind == AccessKind::Read && fact.source != Provenance::Generated;
        let mut given = vec![false; graph.paths.count()];
        graph.facts.iter().filter(is_given).for_each(|fact| given[fact.path as usize] = true);
        let by_state = |id: &FactId| {
            let fact = graph.fact(*id);
            fact.source != Provenance::Generated
                || is_use(fact.kind)
                    && !given[fact.path as usize]
                    && standing.is_tracked(graph.path(fact.path))
        };
        let compared: Vec<FactId> = facts.iter().copied().filter(by_state).collect();
        let mut found = compare_in_parallel(graph, question, &compared);
        found.extend(suppose(graph, question, &facts));
        found.extend(git::compare(graph, question, &standing, &of_git));

        // Only a look is ever excused, and git takes long to answer in a large tree.
        let looks = found.iter().filter(|(id, _)| !is_use(graph.fact(*id).kind));
        let mentioned = looks.flat_map(|(id, difference)| {
            [difference.path.as_slice(), graph.path(graph.fact(*id).path)]
        });
        let ignored = standing.ignored(mentioned.collect::<HashSet<_>>().into_iter());
        let excuses = Excuses { question, standing: &standing, ignored };
        let mut differences: BTreeMap<FactId, Difference> = BTreeMap::new();
        for (id, mut difference) in found {
            let fact = graph.fact(id);
            if question.ignores(&difference.path) {
                continue;
            }
            if excuses.cover(fact, graph.path(fact.path), &difference) {
                // A new output matters to a test that looked for it, but not to make, which did too.
                if difference.what != ADDED
                    || fact.need.is_some()
                    || !standing.was_built_since(&difference.path)
                {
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
