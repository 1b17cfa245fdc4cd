//! By chance of failure for each second.
//!
//! A test borrows from all others, each weighed by the cosine between the two. That sum is the dot
//! product of its own vector with the weighted sum of theirs, so no pair is ever formed.

use hashbrown::HashMap;
use rtrace_model::Graph;

use super::ranked::{Grounds, Ranked, Risk, seconds};
use super::reach::{Walker, is_part};
use super::record::{TestHistory, records};
use crate::select::Differences;

/// After this many runs, a test's own estimate counts for half.
const HALF_CONFIDENCE: f64 = 2.0;
/// The neighbours count for half when their similarities add up to this.
const HALF_SUPPORT: f64 = 1.0;
/// With no history at all, the chance for a test that uses a changed file itself.
const GUESS: f64 = 0.05;
/// How much less that is for one that only shares a process with such a test.
const REMOTE: f64 = 0.1;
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
    let (by_history, manifests) =
        (by_history(&records, &votes), Manifests::new(graph, change, &votes));
    let all = records
        .iter()
        .fold((0, 0), |all, it| (all.0 + u64::from(it.runs), all.1 + u64::from(it.failures)));
    let usual = (all.1 as f64 + 1.0) / (all.0 as f64 + 1.0);

    let mut walker = Walker::new(graph);
    let mut assess = |test: usize| {
        let record = &records[test];
        let (by_manifest, is_direct) = manifests.neighbours(&walker.sets(test));
        let (mut neighbours, similar_by) = match by_history(record) {
            Some(votes) => (votes, "history"),
            None => (by_manifest, "manifest"),
        };
        neighbours.add(votes[test], -1.0);
        let has_neighbours = neighbours.weight > 1e-6;
        let proneness = (f64::from(record.failures) + 1.0) / (f64::from(record.runs) * usual + 1.0);
        let guess = (GUESS * proneness).min(FAILS_AGAIN) * if is_direct { 1.0 } else { REMOTE };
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
        }
    };
    let mut risks = Vec::from_iter(tests.iter().map(|test| (*test, assess(*test))));
    let score = |risk: &Risk| risk.chance / risk.seconds;
    // A flaky test's failure would tell the developer nothing.
    risks.sort_by(|(_, one), (_, other)| {
        one.flaky.cmp(&other.flaky).then(score(other).total_cmp(&score(one)))
    });
    let ranked = |(test, risk)| Ranked { test, score: score(&risk), grounds: Grounds::Risk(risk) };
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
    /// For each set: its squared length, its dot product with all voters, and whether it has changed.
    sets: Vec<(f64, Votes, bool)>,
}

impl Manifests {
    fn new(graph: &Graph, change: &Differences, votes: &[Votes]) -> Self {
        let mut is_changed = vec![false; graph.facts.len()];
        change.facts.iter().for_each(|fact| is_changed[*fact as usize] = true);
        let has_changed =
            graph.sets.iter().map(|set| set.iter().any(|fact| is_changed[fact as usize]));
        let mut sets = Vec::from_iter(has_changed.map(|changed| (0.0, Votes::default(), changed)));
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
        for (set, (square, ..)) in sets.iter_mut().enumerate() {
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
        for (set, (_, votes, _)) in sets.iter_mut().enumerate() {
            members(set).for_each(|fact| votes.add(in_facts[fact], weights[fact]));
        }
        Self { sets }
    }

    /// Also says whether the test itself has something that changed.
    fn neighbours(&self, own: &[u32]) -> (Votes, bool) {
        let sets = || own.iter().map(|set| self.sets[*set as usize]);
        let (length, mut votes) = (sets().map(|set| set.0).sum::<f64>().sqrt(), Votes::default());
        sets().filter(|_| length > 0.0).for_each(|set| votes.add(set.1, 1.0 / length));
        (votes, sets().any(|set| set.2))
    }
}
