//! One `testcase` of a report.

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Case {
    pub name: String,
    pub(super) class: String,
    pub(super) file: String,
    pub(super) suite: String,
    /// Both hold for a test that passed on a retry, and neither for one that was skipped.
    pub passed: bool,
    pub failed: bool,
}
