//! A selection that is made again, once a run has shown what the changes come to.

use rtrace_model::*;

use super::compare::Comparison;
use super::compiled::{self, Build};
use super::launches::{Cut, judge, launches};
use super::loaded::{Outcome, is_seen_in_values, settled_scopes};
use super::needs::{bring_dependents, bring_writers};
use super::question::Question;
use super::reason::{Reason, ReasonCode};
use super::selector::{Selector, Verdicts};

const REDEFINED: &str = "its parameters, marks or fixtures differ from those that were recorded";
const OTHER_OPTIONS: &str =
    "the build starts its process with other options, properties or variables";

fn installs(scope: &Scope) -> bool {
    scope.has_note(Note::INSTALLS)
}

/// Whether a run could show that some of these differences do not matter.
pub fn may_spare(graph: &Graph, facts: &[FactId], verdicts: &Verdicts) -> bool {
    if compiled::has_programs(graph) || graph.scopes.iter().any(installs) {
        return true;
    }
    let mut notes = graph.scopes.iter().flat_map(|scope| &scope.contents.notes);
    if notes.any(|note| note.code == Note::LAUNCH) {
        return verdicts.iter().any(|reasons| !reasons.is_empty());
    }
    let mut marked = vec![false; graph.facts.len()];
    facts.iter().for_each(|it| marked[*it as usize] = is_seen_in_values(graph, graph.fact(*it)));
    let settled = settled_scopes(graph);
    settled.contains(&true)
        && graph.holders(&marked).iter().zip(settled).any(|(held, is)| is && held.is_some())
}

/// The tests that have to run, now that a process has loaded them. `None` if its snapshot tells nothing.
pub fn after_loading(
    graph: &Graph,
    question: Question,
    now: &Loaded,
    wide: &Verdicts,
) -> Option<Verdicts> {
    let outcome = Outcome::of(graph, question.conventions, now)?;
    let (reached, whole) = outcome.reached(graph, question, now)?;
    let mut selector = Selector::new(graph, question);
    // What the command has just installed was not there for the first list.
    let may_add = outcome.has_new_effect || graph.scopes.iter().any(installs);
    selector.cut = Cut::of(graph.scopes.iter().map(installs).collect());
    selector.by_differences(&whole);
    selector.settled = settled_scopes(graph);
    reached.iter().for_each(|it| selector.by_declarations(it));
    let narrow = selector.by_all_rules(&Comparison::of(graph, question));
    // A test that is defined anew may leave something else for those that can reach its state.
    let redefined = graph.tests.iter().filter(|it| outcome.tests.get(&it.name) == Some(&false));
    let hops = graph.spread(redefined.map(|it| it.scope), |_, _| true);
    let verdict = |((test, wide), narrow): ((&TestEntry, &Vec<Reason>), Vec<Reason>)| match outcome
        .tests
        .get(&test.name)
    {
        Some(_) if wide.is_empty() && !may_add => Vec::new(),
        Some(_) if !narrow.is_empty() => narrow,
        Some(false) => vec![Reason::new(ReasonCode::Changed, REDEFINED)],
        Some(true) if hops[test.scope as usize].is_none() => Vec::new(),
        _ => wide.clone(),
    };
    Some(completed(graph, graph.tests.iter().zip(wide).zip(narrow).map(verdict).collect()))
}

/// The same, now that a build has started a process. Also gives the tests that this speaks for.
pub fn after_launch(
    graph: &Graph,
    question: Question,
    now: &Launch,
    wide: &Verdicts,
) -> (Verdicts, Vec<usize>) {
    let mut recorded = launches(graph);
    recorded.retain(|(then, _)| then.unit == now.unit && then.target == now.target);
    let tests_of = |same: bool| {
        let launches = recorded.iter().filter(|(then, _)| (then.options == now.options) == same);
        Vec::from_iter(launches.flat_map(|(_, tests)| tests).copied())
    };
    let (mut verdicts, same, others) = (wide.clone(), tests_of(true), tests_of(false));
    // With several launches of one unit, the others' tests are not this process's.
    let tests = if same.is_empty() { others.clone() } else { same.clone() };
    for at in others.into_iter().filter(|it| !same.contains(it)) {
        verdicts[at] = vec![Reason::new(ReasonCode::Changed, OTHER_OPTIONS)];
    }
    if !same.is_empty() {
        let comparison = Comparison::of(graph, question);
        by_built_code(graph, question, &comparison, (&same, &now.places), true, &mut verdicts);
    }
    // What differs though none of its inputs does, such as a time stamp, differs in every build.
    verdicts
        .iter_mut()
        .zip(wide)
        .filter(|(_, wide)| wide.is_empty())
        .for_each(|(it, _)| it.clear());
    (completed(graph, verdicts), tests)
}

/// The same, now that a runner of native programs has started.
pub fn after_building(
    graph: &Graph,
    question: Question,
    since: std::time::SystemTime,
    knows_definitions: bool,
) -> Option<Verdicts> {
    let build = Build::Shown { since, knows_definitions };
    compiled::judge(graph, question, &Comparison::of(graph, question), build)
}

/// For `--built`. What the build tool read still counts, since nothing shows how it would launch them.
pub(super) fn after_build<'a>(
    graph: &'a Graph,
    question: Question<'a>,
    comparison: &Comparison<'a>,
    verdicts: &mut Verdicts,
) {
    let launches = launches(graph);
    let mut narrow = vec![None; verdicts.len()];
    for (launch, tests) in &launches {
        let mut own = verdicts.clone();
        by_built_code(graph, question, comparison, (tests, &launch.places), false, &mut own);
        for at in tests {
            narrow[*at].get_or_insert_with(Vec::new).append(&mut own[*at]);
        }
    }
    if !launches.is_empty() {
        let merged = narrow
            .into_iter()
            .zip(std::mem::take(verdicts))
            .map(|(narrow, wide)| narrow.unwrap_or(wide));
        *verdicts = completed(graph, merged.collect());
    }
}

/// Adds the tests that a runner would, as it finds them defined as in the later recording.
pub fn by_definitions(graph: &Graph, later: &Graph, verdicts: &mut Verdicts) {
    fn definition<'a>(graph: &'a Graph, test: &TestEntry) -> Option<&'a Note> {
        graph.scope(test.scope).contents.notes.iter().find(|it| it.code == Note::DEFINITION)
    }
    let now = hashbrown::HashMap::<_, _>::from_iter(
        later.tests.iter().map(|it| (&it.name, definition(later, it))),
    );
    for (test, reasons) in graph.tests.iter().zip(verdicts).filter(|(_, it)| it.is_empty()) {
        let differs = now.get(&test.name).is_some_and(|now| *now != definition(graph, test));
        reasons.extend(
            differs.then(|| Reason::new(ReasonCode::Changed, "its definition has changed")),
        );
    }
}

fn by_built_code<'a>(
    graph: &'a Graph,
    question: Question<'a>,
    comparison: &Comparison<'a>,
    (tests, places): (&[usize], &[bstr::BString]),
    is_seen: bool,
    verdicts: &mut Verdicts,
) {
    let Some(judged) = judge(graph, question, tests, places, is_seen) else { return };
    let mut selector = Selector::new(graph, question);
    selector.by_answers(judged.differing);
    selector.cut = judged.cut;
    let narrow = selector.by_all_rules(comparison);
    tests.iter().for_each(|at| verdicts[*at].clone_from(&narrow[*at]));
}

fn completed(graph: &Graph, mut verdicts: Verdicts) -> Verdicts {
    bring_dependents(graph, &mut verdicts);
    bring_writers(graph, &mut verdicts);
    verdicts
}
