//! Holds what a selected run left in memory against what its recording did. Changed code may harm a
//! test that was skipped, or come to need one. `docs/selection.md` states the rule.

use std::collections::BTreeSet;

use bstr::{BStr, BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_model::*;

use super::changes::Changes;
use super::needs::{bring_writers, writers};
use super::question::Question;
use super::reason::{Reason, ReasonCode};
use super::scripts::{Script, code_files, scripts};
use super::selector::Verdicts;

/// Any test module may be the first to import another, so all imports count as one writer.
fn writer(kind: ScopeKind, name: &BStr) -> Option<(ScopeKind, BString)> {
    matches!(kind, ScopeKind::Test | ScopeKind::Fixture | ScopeKind::Class)
        .then(|| (kind, name.into()))
}

/// Whether a plugin of the recordings tells of effects, so that a selected run is watched.
pub fn is_watched(graph: &Graph) -> bool {
    graph
        .scopes
        .iter()
        .flat_map(|scope| &scope.contents.notes)
        .any(|it| [Note::FOREIGN, Note::LAUNCH, Note::IN_MEMORY].contains(&it.code.as_str()))
}

/// The slots that a scope writes, but for the caches that any test can fill for itself.
fn handed_on(scope: &Scope) -> impl Iterator<Item = BString> {
    Effect::all_of(scope).filter(|it| it.fillers.is_empty()).map(|it| it.slot)
}

/// The slots that the skipped tests write. `None` if no plugin told of effects, or none is skipped.
pub fn slots_to_watch(
    graph: &Graph,
    may_be_skipped: impl Fn(usize) -> bool,
) -> Option<Vec<BString>> {
    is_watched(graph).then_some(())?;
    let skipped = graph.tests.iter().zip(0..).filter(|(_, at)| may_be_skipped(*at));
    let skipped = Vec::from_iter(skipped.map(|(test, _)| graph.scope(test.scope)));
    skipped.first()?;
    let slots = BTreeSet::from_iter(skipped.into_iter().flat_map(handed_on));
    Some(slots.into_iter().collect())
}

/// One selected run.
pub struct Watched<'a> {
    pub question: Question<'a>,
    pub reports: &'a [Report],
    /// Every test, in the order of a full run.
    pub order: &'a [TestName],
    /// There is time for a run that only sets the scene, and for another after it.
    pub may_put_off: bool,
}

#[derive(Default)]
pub struct Shortfall {
    /// The tests that ran without one that they need.
    pub needy: Vec<TestName>,
    /// Some of their writes are left for the next run to judge.
    pub is_put_off: bool,
}

/// A test that writes a slot.
struct Write {
    place: usize,
    test: usize,
    value: BString,
}

