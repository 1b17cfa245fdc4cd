//! The records of `rtrace validate`, one JSON object a line, and their totals.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// One full run, beside what selection would have run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ValidationRun {
    pub schema: u32,
    pub time: String,
    pub commit: Option<String>,
    pub suite: String,
    pub command_passed: bool,
    pub tests: usize,
    pub selected: usize,
    pub failures: usize,
    /// Tests that selection would have skipped, and that failed twice.
    pub misses: Vec<String>,
    /// Tests that selection would have skipped, and that failed and then passed.
    pub flaky: Vec<String>,
    pub seconds: f64,
    pub seconds_saved: f64,
}

#[derive(Debug, Default, Serialize)]
pub struct Totals {
    pub schema: u32,
    pub runs: usize,
    pub commits: usize,
    pub first: Option<String>,
    pub last: Option<String>,
    pub tests: usize,
    pub selected: usize,
    pub failures: usize,
    pub misses: usize,
    pub flaky: usize,
    pub seconds: f64,
    pub seconds_saved: f64,
    pub missed: BTreeSet<String>,
}

/// The error is the number of a line that is no record, and why.
pub fn total(log: &str) -> Result<Totals, (usize, serde_json::Error)> {
    let mut totals = Totals { schema: crate::json::SCHEMA, ..Totals::default() };
    let (mut commits, mut times) = (BTreeSet::new(), BTreeSet::new());
    // Logs are joined with `cat`, so a byte order mark can start any line.
    let lines = log.lines().map(|line| line.trim_start_matches('\u{feff}').trim()).zip(1..);
    for (line, number) in lines.filter(|(line, _)| !line.is_empty()) {
        let record: ValidationRun = serde_json::from_str(line).map_err(|error| (number, error))?;
        totals.runs += 1;
        totals.tests = totals.tests.saturating_add(record.tests);
        totals.selected = totals.selected.saturating_add(record.selected);
        totals.failures = totals.failures.saturating_add(record.failures);
        totals.misses += record.misses.len();
        totals.flaky += record.flaky.len();
        totals.seconds += record.seconds;
        totals.seconds_saved += record.seconds_saved;
        totals.missed.extend(record.misses);
        commits.extend(record.commit);
        times.insert(record.time);
    }
    Ok(Totals {
        commits: commits.len(),
        first: times.first().cloned(),
        last: times.pop_last(),
        ..totals
    })
}
