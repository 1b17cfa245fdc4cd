//! The report for a terminal.

use std::io::{self, Write};

use rtrace_selector::replay::{Commit, Counts, Finding, Report, Status, Totals};

use crate::output::{count, shown};
use crate::plan::duration;

const CAUSES: usize = 8;
const FINDINGS: usize = 10;
const SUBJECT_WIDTH: usize = 44;

fn percent(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{:.0}%", (100.0 * part / whole).round() + 0.0) } else { "-".into() }
}

fn signed(seconds: f64) -> String {
    format!("{}{}", if seconds <= -0.0005 { "-" } else { "" }, duration(seconds.abs()))
}

fn misses(number: usize) -> String {
    format!("{number} {}", if number == 1 { "miss" } else { "misses" })
}

/// One line on a commit that is done.
pub fn outcome(commit: &Commit) -> String {
    let Counts { tests, selected, needed, suspects, .. } = commit.counts;
    let outcome = match commit.status {
        Status::Measured => format!(
            "selected {selected} of {tests}, {needed} needed, {}, {}",
            misses(commit.counts.misses),
            count(suspects, "suspect")
        ),
        Status::Broken => {
            format!("is broken: {}. See {}", commit.problem.as_deref().unwrap_or(""), commit.log)
        }
        Status::NoIndex => "has no earlier recording to select from".into(),
    };
    format!("{} {outcome}", &commit.commit[..7])
}

fn row(name: &str, counts: &Counts) -> String {
    let share = |part: usize| percent(part as f64, counts.tests as f64);
    format!(
        "{name:<9}{:>7}{:>8}{:>10}{:>7}{:>10}{:>8}{:>10}",
        counts.tests,
        share(counts.needed),
        share(counts.selected),
        percent(counts.seconds_selected, counts.seconds_tests),
        signed(counts.seconds_saved),
        counts.misses,
        counts.suspects,
    )
}

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "commit     tests  needed  selected   time     saved  misses  suspects")?;
    for commit in &report.commits {
        let name =
            format!("{}{}", &commit.commit[..7], if commit.touches_source { "*" } else { "" });
        let subject = shown(String::from_iter(commit.subject.chars().take(SUBJECT_WIDTH)));
        let figures = match commit.status {
            Status::Measured => row(&name, &commit.counts),
            Status::Broken => format!("{name:<11}{:<58}", "broken, so it counts for nothing"),
            Status::NoIndex => format!("{name:<11}{:<58}", "no earlier recording to select from"),
        };
        writeln!(out, "{figures}  {subject}")?;
    }
    let (all, source) = (&report.total, &report.total_source);
    writeln!(out, "{}  {}", row("all", &all.counts), count(all.commits, "commit"))?;
    writeln!(
        out,
        "{}  {} to source",
        row("source*", &source.counts),
        count(source.commits, "commit")
    )?;
    if all.commits > 0 {
        savings(report, out)?;
    }
    findings(report, "Misses: skipped, and failed twice", |it| &it.missed_tests, out)?;
    findings(report, "Suspects: skipped, and met the change", |it| &it.suspect_tests, out)?;
    findings(report, "Flaky, and not misses", |it| &it.flaky_tests, out)?;
    causes(report, out)
}

fn savings(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let Totals { counts, .. } = &report.total;
    writeln!(
        out,
        "\nrtrace would have {} {} of {} ({}): it skips {} of tests, and costs {} to select and {} to record.",
        if counts.seconds_saved < 0.0 { "added" } else { "saved" },
        duration(counts.seconds_saved.abs()),
        duration(counts.seconds),
        percent(counts.seconds_saved.abs(), counts.seconds),
        duration(counts.seconds_tests - counts.seconds_selected),
        duration(counts.seconds_selecting),
        duration(counts.seconds_recording),
    )?;
    let reverted = Vec::from_iter(report.commits.iter().filter_map(|it| it.reverted.as_ref()));
    if !reverted.is_empty() {
        let broken = reverted.iter().filter(|it| it.status == Status::Broken).count();
        let failures = count(reverted.iter().map(|it| it.failures).sum(), "failure");
        let tried = count(reverted.len(), "commit");
        writeln!(
            out,
            "Taking back the source of {tried} gave {failures}. {broken} did not build."
        )?;
    }
    match counts.failures {
        0 => writeln!(out, "No test broke, so there was no failure to miss."),
        all => writeln!(
            out,
            "It would have caught {} of {}.",
            all - counts.misses,
            count(all, "failure")
        ),
    }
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
        writeln!(out, "  {} {}: {}", &commit.commit[..7], shown(test), shown(why))?;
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
