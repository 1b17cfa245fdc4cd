//! For `replay`, which does not run the selected tests.

use std::collections::BTreeSet;

use rtrace_collector::Shown;
use rtrace_model::{Graph, TestEntry};

use super::ctest;

/// What the runners of a recording's native programs would have asked in a selected run.
pub fn requests_after_building(graph: &Graph) -> Vec<Shown> {
    fn unit_of(test: &TestEntry) -> Option<&[u8]> {
        let is_of_ctest = test.name.unit.starts_with(ctest::UNIT.as_bytes());
        let own = ["gtest", "cargo", "nextest", "meson", "automake"]
            .contains(&test.runner.as_str())
            .then_some(test.name.unit.as_slice());
        if is_of_ctest { Some(ctest::UNIT.as_bytes()) } else { own }
    }
    let request = |unit: &[u8]| Shown::Built {
        unit: unit.into(),
        knows_definitions: unit == ctest::UNIT.as_bytes(),
    };
    BTreeSet::from_iter(graph.tests.iter().filter_map(unit_of)).into_iter().map(request).collect()
}
