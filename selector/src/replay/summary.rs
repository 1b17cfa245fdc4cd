//! The cells and sentences that the terminal and the page share.

use super::records::{Counts, Report, Status};
use crate::words::{count, duration, percent};

impl Counts {
    pub const COLUMNS: [&str; 7] =
        ["tests", "needed", "selected", "time", "saved", "misses", "suspects"];

    pub fn cells(&self) -> [String; 7] {
        let share = |part: usize| percent(part as f64, self.tests as f64);
        let sign = if self.seconds_saved <= -0.0005 { "-" } else { "" };
        [
            self.tests.to_string(),
            share(self.needed),
            share(self.selected),
            percent(self.seconds_selected, self.seconds_tests),
            format!("{sign}{}", duration(self.seconds_saved.abs())),
            self.misses.to_string(),
            self.suspects.to_string(),
        ]
    }
}

impl Status {
    /// `None` for a commit that has figures.
    pub fn excuse(self) -> Option<&'static str> {
        match self {
            Self::Measured => None,
            Self::Broken => Some("broken, so it counts for nothing"),
            Self::NoIndex => Some("no earlier recording to select from"),
        }
    }
}

impl Report {
    /// The result, in a few sentences.
    pub fn verdict(&self) -> Vec<String> {
        let counts = &self.total.counts;
        if self.total.commits == 0 {
            return vec!["No commit could be measured.".into()];
        }
        let saved = counts.seconds_saved.abs();
        let (time, share) = (duration(saved), percent(saved, counts.seconds));
        let whole = duration(counts.seconds);
        let mut sentences = vec![
            match counts.seconds_saved < 0.0 {
                true => {
                    format!("rtrace would have added {time} ({share}) to {whole} of full runs.")
                }
                false => {
                    format!("rtrace would have saved {time} ({share}) of {whole} of full runs.")
                }
            },
            format!(
                "It skips {} of tests, and costs {} to select and {} to record.",
                duration(counts.seconds_tests - counts.seconds_selected),
                duration(counts.seconds_selecting),
                duration(counts.seconds_recording),
            ),
        ];
        if self.index_age == 1 && counts.seconds_recording > counts.seconds_saved.max(1.0) {
            sentences
                .push("A nightly index costs less to record, and --index-age imitates one.".into());
        }
        if counts.unclear > 0 {
            let share = |part: usize| percent(part as f64, counts.tests as f64);
            sentences.push(format!(
                "{} of the tests were needed, or up to {} with those that only inherit a change.",
                share(counts.needed),
                share(counts.needed + counts.unclear),
            ));
        }
        let reverted = Vec::from_iter(self.commits.iter().filter_map(|it| it.reverted.as_ref()));
        if !reverted.is_empty() {
            let broken = reverted.iter().filter(|it| it.status == Status::Broken).count();
            sentences.push(format!(
                "Taking back the source of {} gave {}{}.",
                count(reverted.len(), "commit", "commits"),
                count(reverted.iter().map(|it| it.failures).sum(), "failure", "failures"),
                if broken > 0 { format!(", and {broken} did not build") } else { String::new() },
            ));
        }
        let mut ratios = Vec::from_iter(reverted.iter().filter_map(|it| it.first_failure));
        ratios.sort_by(f64::total_cmp);
        sentences.extend(ratios.get(ratios.len() / 2).map(|median| {
            let share = percent(*median, 1.0);
            format!("--order risk came to the first of those in {share} of a random order's time.")
        }));
        sentences.push(match counts.failures {
            0 => "No test broke, so there was no failure to miss.".into(),
            all => {
                let failures = count(all, "failure", "failures");
                format!("It would have caught {} of {failures}.", all - counts.misses)
            }
        });
        sentences
    }
}
