//! A test's place in an order, and the grounds for it.

use std::time::Duration;

use rtrace_model::TestEntry;
use serde::Serialize;

/// No test is quicker than this, once the runner's own work for it is counted.
const QUICKEST: Duration = Duration::from_millis(1);

#[derive(Clone, Serialize)]
pub struct Ranked {
    /// A position in [`rtrace_model::Graph::tests`].
    #[serde(skip)]
    pub test: usize,
    pub score: f64,
    pub grounds: Grounds,
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Grounds {
    Coverage { new_changed: usize, new_parts: usize, seconds: f64 },
    Risk(Risk),
}

#[derive(Clone, Serialize)]
pub struct Risk {
    pub(super) chance: f64,
    pub(super) seconds: f64,
    /// From its own runs with the riskiest of the changed files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) file: Option<String>,
    pub(super) runs: u32,
    pub(super) failures: u32,
    pub(super) confidence: f64,
    /// What similar tests say, or with none, a guess.
    pub(super) borrowed: f64,
    /// `history` or `manifest`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) similar_by: Option<&'static str>,
    pub(super) failed_last: bool,
    pub(super) flaky: bool,
    /// To the change, from 0 to 1.
    pub(super) closeness: f64,
    /// How many tests that ran the same functions have a better score.
    pub(super) alike_before: u32,
}

pub fn seconds(test: &TestEntry) -> f64 {
    test.duration.max(QUICKEST).as_secs_f64()
}
