//! Next is the test that adds most for each second: first of what changed, then of all else.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rtrace_model::{FactId, Graph};

use super::ranked::{Grounds, Ranked, seconds};
use super::reach::{Walker, is_part};
use crate::select::Differences;

pub fn rank(graph: &Graph, tests: &[usize], change: &Differences) -> Vec<Ranked> {
    let mut is_changed = vec![false; graph.facts.len()];
    change.facts.iter().for_each(|fact| is_changed[*fact as usize] = true);
    // What each set has that no test so far has. A list is thinned only when it is looked at.
    let counts = |fact: &FactId| is_changed[*fact as usize] || is_part(graph, graph.fact(*fact));
    let mut uncovered: Vec<Option<Vec<FactId>>> = vec![None; graph.sets.len()];
    let (mut is_covered, mut walker) = (vec![false; graph.facts.len()], Walker::new(graph));
    let mut gain = |test: usize, is_covered: &[bool]| {
        let mut new = Vec::new();
        for set in walker.sets(test) {
            let all = || graph.sets[set as usize].iter().filter(counts).collect();
            let facts = uncovered[set as usize].get_or_insert_with(all);
            facts.retain(|fact| !is_covered[*fact as usize]);
            new.extend_from_slice(facts);
        }
        new
    };
    let changed = |new: &[FactId]| new.iter().filter(|fact| is_changed[**fact as usize]).count();
    // The bits of a positive float sort as it does.
    let key = |test: usize, new: &[FactId]| {
        let rate = |count: usize| (count as f64 / seconds(&graph.tests[test])).to_bits();
        (rate(changed(new)), rate(new.len()), rate(1), Reverse(test))
    };

    // A gain only ever shrinks, so a test that is still the best after a recount is the best.
    let mut queue =
        BinaryHeap::from_iter(tests.iter().map(|test| key(*test, &gain(*test, &is_covered))));
    let mut ranked = Vec::new();
    while let Some((.., Reverse(test))) = queue.pop() {
        let mut new = gain(test, &is_covered);
        if queue.peek().is_some_and(|next| *next > key(test, &new)) {
            queue.push(key(test, &new));
            continue;
        }
        new.retain(|fact| !std::mem::replace(&mut is_covered[*fact as usize], true));
        let seconds = seconds(&graph.tests[test]);
        let grounds =
            Grounds::Coverage { new_changed: changed(&new), new_parts: new.len(), seconds };
        ranked.push(Ranked { test, score: new.len() as f64 / seconds, grounds });
    }
    ranked
}
