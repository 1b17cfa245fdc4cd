//! Splitting tests between machines by their recorded durations.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

/// The shard of each test, from 1.
///
/// Every machine must get the same answer, or a test could fall between two of them. So `certain`
/// holds only the tests that all machines select, which are balanced first. The others get their
/// shards whether this machine selects them or not.
pub fn assign_shards(durations: &[Duration], certain: &[bool], shards: u32) -> Vec<u32> {
    let mut order: Vec<usize> = (0..durations.len()).collect();
    order.sort_by_key(|test| Reverse((certain[*test], durations[*test])));
    let used = 1..=shards.min(durations.len() as u32);
    let mut loads: BinaryHeap<_> =
        used.map(|shard| Reverse((Duration::ZERO, 0usize, shard))).collect();
    let mut assigned = vec![1; durations.len()];
    for test in order {
        if let Some(Reverse((load, tests, shard))) = loads.pop() {
            assigned[test] = shard;
            loads.push(Reverse((load.saturating_add(durations[test]), tests + 1, shard)));
        }
    }
    assigned
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), ..Config::default() })]

        #[test]
        fn shards_differ_by_at_most_one_test(
            tests in prop::collection::vec((0..1000u64, any::<bool>()), 1..60),
            shards in 1..7u32,
        ) {
            let durations: Vec<_> = tests.iter().map(|(time, _)| Duration::from_millis(*time)).collect();
            let certain: Vec<_> = tests.iter().map(|(_, certain)| *certain).collect();
            let assigned = assign_shards(&durations, &certain, shards);
            prop_assert!(assigned.iter().all(|shard| (1..=shards).contains(shard)));
            let load = |shard| -> u64 {
                tests.iter().zip(&assigned).filter(|(test, s)| test.1 && **s == shard).map(|(t, _)| t.0).sum()
            };
            let loads: Vec<u64> = (1..=shards).map(load).collect();
            let longest = tests.iter().map(|(time, _)| *time).max().unwrap();
            prop_assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= longest);
        }
    }
}
