//! What a selected run ran and why, in Markdown, for the page of a CI job.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::{Plan, duration};
use crate::output::{count, shown};

/// GitHub refuses a summary of more than 1 MiB.
const MOST_TESTS: usize = 200;
const MOST_REASONS: usize = 3;
const LONGEST_LINE: usize = 300;

pub fn append(plan: &Plan, file: &Path) -> io::Result<()> {
    let (selected, (seconds, saved)) = (plan.selected().count(), plan.seconds());
    let mut page = match plan.verdicts.len() {
        0 => "### rtrace ran every test\n\nIt had no index that it could use.\n\n".into(),
        all => format!(
            "### rtrace selected {selected} of {}\n\nThat saves about {} of the recorded {}. New tests run too.\n\n",
            count(all, "test"),
            duration(saved),
            duration(seconds)
        ),
    };
    // In an indented block, an ID or a path stays text.
    let line = |indent: usize, text: String| {
        format!("{:indent$}{}\n", "", String::from_iter(text.chars().take(LONGEST_LINE)))
    };
    for (test, reasons, _) in plan.selected().take(MOST_TESTS) {
        page += &line(4, shown(test.name.label()));
        page.extend(reasons.iter().take(MOST_REASONS).map(|it| line(8, shown(it.message()))));
    }
    if selected > MOST_TESTS {
        page += &format!("\n`rtrace select --explain` has the other {}.\n", selected - MOST_TESTS);
    }
    File::options().create(true).append(true).open(file)?.write_all(page.as_bytes())
}
