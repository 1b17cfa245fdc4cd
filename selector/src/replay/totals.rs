//! Sums over commits, and the times as they would be without a tracer.

use super::causes;
use super::records::{Commit, Counts, Report, Status, Totals};

impl Totals {
    fn of<'a>(commits: impl Iterator<Item = &'a Commit>) -> Self {
        let mut totals = Self::default();
        for commit in commits.filter(|commit| commit.status == Status::Measured) {
            totals.commits += 1;
            totals.counts.add(&commit.counts);
        }
        totals
    }
}

impl Counts {
    fn add(&mut self, other: &Self) {
        self.tests += other.tests;
        self.selected += other.selected;
        self.needed += other.needed;
        self.unclear += other.unclear;
        self.new += other.new;
        self.failures += other.failures;
        self.misses += other.misses;
        self.suspects += other.suspects;
        self.seconds += other.seconds;
        self.seconds_tests += other.seconds_tests;
        self.seconds_selected += other.seconds_selected;
        self.seconds_needed += other.seconds_needed;
        self.seconds_selecting += other.seconds_selecting;
        self.seconds_recording += other.seconds_recording;
        self.seconds_saved += other.seconds_saved;
    }

    /// From the times of a recorded run to those of a plain one. One recording serves `age` commits.
    fn settle(&mut self, slowdown: f64, age: usize) {
        self.seconds_recording = (self.seconds - self.seconds / slowdown) / age as f64;
        self.seconds /= slowdown;
        self.seconds_tests /= slowdown;
        self.seconds_selected /= slowdown;
        self.seconds_needed /= slowdown;
        let own_cost = self.seconds_selecting + self.seconds_recording;
        self.seconds_saved = self.seconds_tests - self.seconds_selected - own_cost;
    }
}

impl Report {
    /// The times in `commits` are those of recorded runs.
    pub fn new(
        project: String,
        command: String,
        mut commits: Vec<Commit>,
        index_age: usize,
        slowdown: f64,
    ) -> Self {
        for commit in &mut commits {
            commit.counts.settle(slowdown, index_age);
            commit.causes.iter_mut().for_each(|cause| cause.seconds /= slowdown);
        }
        Self {
            schema: crate::json::SCHEMA,
            project,
            command,
            index_age,
            slowdown,
            total: Totals::of(commits.iter()),
            total_source: Totals::of(commits.iter().filter(|commit| commit.touches_source)),
            causes: causes::rank(&commits),
            commits,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_saving_is_net_of_selecting_and_of_a_share_of_recording() {
        let counts = Counts {
            seconds: 120.0,
            seconds_tests: 100.0,
            seconds_selected: 20.0,
            seconds_selecting: 1.0,
            ..Counts::default()
        };
        let commits = vec![Commit { counts, ..Commit::default() }; 2];
        let report = Report::new("p".into(), "c".into(), commits, 4, 2.0);
        let total = report.total.counts;
        assert_eq!((total.seconds, total.seconds_recording), (120.0, 30.0));
        assert_eq!(total.seconds_saved, 2.0 * (40.0 - 1.0 - 15.0));
        assert_eq!(report.total_source.commits, 0);
    }
}
