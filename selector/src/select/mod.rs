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
mod loaded;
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

use std::collections::{BTreeMap, BTreeSet};

use bstr::BString;
use rtrace_model::{FactId, Graph, Loaded, Project, TestEntry};

pub use self::changes::{Changes, Error};
use self::compare::Comparison;
use self::declarations::Reached;
use self::difference::Difference;
pub use self::difference::Place;
pub use self::effects::{Watched, follow_up, is_watched, reports_of, slots_to_watch};
pub use self::list::parse_path_list;
pub use self::loaded::may_spare;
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
    select_with(graph, question, None)
}

/// The tests that have to run, now that a process has loaded them. `None` if its snapshot tells nothing.
pub fn spare(
    graph: &Graph,
    question: Question,
    now: &Loaded,
    selected: &Verdicts,
) -> Option<Verdicts> {
    let outcome = loaded::Outcome::of(graph, question.conventions, now)?;
    let (narrow, _) = select_with(graph, question, Some(outcome.reached(graph, question, now)?));
    let verdict = |((test, wide), narrow): ((&TestEntry, &Vec<Reason>), Vec<Reason>)| match outcome
        .tests
        .get(&test.name)
    {
        Some(_) if wide.is_empty() && !outcome.has_new_effect => Vec::new(),
        Some(false) if narrow.is_empty() => vec![Reason::new(ReasonCode::Changed, REDEFINED)],
        Some(_) => narrow,
        None => wide.clone(),
    };
    let mut verdicts: Verdicts =
        graph.tests.iter().zip(selected).zip(narrow).map(verdict).collect();
    // A test that is defined anew may leave something else for those that can reach its state.
    let redefined = graph.tests.iter().filter(|it| outcome.tests.get(&it.name) == Some(&false));
    let hops = graph.spread(redefined.map(|it| it.scope), |_, _| true);
    for ((test, wide), reasons) in graph.tests.iter().zip(selected).zip(&mut verdicts) {
        if reasons.is_empty() && hops[test.scope as usize].is_some() {
            reasons.clone_from(wide);
        }
    }
    needs::bring_dependents(graph, &mut verdicts);
    bring_writers(graph, &mut verdicts);
    Some(verdicts)
}

const REDEFINED: &str = "its parameters, marks or fixtures differ from those that were recorded";

fn select_with(
    graph: &Graph,
    question: Question,
    loaded: Option<(Vec<Reached>, BTreeMap<FactId, Difference>)>,
) -> (Verdicts, Differences) {
    let verdicts = vec![Vec::new(); graph.tests.len()];
    let mut selector = Selector { graph, question, verdicts, settled: Vec::new() };
    selector.by_outcome();
    selector.by_gaps();
    selector.by_context();
    let comparison = Comparison::of(graph, question);
    if let Some((_, whole)) = &loaded {
        selector.by_differences(whole);
        selector.settled = loaded::settled_scopes(graph);
    }
    selector.by_differences(&comparison.differences);
    let declarations = comparison.declarations.iter().chain(loaded.iter().flat_map(|it| &it.0));
    declarations.for_each(|reached| selector.by_declarations(reached));
    selector.settled.clear();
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
