//! Judges a change to what ran before the tests by what it came to. The manual has the rule.

use std::collections::{BTreeMap, BTreeSet};

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use rtrace_model::*;

use super::declarations::{Edit, Reached, foreign_names};
use super::difference::{Difference, Place};
use super::question::Question;
use super::scripts::{CodeFile, code_files, scripts};

const DESCRIPTION: &str = " (description)";
const DIFFERS: &str = "now comes to something else";

/// For each scope, whether all its effect is in its process's snapshot.
pub fn settled_scopes(graph: &Graph) -> Vec<bool> {
    let is_settled = |scope: &Scope| scope.has_note(Note::SETTLED);
    graph.scopes.iter().map(is_settled).collect()
}

/// Whether a settled scope can have made nothing of this fact but values.
pub fn is_seen_in_values(graph: &Graph, fact: &Fact) -> bool {
    matches!(fact.provenance, Provenance::Given | Provenance::Untracked)
        && !matches!(fact.kind, AccessKind::Exec | AccessKind::Load | AccessKind::Write)
        && Project::is_inside(graph.path(fact.path))
}

/// What differs between the recordings' snapshots and that of the selected run.
#[derive(Default)]
pub struct Outcome {
    /// For each source, its names that stand for something else, and whether each is a class.
    names: BTreeMap<BString, BTreeMap<String, bool>>,
    /// The tests that were compared, and whether each is defined as it was.
    pub tests: HashMap<TestName, bool>,
    /// An import has changed something that it did not, which tests that were not selected may reach.
    pub has_new_effect: bool,
}

impl Outcome {
    /// `None` if the imports that are not settled differ, or if nothing can be compared.
    pub fn of(graph: &Graph, conventions: AllConventions, now: &Loaded) -> Option<Self> {
        let mut recorded = Loaded::all_in(graph);
        recorded.retain(|then| then.tests.keys().any(|test| now.tests.contains_key(test)));
        let (mut outcome, foreign) = (Self::default(), foreign_names(graph));
        for then in &recorded {
            let (rest, rest_now) = (then.values.get(&BString::default())?, of(now, "")?);
            let holds =
                |value: &Value| rest_now.get(&value.name).is_some_and(|it| it.is_same(value));
            rest.values().all(holds).then_some(())?;
            outcome.has_new_effect |= !now.written.is_subset(&then.written);
            let changed = outcome.compare(then, now, conventions, &foreign);
            for (test, value) in &now.tests {
                let Some(recorded) = then.tests.get(test) else { continue };
                let is_same =
                    value.is_same(recorded) && !value.parts.iter().any(|it| changed.contains(it));
                *outcome.tests.entry(test.clone()).or_insert(true) &= is_same;
            }
        }
        (!outcome.tests.is_empty()).then_some(outcome)
    }

