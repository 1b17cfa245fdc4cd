//! The report for a terminal.

use std::io::{self, Write};
use std::path::Path;

use bstr::ByteSlice;
use rtrace_selector::replay::{Commit, Counts, Finding, Report, Status};
use rtrace_selector::words::{self, duration};

use crate::output::{count, shown};

const CAUSES: usize = 8;
const LOG_LINES: usize = 10;
const FINDINGS: usize = 10;
const SUBJECT_WIDTH: usize = 36;
const NAME_WIDTH: usize = 8;
const WIDTHS: [usize; 7] = [8, 8, 10, 6, 10, 8, 10];

/// One line on a commit that is done.
pub fn outcome(commit: &Commit) -> String {
    let Counts { tests, selected, needed, misses, suspects, .. } = commit.counts;
    let outcome = match commit.status {
        Status::Measured => format!(
            "selected {selected} of {tests}, {needed} needed, {}, {}",
            words::count(misses, "miss", "misses"),
            count(suspects, "suspect")
        ),
        Status::Broken => {
            format!("is broken: {}. See {}", commit.problem.as_deref().unwrap_or(""), commit.log)
        }
        Status::NoIndex => "has no earlier recording to select from".into(),
    };
    format!("{} {outcome}", commit.short())
}

pub fn end_of_log(log: &Path) -> String {
    let log = std::fs::read(log).unwrap_or_default();
    let is_theirs = |line: &&[u8]| !line.trim_ascii().is_empty() && !line.starts_with(b"====");
    let last = Vec::from_iter(log.lines().rev().filter(is_theirs).take(LOG_LINES));
    let quoted = last.iter().rev().map(|line| format!("\n    {}", shown(line)));
    format!("that log ends with:{}", String::from_iter(quoted))
}

fn row(name: &str, cells: [impl std::fmt::Display; 7]) -> String {
    let cells = cells.iter().zip(WIDTHS).map(|(cell, width)| format!("{cell:>width$}"));
    format!("{name:<NAME_WIDTH$}{}", String::from_iter(cells))
}

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", row("commit", Counts::COLUMNS))?;
    for commit in &report.commits {
        let name = format!("{}{}", commit.short(), if commit.touches_source { "*" } else { "" });
        let subject = shown(String::from_iter(commit.subject.chars().take(SUBJECT_WIDTH)));
        let width = WIDTHS.iter().sum();
        let figures = match commit.status.excuse() {
            Some(excuse) => format!("{name:<NAME_WIDTH$}{excuse:>width$}"),
            None => row(&name, commit.counts.cells()),
        };
        writeln!(out, "{figures}  {subject}")?;
    }
    for (name, totals, kind) in
        [("all", &report.total, ""), ("*", &report.total_source, " to source")]
    {
        let commits = count(totals.commits, "commit");
        writeln!(out, "{}  {commits}{kind}", row(name, totals.counts.cells()))?;
    }
    writeln!(out, "\n{}", report.verdict().join("\n"))?;
    findings(report, "Misses: skipped, and failed twice", |it| &it.missed_tests, out)?;
    findings(report, "Suspects: skipped, and met the change", |it| &it.suspect_tests, out)?;
    findings(report, "Flaky, and not misses", |it| &it.flaky_tests, out)?;
    causes(report, out)
}

fn findings(
    report: &Report,
    title: &str,
    of: fn(&Commit) -> &Vec<Finding>,
    out: &mut impl Write,
) -> io::Result<()> {
    let all =
        report.commits.iter().flat_map(|commit| of(commit).iter().map(move |it| (commit, it)));
    let all = Vec::from_iter(all);
    if !all.is_empty() {
        writeln!(out, "\n{title}")?;
    }
    for (commit, Finding { test, why }) in all.iter().take(FINDINGS) {
        writeln!(out, "  {} {}: {}", commit.short(), shown(test), shown(why))?;
    }
    match all.len().saturating_sub(FINDINGS) {
        0 => Ok(()),
        more => writeln!(out, "  and {more} more, which the page lists"),
    }
}

fn causes(report: &Report, out: &mut impl Write) -> io::Result<()> {
    if !report.causes.is_empty() {
        writeln!(out, "\nCauses of needless selection, the costliest first")?;
    }
    for cause in report.causes.iter().take(CAUSES) {
        let (tests, commits) = (count(cause.tests, "test"), count(cause.commits, "commit"));
        let cost = duration(cause.seconds);
        writeln!(out, "{cost:>9}  {} ({tests} in {commits})", shown(&cause.cause))?;
        cause.cure.iter().try_for_each(|cure| writeln!(out, "{:11}Cure: {cure}", ""))?;
    }
    Ok(())
}
