//! Which tests a change can affect. `docs/selection.md` states the rules.

mod built;
mod changed;
mod changes;
mod compare;
mod configured;
mod declarations;
mod difference;
mod edits;
mod effects;
mod environment;
mod git;
mod harmless;
pub mod inputs;
mod list;
mod needs;
mod pieces;
mod programs;
mod question;
mod reason;
mod rebuilt;
mod recorded;
mod scripts;
mod selector;
pub mod servers;
mod shard;
mod state;
mod status;
mod suppose;
mod verified;

use std::collections::BTreeSet;

use bstr::BString;
use rtrace_model::{FactId, Graph, Project};

pub use self::changes::{Changes, Error};
use self::compare::Comparison;
pub use self::difference::Place;
pub use self::effects::{Watched, follow_up, reports_of, slots_to_watch};
pub use self::list::parse_path_list;
pub use self::needs::{bring_writers, writers};
pub use self::question::Question;
pub use self::reason::{Reason, ReasonCode};
use self::selector::Selector;
pub use self::selector::Verdicts;
pub use self::shard::assign_shards;

/// What differs from the recordings.
#[derive(Default)]
pub struct Differences {
    /// In the project, sorted.
    pub files: Vec<BString>,
    pub facts: Vec<FactId>,
}

pub fn select(graph: &Graph, question: Question) -> (Verdicts, Differences) {
    let mut selector = Selector { graph, question, verdicts: vec![Vec::new(); graph.tests.len()] };
    selector.by_outcome();
    selector.by_gaps();
    selector.by_context();
    let comparison = Comparison::of(graph, question);
    selector.by_differences(&comparison.differences);
    comparison.declarations.iter().for_each(|reached| selector.by_declarations(reached));
    selector.by_built_code(&comparison);
    selector.by_configuration();
    selector.by_empty_trace();
    selector.by_outside_servers(&comparison.status);
    if question.environment {
        selector.by_environment(&comparison.status);
    }
    selector.by_format();
    needs::bring_dependents(graph, &mut selector.verdicts);
    bring_writers(graph, &mut selector.verdicts);
    let all =
        || comparison.declarations.iter().flat_map(|it| &it.facts).chain(&comparison.differences);
    let edited = comparison.declarations.iter().map(|it| &it.lookup.path);
    let paths = all().map(|(_, difference)| &difference.path).chain(edited);
    let files = BTreeSet::from_iter(paths.filter(|path| Project::is_inside(path)));
    let facts = BTreeSet::from_iter(all().map(|(fact, _)| *fact)).into_iter().collect();
    (selector.verdicts, Differences { files: files.into_iter().cloned().collect(), facts })
}
