//! Which files had changed in past runs, and how each test ended.
use std::collections::BTreeMap;

use bstr::BString;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::records::TestName;
use crate::set;

/// How many runs of each suite are kept.
const RUNS: usize = 500;
/// A run with more changed files says nothing of any one of them.
const CHANGED_FILES: usize = 1000;

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    pub names: Vec<TestName>,
    /// Oldest first.
    pub runs: Vec<PastRun>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastRun {
    pub(crate) id: u64,
    /// Nanoseconds since 1970.
    pub(crate) time: u64,
    pub suite: BString,
    /// `None` if that is not known.
    pub changed: Option<Vec<BString>>,
    /// Sets of positions in the names. A test that was retried may be in both.
    pub(crate) passed: BString,
    pub(crate) failed: BString,
}

/// What one run showed.
pub struct RunOutcomes {
    /// Runs with one ID count once.
    pub id: u64,
    pub time: u64,
    pub suite: BString,
    pub changed: Option<Vec<BString>>,
    /// Whether each attempt failed.
    pub attempts: Vec<(TestName, bool)>,
}

fn encode(mut numbers: Vec<u32>) -> BString {
    numbers.sort_unstable();
    numbers.dedup();
    set::encode(&numbers).into()
}

impl History {
    pub fn of(RunOutcomes { id, time, suite, changed, attempts }: RunOutcomes) -> Self {
        let (mut names, mut outcomes) = (IndexSet::new(), [Vec::new(), Vec::new()]);
        for (name, failed) in attempts {
            outcomes[usize::from(failed)].push(names.insert_full(name).0 as u32);
        }
        let changed = changed.filter(|files| files.len() <= CHANGED_FILES);
        let [passed, failed] = outcomes.map(encode);
        let runs = vec![PastRun { id, time, suite, changed, passed, failed }];
        Self { names: names.into_iter().collect(), runs }
    }

    pub fn passed<'a>(&self, run: &'a PastRun) -> impl Iterator<Item = usize> + 'a {
        set::decode(&run.passed, 0..self.names.len() as u32).map(|number| number as usize)
    }

    pub fn failed<'a>(&self, run: &'a PastRun) -> impl Iterator<Item = usize> + 'a {
        set::decode(&run.failed, 0..self.names.len() as u32).map(|number| number as usize)
    }

    pub(crate) fn to_bytes(&self) -> BString {
        postcard::to_extend(self, Vec::new()).expect("a vector takes any history").into()
    }

    /// The newest runs of each suite. The result does not depend on the order of the parts.
    pub(crate) fn join(parts: &[BString]) -> Self {
        // The checksums have passed, and a history only ever changes the order of tests.
        let parts: Vec<Self> =
            parts.iter().filter_map(|it| postcard::from_bytes(it).ok()).collect();
        let mut runs = Vec::from_iter(
            parts
                .iter()
                .enumerate()
                .flat_map(|(at, part)| part.runs.iter().map(move |run| (at, run))),
        );
        runs.sort_by_key(|(_, run)| (run.id, run.time));
        runs.dedup_by_key(|(_, run)| run.id);
        runs.sort_by_key(|(_, run)| std::cmp::Reverse((run.time, run.id)));
        let mut counts: BTreeMap<&BString, usize> = BTreeMap::new();
        runs.retain(|(_, run)| {
            *counts.entry(&run.suite).and_modify(|it| *it += 1).or_insert(1) <= RUNS
        });

        let mut numbers = Vec::from_iter(parts.iter().map(|part| vec![None; part.names.len()]));
        for (at, run) in &runs {
            parts[*at]
                .passed(run)
                .chain(parts[*at].failed(run))
                .for_each(|it| numbers[*at][it] = Some(0));
        }
        let used = parts
            .iter()
            .zip(&mut numbers)
            .flat_map(|(part, numbers)| part.names.iter().zip(numbers));
        let mut used = Vec::from_iter(used.filter(|(_, number)| number.is_some()));
        used.sort_by_key(|(name, _)| *name);
        let mut names = Vec::new();
        for same in used.chunk_by_mut(|one, other| one.0 == other.0) {
            same.iter_mut().for_each(|(_, number)| **number = Some(names.len() as u32));
            names.push(same[0].0.clone());
        }
        let renumbered = |(at, run): (usize, &PastRun)| PastRun {
            passed: encode(parts[at].passed(run).filter_map(|it| numbers[at][it]).collect()),
            failed: encode(parts[at].failed(run).filter_map(|it| numbers[at][it]).collect()),
            suite: run.suite.clone(),
            changed: run.changed.clone(),
            ..*run
        };
        Self { names, runs: runs.into_iter().rev().map(renumbered).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joining_keeps_the_newest_runs_once_in_any_order() {
        let part = |time: u64| {
            let attempts = vec![(TestName { id: time.to_string().into(), unit: "".into() }, true)];
            History::of(RunOutcomes { id: time, time, suite: "s".into(), changed: None, attempts })
                .to_bytes()
        };
        let mut parts = Vec::from_iter((0..RUNS as u64 + 9).chain([100]).map(part));
        let joined = History::join(&parts);
        assert_eq!((joined.runs.len(), joined.names.len()), (RUNS, RUNS));
        assert_eq!(joined.names[joined.failed(&joined.runs[0]).next().unwrap()].id, "9");
        parts.reverse();
        assert_eq!(
            History::join(&[
                History::join(&parts[..99]).to_bytes(),
                History::join(&parts[99..]).to_bytes()
            ]),
            joined
        );
    }
}
