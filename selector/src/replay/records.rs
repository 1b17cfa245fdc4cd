//! The results, in the form that `--format json` prints and that an unfinished replay keeps.

use serde::{Deserialize, Serialize};

#[derive(Serialize)]
pub struct Report {
    pub schema: u32,
    pub project: String,
    pub command: String,
    pub index_age: usize,
    /// How many times as long as a plain run a recorded one takes.
    pub slowdown: f64,
    /// Oldest first.
    pub commits: Vec<Commit>,
    pub total: Totals,
    /// Of the commits that touch source.
    pub total_source: Totals,
    /// The costliest first.
    pub causes: Vec<Cause>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    #[default]
    Measured,
    /// It did not build, or its tests did not start.
    Broken,
    /// No commit before it could be recorded.
    NoIndex,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Commit {
    pub commit: String,
    pub subject: String,
    pub status: Status,
    /// Why it is broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The commit from whose recording it selected.
    pub index_commit: Option<String>,
    /// Since its first parent.
    pub changed: Vec<String>,
    pub touches_source: bool,
    #[serde(flatten)]
    pub counts: Counts,
    /// All that failed, also those that had failed before.
    pub failed_tests: Vec<String>,
    pub missed_tests: Vec<Finding>,
    pub suspect_tests: Vec<Finding>,
    pub flaky_tests: Vec<Finding>,
    /// Each change that made tests needed, with their number.
    pub needed_for: Vec<(String, usize)>,
    pub causes: Vec<Cause>,
    /// The same commit with its source taken back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverted: Option<Reverted>,
    /// The file with all that its commands printed.
    pub log: String,
}

impl Commit {
    pub fn short(&self) -> &str {
        self.commit.get(..7).unwrap_or(&self.commit)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Totals {
    /// Those that were measured.
    pub commits: usize,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Counts {
    pub tests: usize,
    pub selected: usize,
    pub needed: usize,
    /// Not needed as far as the recording shows, but their process met the change.
    pub unclear: usize,
    pub new: usize,
    /// Tests that failed, and had passed in the index.
    pub failures: usize,
    pub misses: usize,
    pub suspects: usize,
    /// The whole command.
    pub seconds: f64,
    /// The tests alone: all of them, the selected and the needed.
    pub seconds_tests: f64,
    pub seconds_selected: f64,
    pub seconds_needed: f64,
    /// rtrace's own costs.
    pub seconds_selecting: f64,
    pub seconds_recording: f64,
    pub seconds_saved: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub test: String,
    pub why: String,
}

/// Of needless selection.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cause {
    pub code: String,
    pub path: Option<String>,
    pub cause: String,
    pub cure: Option<String>,
    pub commits: usize,
    pub tests: usize,
    pub seconds: f64,
    /// One of the tests, with its whole reason.
    pub example: Finding,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Reverted {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    pub files: Vec<String>,
    pub tests: usize,
    pub selected: usize,
    pub failures: usize,
    pub misses: usize,
    /// The time to the first failure under `--order risk`, over that of a random order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_failure: Option<f64>,
    /// The same where no test borrows from similar ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_failure_alone: Option<f64>,
}
