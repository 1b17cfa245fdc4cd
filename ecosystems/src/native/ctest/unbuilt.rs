//! Tests whose programs a partial build has left out. Only the sources can speak for those.

use std::collections::HashSet;

use rtrace_model::TestName;

use super::listing::{Listing, Test, program_in};
use super::names::{UNIT, name_of, unit_of_cases};
use crate::shared::selection::GivenSelection;

pub struct Unbuilt {
    /// From before the build, so a changed build file has selected every test.
    by_sources: GivenSelection,
    /// The recorded tests that ctest does not list now, and that have not just left a program which is there.
    unlisted: Vec<TestName>,
}

impl Unbuilt {
    pub fn of(listing: &Listing) -> Option<Self> {
        let by_sources = GivenSelection::read(|unit, _| unit.starts_with(UNIT.as_bytes()))?;
        let names = HashSet::<_>::from_iter(listing.tests.iter().map(name_of));
        let units = HashSet::<_>::from_iter(listing.tests.iter().map(unit_of_cases));
        let built = listing.tests.iter().map(|it| program_in(it.definition.as_bytes()));
        let (built, definitions) = (HashSet::<_>::from_iter(built), by_sources.definitions());
        let is_unlisted = |it: &&TestName| {
            let mut programs = definitions.get(*it).into_iter().flatten().map(|it| program_in(it));
            !names.contains(*it)
                && !units.contains(&it.unit)
                && !programs.any(|it| built.contains(&it))
        };
        let unlisted = by_sources.known().filter(is_unlisted).cloned().collect();
        Some(Self { by_sources, unlisted })
    }

    /// The recorded tests that one with no program stands for, if no change reaches any of them.
    pub fn spared_by_sources(&self, test: &Test) -> Option<Vec<&TestName>> {
        let (name, unit) = (name_of(test), unit_of_cases(test));
        let names = match test.is_placeholder() {
            true => Vec::from_iter(&self.unlisted),
            false => self.by_sources.known().filter(|it| **it == name || it.unit == unit).collect(),
        };
        (!names.is_empty() && names.iter().all(|it| !self.by_sources.meet(it))).then_some(names)
    }
}