/// Selects the skipped tests that the run has shown to matter.
pub fn follow_up(graph: &Graph, verdicts: &mut Verdicts, run: Watched) -> Shortfall {
    let places = HashMap::<_, _>::from_iter(run.order.iter().zip(0..run.order.len()).rev());
    let mut writes: HashMap<BString, Vec<Write>> = HashMap::new();
    for (test, entry) in graph.tests.iter().enumerate() {
        let Some(&place) = places.get(&entry.name) else { continue };
        for Effect { slot, value, .. } in Effect::all_of(graph.scope(entry.scope)) {
            writes.entry(slot).or_default().push(Write { place, test, value });
        }
    }
    let known = graph.scopes.iter().flat_map(|scope| {
        Effect::all_of(scope).map(|effect| (writer(scope.kind, scope.name.as_ref()), effect.slot))
    });
    let known = HashSet::<_>::from_iter(known);
    let last_write = |report: &Report, slot: &BString| {
        let place = places.get(&report.name).filter(|_| report.kind == ScopeKind::Test)?;
        writes.get(slot)?.iter().filter(|it| it.place < *place).max_by_key(|it| it.place)
    };
    // A native program does not tell the order of its cases, so any other may come before.
    let is_native = |test: usize| graph.scope(graph.tests[test].scope).has_note(Note::IN_MEMORY);
    let needed_writers = |report: &Report, slot: &BString| {
        let others = writes.get(slot).into_iter().flatten();
        let others = others
            .filter(|it| graph.tests[it.test].name.unit == report.name.unit && is_native(it.test));
        Vec::from_iter(last_write(report, slot).into_iter().chain(others).map(|it| it.test))
    };
    let scopes = HashMap::<_, _>::from_iter(graph.tests.iter().map(|it| (&it.name, it.scope)));
    let had_reached = |report: &Report, slot: &BString| {
        let scope = scopes.get(&report.name).filter(|_| report.kind == ScopeKind::Test);
        scope.is_some_and(|it| Names::from_iter([slot]).are_looked_up_by(graph.scope(*it)))
    };
    let (mut needy, mut new, mut unprepared) = (Vec::new(), Vec::new(), HashSet::new());
    let was_skipped = Vec::from_iter(verdicts.iter().map(Vec::is_empty));
    for report in run.reports {
        let label = report.name.label();
        match &report.what {
            // It has failed, and nothing tells what it has reached.
            Reported::Reached(slot) if slot.is_empty() => {
                let is_writer = |it: &TestEntry| {
                    it.name.unit == report.name.unit
                        && Effect::all_of(graph.scope(it.scope)).next().is_some()
                };
                for at in (0..verdicts.len())
                    .filter(|at| was_skipped[*at] && is_writer(&graph.tests[*at]))
                {
                    let cause =
                        format!("{label} has failed, and may need what it leaves in memory");
                    verdicts[at] = vec![Reason::new(ReasonCode::Needed, cause)];
                    needy.push(report.name.clone());
                }
            }
            // Then the recording has said whom it needs.
            Reported::Reached(slot) if had_reached(report, slot) => {}
            Reported::Reached(slot) => {
                for test in needed_writers(report, slot).into_iter().filter(|it| was_skipped[*it]) {
                    let cause = format!("{label} now uses what it leaves in memory");
                    verdicts[test] = vec![Reason::new(ReasonCode::Needed, cause)];
                    unprepared.extend(is_native(test).then_some((&report.name, slot)));
                    needy.push(report.name.clone());
                }
            }
            // In a full run, an earlier test would have left the same.
            Reported::Wrote(it)
                if !it.value.is_empty()
                    && last_write(report, &it.slot).is_some_and(|last| last.value == it.value) => {}
            Reported::Wrote(it)
                if known.contains(&(writer(report.kind, label.as_ref()), it.slot.clone())) => {}
            Reported::Wrote(effect) => new.push((report, effect)),
        }
    }
    // With no values to compare, only a run with the earlier test shows if this one just filled in for it.
    let all = new.len();
    new.retain(|(report, it)| !(run.may_put_off && unprepared.contains(&(&report.name, &it.slot))));
    let is_put_off = new.len() < all;
    if !new.is_empty() {
        let question = Question { changes: &Changes::working_tree(), ..run.question };
        let sources = code_files(graph);
        let (scripts, mut done) = (scripts(&sources, question), HashSet::new());
        for (report, effect) in new {
            let is_early = writer(report.kind, "".into()).is_none();
            if verdicts.iter().any(Vec::is_empty)
                && done.insert((
                    &effect.names,
                    &effect.unless,
                    &effect.despite,
                    &effect.fillers,
                    is_early,
                ))
            {
                select_readers(graph, verdicts, &scripts, report, effect, is_early);
            }
        }
    }
    bring_writers(graph, verdicts);
    Shortfall { needy, is_put_off }
}

/// `is_early` says that the effect comes while modules are still being imported.
fn select_readers(
    graph: &Graph,
    verdicts: &mut Verdicts,
    scripts: &[Script],
    report: &Report,
    effect: &Effect,
    is_early: bool,
) {
    let hops = (!effect.names.is_empty())
        .then(|| graph.spread(readers(graph, scripts, effect, is_early), |_, _| true));
    let who = match report.kind {
        ScopeKind::Test => report.name.label().to_string(),
        ScopeKind::Module => format!("the import of {}", report.name.id),
        kind => format!("the {} {}", kind.name(), report.name.id),
    };
    let cause = format!("{who} now changes {}", effect.holder);
    for (test, reasons) in graph.tests.iter().zip(verdicts) {
        if reasons.is_empty() && hops.as_ref().is_none_or(|it| it[test.scope as usize].is_some()) {
            reasons.push(Reason::new(ReasonCode::State, &cause).by(" -> this test can reach that"));
        }
    }
}

