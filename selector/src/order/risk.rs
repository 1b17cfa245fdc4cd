//! By chance of failure for each second.
//!
//! A test borrows from all others, each weighed by the cosine between the two. That sum is the dot
//! product of its own vector with the weighted sum of theirs, so no pair is ever formed.

use hashbrown::HashMap;
use rtrace_model::Graph;

use super::closeness;
use super::ranked::{Grounds, Ranked, Risk, seconds};
use super::reach::{Walker, is_part};
use super::record::{TestHistory, records};
use crate::select::Differences;

/// After this many runs, a test's own estimate counts for half.
const HALF_CONFIDENCE: f64 = 2.0;
/// The neighbours count for half when their similarities add up to this.
const HALF_SUPPORT: f64 = 1.0;
/// With no history at all, the chance for the test that is nearest to the change.
const GUESS: f64 = 0.2;
/// How much less that is for one that only shares a process with such a test.
const REMOTE: f64 = 1e-4;
const FAILS_AGAIN: f64 = 0.5;

/// The sums of similarity times confidence, with and without the chance.
#[derive(Clone, Copy, Default)]
struct Votes {
    chance: f64,
    weight: f64,
}

impl Votes {
    fn add(&mut self, other: Self, factor: f64) {
        self.chance += other.chance * factor;
        self.weight += other.weight * factor;
    }
}

fn share((runs, failures): (u32, u32)) -> f64 {
    f64::from(failures) / f64::from(runs.max(1))
}

fn confidence(runs: u32) -> f64 {
    f64::from(runs) / (f64::from(runs) + HALF_CONFIDENCE)
}

pub fn rank(graph: &Graph, tests: &[usize], change: &Differences, borrows: bool) -> Vec<Ranked> {
    let records = records(graph, &graph.history(), &change.files);
    let riskiest = |record: &TestHistory| {
        let current = record.by_file.iter().filter(|(file, _)| **file < change.files.len());
        let weight = |counts: (u32, u32)| (share(counts) * confidence(counts.0)).to_bits();
        current
            .map(|(file, counts)| (*file, *counts))
            .max_by_key(|(file, counts)| (weight(*counts), counts.0, *file))
    };
    let own = Vec::from_iter(records.iter().map(riskiest));
    let vote = |(record, own): (&TestHistory, &Option<(usize, _)>)| match own {
        Some((_, counts)) if borrows && !record.is_flaky => {
            Votes { chance: share(*counts) * confidence(counts.0), weight: confidence(counts.0) }
        }
        _ => Votes::default(),
    };
    let votes = Vec::from_iter(records.iter().zip(&own).map(vote));
    let (by_history, manifests) = (by_history(&records, &votes), Manifests::new(graph, &votes));
    let all = records
        .iter()
        .fold((0, 0), |all, it| (all.0 + u64::from(it.runs), all.1 + u64::from(it.failures)));
    let usual = (all.1 as f64 + 1.0) / (all.0 as f64 + 1.0);

    let mut walker = Walker::new(graph);
    let closeness = closeness::measure(graph, tests, change);
    let mut assess = |test: usize, closeness: f64| {
        let record = &records[test];
        let by_manifest = manifests.neighbours(&walker.sets(test));
        let (mut neighbours, similar_by) = match by_history(record) {
            Some(votes) => (votes, "history"),
            None => (by_manifest, "manifest"),
        };
        neighbours.add(votes[test], -1.0);
        let has_neighbours = neighbours.weight > 1e-6;
        let proneness = (f64::from(record.failures) + 1.0) / (f64::from(record.runs) * usual + 1.0);
        let guess = (GUESS * proneness).min(FAILS_AGAIN) * closeness.max(REMOTE);
        let borrowed = (neighbours.chance.max(0.0) + guess * HALF_SUPPORT)
            / (neighbours.weight.max(0.0) + HALF_SUPPORT);
        let (runs, failures) = own[test].map(|own| own.1).unwrap_or_default();
        let confidence = confidence(runs);
        let chance = confidence * share((runs, failures)) + (1.0 - confidence) * borrowed;
        let fails_again =
            record.failed_last && graph.tests[test].outcome == rtrace_model::Outcome::Failed;
        Risk {
            chance: if fails_again { chance.max(FAILS_AGAIN) } else { chance },
            seconds: seconds(&graph.tests[test]),
            file: own[test].map(|(file, _)| change.files[file].to_string()),
            runs,
            failures,
            confidence,
            borrowed,
            similar_by: has_neighbours.then_some(similar_by),
            failed_last: fails_again,
            flaky: record.is_flaky,
            closeness,
            alike_before: 0,
        }
    };
    let assessed = tests.iter().zip(&closeness);
    let mut risks =
        Vec::from_iter(assessed.map(|(test, it)| (*test, it.kind, assess(*test, it.share))));
    // If a test has passed, so will most that run the same code.
    let score = |risk: &Risk| risk.chance / risk.seconds / f64::from(risk.alike_before + 1);
    // A flaky test's failure would tell the developer nothing.
    let sort = |risks: &mut Vec<(usize, u64, Risk)>| {
        risks.sort_by(|(.., one), (.., other)| {
            one.flaky.cmp(&other.flaky).then(score(other).total_cmp(&score(one)))
        })
    };
    sort(&mut risks);
    let mut alike: HashMap<u64, u32> = HashMap::new();
    for (_, kind, risk) in risks.iter_mut().filter(|it| it.1 != 0 && !it.2.failed_last) {
        risk.alike_before = *alike.entry(*kind).and_modify(|count| *count += 1).or_default();
    }
    sort(&mut risks);
    let ranked =
        |(test, _, risk)| Ranked { test, score: score(&risk), grounds: Grounds::Risk(risk) };
    risks.into_iter().map(ranked).collect()
}

