//! Sets of facts, kept encoded: an index holds tens of millions of members.

use std::ops::Range;

use crate::records::FactId;

/// Sorted IDs as varints. Each holds the step from the last ID, and one bit that says whether
/// the length of a run of consecutive IDs follows.
#[derive(Debug, Clone, Default)]
pub struct FactSet {
    pub(crate) bytes: Box<[u8]>,
    /// The part of the fact table that the IDs count within.
    pub(crate) facts: Range<FactId>,
}

/// `ids` must be sorted and distinct.
pub fn encode(ids: &[FactId]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(ids.len().min(4096) * 2);
    let mut push = |mut number: u64| {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    };
    let mut next = 0;
    for run in ids.chunk_by(|a, b| a + 1 == *b) {
        push(u64::from(run[0] - next) << 1 | u64::from(run.len() > 1));
        if run.len() > 1 {
            push(run.len() as u64);
        }
        next = run[0] + run.len() as FactId;
    }
    bytes
}

/// Never yields an ID outside `table`, whatever the bytes are.
pub fn decode(bytes: &[u8], table: Range<u32>) -> impl Iterator<Item = u32> + '_ {
    runs(bytes, table).flatten()
}

#[inline]
fn runs(bytes: &[u8], table: Range<u32>) -> impl Iterator<Item = Range<u32>> + '_ {
    let mut bytes = bytes.iter();
    let mut number = move || {
        // Most steps take one byte or two, at random, so this has no branch for that.
        if let [first, second, ..] = *bytes.as_slice()
            && first & second < 0x80
        {
            let is_long = first >> 7;
            bytes = bytes.as_slice()[1 + usize::from(is_long)..].iter();
            return Some(u64::from(first & 0x7f) | ((u64::from(second) << 7) * u64::from(is_long)));
        }
        let mut number = 0u64;
        for shift in [0, 7, 14, 21, 28] {
            let byte = bytes.next()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return Some(number);
            }
        }
        None
    };
    let mut next = u64::from(table.start);
    std::iter::from_fn(move || {
        let step = number()?;
        let start = next + (step >> 1);
        next = start + if step & 1 == 1 { number()? } else { 1 };
        (next <= table.end.into()).then_some(start as u32..next as u32)
    })
}

impl FactSet {
    /// In order.
    pub fn iter(&self) -> impl Iterator<Item = FactId> + '_ {
        decode(&self.bytes, self.facts.clone())
    }

    /// `marked` may end before the table does.
    pub(crate) fn first_marked(&self, marked: &[bool]) -> Option<FactId> {
        for run in runs(&self.bytes, self.facts.clone()) {
            let marks = marked.get(run.start as usize..marked.len().min(run.end as usize))?;
            if let Some(at) = marks.iter().position(|mark| *mark) {
                return Some(run.start + at as FactId);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), ..Config::default() })]

        #[test]
        fn a_set_reads_back(ids in prop::collection::btree_set(prop_oneof![0..60u32, 0..u32::MAX], 0..80)) {
            let ids: Vec<_> = ids.into_iter().collect();
            let set = FactSet { bytes: encode(&ids).into(), facts: 0..u32::MAX };
            prop_assert_eq!(set.iter().collect::<Vec<_>>(), ids);
        }

        #[test]
        fn any_bytes_stay_within_the_table(bytes in any::<Vec<u8>>()) {
            let set = FactSet { bytes: bytes.into(), facts: 10..500 };
            prop_assert!(set.iter().all(|id| (10..500).contains(&id)));
        }
    }
}