/// Whether it is one of the functions that fill the cache, and does not merely hold one.
fn fills(effect: &Effect, script: &Script, outline: &Outline, function: &str) -> bool {
    effect.fillers.to_str_lossy().lines().any(|filler| {
        let [line, name, path] = Vec::from_iter(filler.splitn(3, ' '))[..] else { return false };
        path == script.source.path
            && function.rsplit('.').next() == Some(name)
            && line
                .parse()
                .ok()
                .and_then(|it| outline.function_at(it))
                .is_some_and(|it| it == function)
    })
}

fn readers(graph: &Graph, scripts: &[Script], effect: &Effect, is_early: bool) -> Vec<ScopeId> {
    let words = Vec::from_iter(effect.names.iter().map(BString::to_string));
    let spells = |piece: &Piece| {
        piece.evaluates || piece.sees_own_names || words.iter().any(|it| piece.words.contains(it))
    };
    let mut marked = vec![false; graph.facts.len()];
    for script in scripts.iter().filter(|it| it.may_use(words.iter())) {
        for (id, code) in &script.source.facts {
            marked[*id as usize] = script.outline().is_none_or(|outline| match code {
                Code::Function { name, .. } if fills(effect, script, outline, name) => false,
                Code::Function { name, .. } => {
                    outline.functions.get(name).is_some_and(|it| spells(&it.body))
                }
                Code::Bodies(_) => outline.functions.values().any(|it| spells(&it.body)),
                Code::TopLevel { .. } => is_early && spells(&outline.top),
                Code::Declarations(_) => words.iter().any(|it| outline.bound.contains(it)),
                Code::Described { .. } | Code::Compiled { .. } => false,
            });
        }
    }
    let names = Names::from_iter(&effect.names);
    let [unless, despite] = [&effect.unless, &effect.despite].map(|it| Names::from_iter([it]));
    let is_reader = |((scope, held), _): &((&Scope, Option<FactId>), ScopeId)| {
        // An import that ran such a function is over before any test.
        let ran_it = held.is_some_and(|fact| {
            let is_function =
                matches!(graph.fact(fact).code.as_deref(), Some(Code::Function { .. }));
            is_early || scope.kind != ScopeKind::Module || !is_function
        });
        (ran_it || names.are_looked_up_by(scope))
            && (!unless.are_looked_up_by(scope) || despite.are_looked_up_by(scope))
    };
    graph
        .scopes
        .iter()
        .zip(graph.holders(&marked))
        .zip(0..)
        .filter(is_reader)
        .map(|it| it.1)
        .collect()
}

/// What a run of the tests that `runs` accepts would have reported, going by a later full run.
pub fn reports_of(after: &Graph, runs: impl Fn(&TestName) -> bool) -> Vec<Report> {
    let (mut reports, writers) = (Vec::new(), writers(after));
    let running = after.tests.iter().filter(|it| runs(&it.name));
    let uses = running.flat_map(|it| &after.scope(it.scope).contents.uses);
    let set_up = HashSet::<_>::from_iter(uses.map(|it| it.scope));
    let does_run = |(scope, id): &(&Scope, ScopeId)| match scope.kind {
        ScopeKind::Test => false,
        ScopeKind::Fixture | ScopeKind::Class => set_up.contains(id),
        _ => true,
    };
    for (scope, _) in after.scopes.iter().zip(0..).filter(does_run) {
        let name = TestName { id: scope.name.clone(), ..TestName::default() };
        let report =
            |it| Report { kind: scope.kind, name: name.clone(), what: Reported::Wrote(it) };
        reports.extend(Effect::all_of(scope).map(report));
    }
    for (at, test) in after.tests.iter().enumerate().filter(|(_, it)| runs(&it.name)) {
        let needed = writers.of(at).flat_map(|it| handed_on(after.scope(after.tests[it].scope)));
        let all = needed.map(Reported::Reached);
        let all = all.chain(Effect::all_of(after.scope(test.scope)).map(Reported::Wrote));
        reports.extend(all.map(|what| Report {
            kind: ScopeKind::Test,
            name: test.name.clone(),
            what,
        }));
    }
    reports
}