    /// Returns the numbers of the values that differ.
    fn compare(
        &mut self,
        then: &Loaded,
        now: &Loaded,
        conventions: AllConventions,
        foreign: &Names,
    ) -> HashSet<u32> {
        let find =
            |loaded, (source, value): (&BString, &Value)| of(loaded, source)?.get(&value.name);
        let is_new =
            |it: &(&BString, &Value)| !find(then, *it).is_some_and(|was| was.is_same(it.1));
        let mut pending = Vec::from_iter(all(now).filter(is_new));
        let gone = Vec::from_iter(all(then).filter(|it| find(now, *it).is_none()));
        let mut holders: HashMap<u32, Vec<_>> = HashMap::new();
        for (source, value) in all(now) {
            value.parts.iter().for_each(|it| holders.entry(*it).or_default().push((source, value)));
        }
        // Any code may use such a member without spelling it, on any object of the class.
        let class_of = |source: &'_ BString, name: &str| {
            let (class, member) = name.rsplit_once('.').filter(|_| !name.ends_with(DESCRIPTION))?;
            let is_implicit = conventions.language(source).is_none_or(|it| it.is_implicit(member));
            let (source, values) = now.values.get_key_value(source)?;
            Some((source, values.get(class).filter(|_| is_implicit || foreign.contains(member))?))
        };
        let mut note = |source: &BString, value: &Value| {
            let names = self.names.entry(source.clone()).or_default();
            *names.entry(value.name.clone()).or_default() |= value.is_class;
        };
        for (source, value) in gone {
            note(source, value);
            pending.extend(class_of(source, &value.name));
        }
        let mut changed = HashSet::new();
        while let Some((source, value)) = pending.pop() {
            if changed.insert(value.number) {
                note(source, value);
                pending.extend(holders.remove(&value.number).into_iter().flatten());
                pending.extend(class_of(source, &value.name));
            }
        }
        changed
    }

    /// Who can reach the names that differ. The second list has the facts that differ for a settled
    /// scope too. `None` if a source with such names was not judged in pieces.
    pub fn reached(
        &self,
        graph: &Graph,
        question: Question,
        now: &Loaded,
    ) -> Option<(Vec<Reached>, BTreeMap<FactId, Difference>)> {
        let sources = code_files(graph);
        let by_path =
            HashMap::<_, _>::from_iter(sources.iter().map(|(id, it)| (it.path, (*id, it))));
        let known = HashSet::<_>::from_iter(
            graph.facts.iter().filter(|it| is_use(it.kind)).map(|it| graph.path(it.path)),
        );
        let (scripts, foreign) = (scripts(&sources, question), foreign_names(graph));
        let (mut reached, mut whole) = (Vec::new(), BTreeMap::new());
        let described = self.names.values().flat_map(BTreeMap::keys);
        let described = described.filter_map(|name| name.strip_suffix(DESCRIPTION));
        let described = BTreeSet::from_iter(described.map(last).filter(|name| !name.is_empty()));
        for (path, names) in &self.names {
            let Some(&(id, source)) = by_path.get(path.as_ref() as &bstr::BStr) else {
                // A new module is reached only through the names that lead to it.
                (of(now, path).is_some() && !known.contains(path.as_ref() as &bstr::BStr))
                    .then_some(())?;
                continue;
            };
            let language = question.conventions.language(path)?;
            let mut edit = Edit::of(id, source, language);
            for (name, is_class) in names.iter().filter(|it| !it.0.ends_with(DESCRIPTION)) {
                edit.add_value(name, *is_class);
                if !name.contains('.') && language.is_implicit_global(name) {
                    let is_top = |code: &Code| matches!(code, Code::TopLevel { .. });
                    whole.extend(facts(source, is_top, name, Place::TopLevel));
                }
            }
            let mut found = edit.follow(&scripts, &foreign, DIFFERS);
            for name in names.keys() {
                let shows = |code: &Code| is_shown_by(code, name);
                found.facts.extend(facts(source, shows, name, Place::Description));
            }
            reached.push(found);
        }
        // A wrapper shows the description of what it wraps, which may lie in any module.
        for (id, source) in sources.iter().filter(|_| !described.is_empty()) {
            let shows = |code: &Code| matches!(code, Code::Described { name, .. } if described.contains(last(name)));
            let facts =
                BTreeMap::from_iter(facts(source, shows, "a description", Place::Description));
            let lookup = Difference::new(source.path, DIFFERS);
            let names = Names::default();
            reached.extend((!facts.is_empty()).then_some(Reached {
                source: *id,
                facts,
                names,
                lookup,
            }));
        }
        Some((reached, whole))
    }
}

fn of(loaded: &Loaded, source: impl AsRef<[u8]>) -> Option<&BTreeMap<String, Value>> {
    loaded.values.get(&BString::from(source.as_ref()))
}

fn all(loaded: &Loaded) -> impl Iterator<Item = (&BString, &Value)> {
    let sources = loaded.values.iter().filter(|(source, _)| !source.is_empty());
    sources.flat_map(|(source, values)| values.values().map(move |value| (source, value)))
}

fn last(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// Whether reflection on this piece would show that the value of this name differs.
fn is_shown_by(code: &Code, changed: &str) -> bool {
    let described = changed.strip_suffix(DESCRIPTION);
    let changed = described.unwrap_or(changed);
    match code {
        Code::Declarations(_) => true,
        Code::Described { part, name, .. } => {
            let is_within = changed.strip_prefix(name).is_some_and(|it| it.starts_with('.'));
            match part {
                _ if name == Description::ANY => described.is_some(),
                Description::Documentation => described.is_some() && name == changed,
                Description::Shape => name == changed || is_within,
                Description::Types | Description::Entry => false,
            }
        }
        _ => false,
    }
}

fn facts<'a>(
    source: &'a CodeFile,
    wanted: impl Fn(&Code) -> bool + 'a,
    name: &'a str,
    place: Place,
) -> impl Iterator<Item = (FactId, Difference)> + 'a {
    let difference = move || Difference {
        detail: format!(" in {name}"),
        place: Some(place),
        ..Difference::new(source.path, DIFFERS)
    };
    source.facts.iter().filter(move |it| wanted(it.1)).map(move |it| (it.0, difference()))
}
