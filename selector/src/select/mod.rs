//! Which tests a change can affect. `docs/selection.md` states the rules.

mod built;
mod changed;
mod changes;
mod comments;
mod compare;
mod compiled;
mod configured;
mod declarations;
mod difference;
mod edits;
mod effects;
mod environment;
mod freshness;
mod git;
mod harmless;
pub mod inputs;
mod launches;
mod list;
mod loaded;
mod needs;
mod pieces;
mod programs;
mod question;
mod reason;
mod rebuilt;
mod recorded;
mod rules;
mod scripts;
mod selector;
pub mod servers;
mod shard;
mod sparing;
mod state;
mod status;
mod suppose;

use std::collections::BTreeSet;

use bstr::BString;
use rtrace_model::{FactId, Graph, Project};

pub use self::changes::{Changes, Error};
use self::compare::Comparison;
use self::compiled::Build;
pub use self::compiled::{has_programs, state_of_build};
pub use self::difference::Place;
pub use self::effects::{Shortfall, Watched, follow_up, is_watched, reports_of, slots_to_watch};
pub use self::launches::launches;
pub use self::list::parse_path_list;
pub use self::needs::{bring_writers, writers};
pub use self::question::Question;
pub use self::reason::{Reason, ReasonCode};
use self::selector::Selector;
pub use self::selector::Verdicts;
pub use self::shard::assign_shards;
pub use self::sparing::{after_building, after_launch, after_loading, by_definitions, may_spare};

/// What differs from the recordings.
#[derive(Default)]
pub struct Differences {
    /// In the project, sorted.
    pub files: Vec<BString>,
    pub facts: Vec<FactId>,
}

pub fn select(graph: &Graph, question: Question) -> (Verdicts, Differences) {
    let comparison = Comparison::of(graph, question);
    let mut verdicts = Selector::new(graph, question).by_all_rules(&comparison);
    let build = if question.built { Build::Done } else { Build::Unknown };
    // With nothing to spare, only a build that is known to be done is worth reading.
    let is_worth_it = question.environment && verdicts.iter().any(|it| !it.is_empty());
    if !question.cautious && (question.built || is_worth_it) {
        verdicts = compiled::judge(graph, question, &comparison, build).unwrap_or(verdicts);
    }
    if question.built && !question.cautious && question.changes.compares_tree() {
        sparing::after_build(graph, question, &comparison, &mut verdicts);
    }
    let all =
        || comparison.declarations.iter().flat_map(|it| &it.facts).chain(&comparison.differences);
    let edited = comparison.declarations.iter().map(|it| &it.lookup.path);
    let paths = all().map(|(_, difference)| &difference.path).chain(edited);
    let files = BTreeSet::from_iter(paths.filter(|path| Project::is_inside(path)));
    let facts = BTreeSet::from_iter(all().map(|(fact, _)| *fact)).into_iter().collect();
    (verdicts, Differences { files: files.into_iter().cloned().collect(), facts })
}
