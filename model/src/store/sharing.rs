//! Finds the facts that many scopes have in common, so that they are stored once.
//!
//! Tests that run in processes of their own read mostly the same runtime and libraries. Two lists
//! that overlap much are likely to share their smallest hash, which finds a partner cheaply.

use std::rc::Rc;

use hashbrown::HashMap;

use crate::records::{FactId, SetId};

/// Less than this is not worth a set of its own.
const SMALLEST: usize = 24;
const SEEDS: [u64; 4] =
    [0x9e37_79b9_7f4a_7c15, 0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb, 0xd6e8_feb8_6659_fd93];
/// How many IDs to remember before starting afresh.
const MEMORY: usize = 4 << 20;

struct Candidate {
    facts: Vec<FactId>,
    /// `None` for a list that was seen once, and is not stored by itself.
    set: Option<SetId>,
}

#[derive(Default)]
pub struct Sharing {
    by_hash: HashMap<u64, Rc<Candidate>>,
    remembered: usize,
}

fn smallest_hashes(facts: &[FactId]) -> [u64; 4] {
    SEEDS.map(|seed| {
        let mix = |fact: &FactId| (u64::from(*fact) + 1).wrapping_mul(seed).rotate_left(29);
        facts.iter().map(|fact| mix(fact).wrapping_mul(seed)).min().unwrap_or(0)
    })
}

/// Splits sorted `facts` into those that `other` has and those that it lacks.
fn split(facts: &[FactId], other: &[FactId]) -> (Vec<FactId>, Vec<FactId>) {
    let mut other = other.iter().peekable();
    facts.iter().partition(|fact| {
        while other.next_if(|id| id < fact).is_some() {}
        other.peek() == Some(fact)
    })
}

impl Sharing {
    /// Covers sorted, distinct `facts` with sets. `store` writes a new one.
    pub fn cover(
        &mut self,
        mut facts: Vec<FactId>,
        mut store: impl FnMut(&[FactId]) -> SetId,
    ) -> Vec<SetId> {
        let mut sets = Vec::new();
        while facts.len() >= SMALLEST {
            let hashes = smallest_hashes(&facts);
            let mut candidates: Vec<_> =
                hashes.iter().filter_map(|h| self.by_hash.get(h)).collect();
            candidates.dedup_by(|a, b| Rc::ptr_eq(a, b));
            let overlaps = candidates.into_iter().map(|candidate| {
                let (common, rest) = split(&facts, &candidate.facts);
                (candidate.set.filter(|_| common.len() == candidate.facts.len()), common, rest)
            });
            // A stored set costs nothing, so it wins unless another overlap is much larger.
            let best = overlaps
                .filter(|(_, common, _)| common.len() >= SMALLEST.max(facts.len() / 4))
                .max_by_key(|(set, common, _)| common.len() * if set.is_some() { 4 } else { 3 });
            let Some((set, common, rest)) = best else {
                self.remember(Candidate { facts: facts.clone(), set: None });
                break;
            };
            sets.push(set.unwrap_or_else(|| {
                let set = store(&common);
                self.remember(Candidate { facts: common, set: Some(set) });
                set
            }));
            facts = rest;
        }
        sets.extend((!facts.is_empty()).then(|| store(&facts)));
        sets
    }

    fn remember(&mut self, candidate: Candidate) {
        self.remembered += candidate.facts.len();
        if self.remembered > MEMORY {
            *self = Self::default();
        }
        let candidate = Rc::new(candidate);
        for hash in smallest_hashes(&candidate.facts) {
            let stored = self.by_hash.get(&hash).is_some_and(|known| known.set.is_some());
            if candidate.set.is_some() || !stored {
                self.by_hash.insert(hash, candidate.clone());
            }
        }
    }
}
