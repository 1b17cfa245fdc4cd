//! In which order to run the selected tests. `docs/ordering.md` states the rules.

mod closeness;
mod coverage;
mod ranked;
mod reach;
mod record;
mod risk;

use std::time::Duration;

use hashbrown::HashMap;
use rtrace_model::Graph;

pub use self::ranked::{Grounds, Ranked};
use crate::select::{Differences, writers};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Coverage,
    Risk { borrows: bool },
}

/// `tests` are positions in [`Graph::tests`]. The best comes first, but after those whose files it reads.
pub fn rank(graph: &Graph, tests: &[usize], change: &Differences, order: Order) -> Vec<Ranked> {
    let ranked = match order {
        Order::Coverage => coverage::rank(graph, tests, change),
        Order::Risk { borrows } => risk::rank(graph, tests, change, borrows),
    };
    let (writers, order) = (writers(graph), Vec::from_iter(ranked.iter().map(|it| it.test)));
    let mut waiting: HashMap<usize, Ranked> = ranked.into_iter().map(|it| (it.test, it)).collect();
    let all = order.into_iter().flat_map(|test| writers.with_writers(test));
    all.filter_map(|test| waiting.remove(&test)).collect()
}

/// Keeps the best tests that fit, each with those whose files it reads. Returns the others.
pub fn fit(graph: &Graph, ranked: &mut Vec<Ranked>, mut budget: Duration) -> Vec<Ranked> {
    let (writers, mut is_kept) = (writers(graph), vec![false; graph.tests.len()]);
    for Ranked { test, .. } in ranked.iter() {
        let mut needed = writers.with_writers(*test);
        needed.retain(|test| !is_kept[*test]);
        let cost = needed
            .iter()
            .map(|test| graph.tests[*test].duration)
            .fold(Duration::ZERO, Duration::saturating_add);
        if let Some(left) = budget.checked_sub(cost) {
            budget = left;
            needed.into_iter().for_each(|test| is_kept[test] = true);
        }
    }
    ranked.extract_if(.., |it| !is_kept[it.test]).collect()
}