/// A test's vector holds its share of failures for each file. One that never failed has none.
fn by_history(
    records: &[TestHistory],
    votes: &[Votes],
) -> impl Fn(&TestHistory) -> Option<Votes> + use<> {
    fn vector(record: &TestHistory) -> Vec<(usize, f64)> {
        let failed = record.by_file.iter().filter(|(_, counts)| counts.1 > 0);
        let mut shares = Vec::from_iter(failed.map(|(file, counts)| (*file, share(*counts))));
        shares.sort_unstable_by_key(|(file, _)| *file);
        let length = shares.iter().map(|(_, share)| share * share).sum::<f64>().sqrt();
        shares.into_iter().map(|(file, share)| (file, share / length)).collect()
    }
    let mut sums: HashMap<usize, Votes> = HashMap::new();
    for (record, vote) in records.iter().zip(votes) {
        vector(record)
            .into_iter()
            .for_each(|(file, part)| sums.entry(file).or_default().add(*vote, part));
    }
    move |record| {
        let (vector, mut votes) = (vector(record), Votes::default());
        vector.iter().for_each(|(file, part)| votes.add(sums[file], *part));
        (!vector.is_empty()).then_some(votes)
    }
}

/// A test's vector holds its files, classes or functions. One that few tests have weighs more.
struct Manifests {
    /// For each set: its squared length, and its dot product with all voters.
    sets: Vec<(f64, Votes)>,
}

impl Manifests {
    fn new(graph: &Graph, votes: &[Votes]) -> Self {
        let mut sets = vec![(0.0, Votes::default()); graph.sets.len()];
        if votes.iter().all(|vote| vote.weight == 0.0) {
            return Self { sets };
        }
        let (mut walker, mut users) = (Walker::new(graph), vec![0.0; sets.len()]);
        (0..graph.tests.len())
            .flat_map(|test| walker.sets(test))
            .for_each(|set| users[set as usize] += 1.0);
        let members = |set: usize| graph.sets[set].iter().map(|fact| fact as usize);
        let mut weights = vec![0.0_f64; graph.facts.len()];
        for (set, users) in users.iter().enumerate() {
            members(set).for_each(|fact| weights[fact] += users);
        }
        for (weight, fact) in weights.iter_mut().zip(&graph.facts) {
            let rarity = (graph.tests.len() as f64 / weight.max(1.0)).max(1.0).ln();
            *weight = if is_part(graph, fact) { rarity * rarity } else { 0.0 };
        }
        for (set, (square, _)) in sets.iter_mut().enumerate() {
            *square = members(set).map(|fact| weights[fact]).sum();
        }

        let mut in_sets = vec![Votes::default(); sets.len()];
        for (test, vote) in votes.iter().enumerate().filter(|(_, vote)| vote.weight > 0.0) {
            let own = walker.sets(test);
            let length = own.iter().map(|set| sets[*set as usize].0).sum::<f64>().sqrt();
            own.iter()
                .filter(|_| length > 0.0)
                .for_each(|set| in_sets[*set as usize].add(*vote, 1.0 / length));
        }
        let mut in_facts = vec![Votes::default(); weights.len()];
        for (set, votes) in in_sets.iter().enumerate().filter(|(_, votes)| votes.weight > 0.0) {
            members(set).for_each(|fact| in_facts[fact].add(*votes, 1.0));
        }
        for (set, (_, votes)) in sets.iter_mut().enumerate() {
            members(set).for_each(|fact| votes.add(in_facts[fact], weights[fact]));
        }
        Self { sets }
    }

    fn neighbours(&self, own: &[u32]) -> Votes {
        let sets = || own.iter().map(|set| self.sets[*set as usize]);
        let (length, mut votes) = (sets().map(|set| set.0).sum::<f64>().sqrt(), Votes::default());
        sets().filter(|_| length > 0.0).for_each(|set| votes.add(set.1, 1.0 / length));
        votes
    }
}
