//! How near each test is to a change, going by its recording alone.

use hashbrown::HashMap;
use rtrace_model::{Code, FactId, Graph, SetId, split_path};

use super::reach::{Walker, is_part};
use crate::select::Differences;

/// For a change to the top level of a source, or the like, beside one to a function or data file.
const LOADED: f64 = 0.2;
/// For a test that is named after a changed function, and after a changed file.
const NAMES_FUNCTION: f64 = 4.0;
const NAMES_FILE: f64 = 2.0;
/// For a test that has been recorded once, where others have been more often. It halves each time.
const YOUNG: f64 = 32.0;
const SHORTEST_NAME: usize = 3;

#[derive(Clone, Copy, Default)]
pub struct Closeness {
    /// From 0, for a test that only inherits the change, to 1 for the nearest.
    pub share: f64,
    /// The same for tests that ran the same code.
    pub kind: u64,
}

#[derive(Default)]
struct Set {
    changed: Vec<FactId>,
    parts: usize,
    kind: u64,
}

fn letters(text: &[u8]) -> String {
    let letters = text.iter().filter(|it| it.is_ascii_alphanumeric());
    letters.map(|it| it.to_ascii_lowercase() as char).collect()
}

/// One for each of `tests`.
pub fn measure(graph: &Graph, tests: &[usize], change: &Differences) -> Vec<Closeness> {
    let (mut walker, mut sets) = (Walker::new(graph), HashMap::<SetId, Set>::new());
    let summary = |set: SetId| {
        graph.sets[set as usize].iter().fold(Set::default(), |mut set, id| {
            let fact = graph.fact(id);
            set.changed.extend(change.facts.binary_search(&id).is_ok().then_some(id));
            set.parts += usize::from(is_part(graph, fact));
            let mixed = (u64::from(id) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let is_function = matches!(fact.code.as_deref(), Some(Code::Function { .. }));
            set.kind = set.kind.wrapping_add(if is_function { mixed ^ mixed >> 29 } else { 0 });
            set
        })
    };
    let mut whole = |test: &usize| {
        let mut all = Set::default();
        for set in walker.sets(*test) {
            let set = sets.entry(set).or_insert_with(|| summary(set));
            all.changed.extend(&set.changed);
            (all.parts, all.kind) = (all.parts + set.parts, all.kind.wrapping_add(set.kind));
        }
        all.changed.sort_unstable();
        all.changed.dedup();
        all
    };
    let wholes = Vec::from_iter(tests.iter().map(&mut whole));
    let mut users: HashMap<FactId, f64> = HashMap::new();
    wholes.iter().flat_map(|it| &it.changed).for_each(|it| *users.entry(*it).or_default() += 1.0);
    let described = users.iter().map(|(id, users)| {
        let (fact, file) = (graph.fact(*id), split_path(graph.path(graph.fact(*id).path)).1);
        let (weight, function) = match fact.code.as_deref() {
            Some(Code::Function { name, .. } | Code::Compiled { name, .. }) => (1.0, name.as_str()),
            Some(_) => (LOADED, ""),
            None => (1.0, ""),
        };
        let function =
            function.split([' ', '(']).next().and_then(|it| it.rsplit(['.', ':']).next());
        let stem = file.split(|it| *it == b'.').next().unwrap_or_default();
        let names = [function.unwrap_or_default().as_bytes(), stem].map(letters);
        (*id, (weight / users.sqrt(), names))
    });
    let described = HashMap::<_, _>::from_iter(described);
    let oldest = graph.tests.iter().map(|it| it.history.len()).max().unwrap_or_default();

    let nearness = |(test, whole): (&usize, &Set)| {
        let (test, changed) = (&graph.tests[*test], whole.changed.iter().map(|it| &described[it]));
        let id = letters(&test.name.id);
        let names = |at: usize| {
            changed.clone().any(|it| it.1[at].len() >= SHORTEST_NAME && id.contains(&it.1[at]))
        };
        let age = test.history.len();
        let youth = if age < oldest { 1.0 + YOUNG / 2_f64.powi(age as i32) } else { 1.0 };
        let named = [(0, NAMES_FUNCTION), (1, NAMES_FILE)].into_iter().filter(|it| names(it.0));
        let weight = changed.clone().map(|it| it.0).sum::<f64>();
        // A test that does little else is likelier to check what has changed.
        weight / (whole.parts.max(1) as f64).sqrt() * youth * named.map(|it| it.1).product::<f64>()
    };
    let nearness = Vec::from_iter(tests.iter().zip(&wholes).map(nearness));
    let nearest = nearness.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let closeness =
        |(near, whole): (&f64, &Set)| Closeness { share: near / nearest, kind: whole.kind };
    nearness.iter().zip(&wholes).map(closeness).collect()
}
