//! The IDs of CTest's tests.

use bstr::BString;
use rtrace_model::TestName;

use super::listing::Test;

pub const UNIT: &str = "ctest";

pub fn name_of(test: &Test) -> TestName {
    TestName { unit: UNIT.into(), id: test.name.clone() }
}

/// The unit of the GoogleTest cases that a test runs.
pub fn unit_of_cases(test: &Test) -> BString {
    name_of(test).label()
}
