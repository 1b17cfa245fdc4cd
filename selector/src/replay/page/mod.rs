//! One web page with a chart of the commits. It has no script, so nothing in it can run.

mod chart;

use std::io::{self, Write};

use quick_xml::escape::escape;

use super::records::{Cause, Commit, Counts, Finding, Report, Totals};
use crate::words::{count, duration};

const HEAD: &str = include_str!("head.html");
const STYLE: &str = include_str!("page.css");
/// Of the lines in one list. The JSON has them all.
const LISTED: usize = 200;

pub fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    let (project, command) = (escape(&report.project), escape(&report.command));
    writeln!(out, "{HEAD}<title>{project}: rtrace replay</title>\n<style>\n{STYLE}</style>")?;
    writeln!(
        out,
        "<h1>{project}</h1>\n<p class=faint><code>{command}</code> on {}, each with an index that is {} old</p>",
        count(report.commits.len(), "commit", "commits"),
        count(report.index_age, "commit", "commits"),
    )?;
    writeln!(out, "<p id=verdict>{}</p>", report.verdict().join(" "))?;
    chart::write(&report.commits, &mut out)?;
    let head = String::from_iter(Counts::COLUMNS.map(|title| format!("<th>{title}")));
    writeln!(out, "<table id=totals><tr><th>{head}")?;
    for (title, Totals { commits, counts }) in
        [("All commits", &report.total), ("Commits that touch source", &report.total_source)]
    {
        writeln!(out, "<tr><td>{title} <span class=faint>{commits}</span>{}", cells(counts))?;
    }
    writeln!(out, "</table>")?;
    causes(&report.causes, &mut out)?;
    writeln!(out, "<h2>Commits</h2>\n<table id=commits><tr><th>{head}")?;
    report.commits.iter().try_for_each(|it| commit(it, &mut out))?;
    writeln!(
        out,
        "</table>\n<p class=faint>Needed tests are new, or themselves ran changed code or used a changed file. \
         Time is the selected tests' share of the tests' time. Saved is after rtrace's own cost. \
         A miss was skipped and failed. A suspect was skipped and met the change.</p>"
    )
}

fn cells(counts: &Counts) -> String {
    let cell = |(title, text): (&&str, String)| {
        let is_alarming = matches!(*title, "misses" | "suspects") && text != "0";
        format!("<td{}>{}", if is_alarming { " class=alarm" } else { "" }, escape(text))
    };
    Counts::COLUMNS.iter().zip(counts.cells()).map(cell).collect()
}

fn causes(causes: &[Cause], out: &mut impl Write) -> io::Result<()> {
    if causes.is_empty() {
        return Ok(());
    }
    writeln!(out, "<h2>Causes of needless selection</h2>")?;
    writeln!(out, "<table id=causes><tr><th><th>cost<th>tests<th>commits")?;
    for Cause { cause, cure, commits, tests, seconds, .. } in causes.iter().take(LISTED) {
        let cure = cure.as_ref().map(|cure| format!("<p class=faint>{}.</p>", escape(cure)));
        let (cause, cure, cost) = (escape(cause), cure.unwrap_or_default(), duration(*seconds));
        writeln!(out, "<tr><td>{cause}{cure}<td>{cost}<td>{tests}<td>{commits}")?;
    }
    writeln!(out, "</table>")
}

fn commit(commit: &Commit, out: &mut impl Write) -> io::Result<()> {
    let (id, subject) = (escape(commit.short()), escape(&commit.subject));
    let is_open = commit.counts.misses + commit.counts.suspects > 0;
    let open = if is_open { " open" } else { "" };
    writeln!(
        out,
        "<tr id=\"c{id}\"><td><details{open}><summary><code>{id}</code> {subject}</summary>"
    )?;
    let findings = |all: &[Finding]| {
        Vec::from_iter(all.iter().map(|Finding { test, why }| format!("{test}: {why}")))
    };
    let tests = |number: usize, why: &str| format!("{}: {why}", count(number, "test", "tests"));
    let problem = commit.problem.iter().map(|problem| format!("{problem}. See {}", commit.log));
    for (title, lines) in [
        ("Problem", problem.collect()),
        ("Misses", findings(&commit.missed_tests)),
        ("Suspects", findings(&commit.suspect_tests)),
        ("Flaky", findings(&commit.flaky_tests)),
        ("Needed", commit.needed_for.iter().map(|(why, number)| tests(*number, why)).collect()),
        ("Needless", commit.causes.iter().map(|it| tests(it.tests, &it.cause)).collect()),
        ("Changed", commit.changed.clone()),
    ] {
        list(title, &lines, out)?;
    }
    match commit.status.excuse() {
        Some(excuse) => writeln!(out, "</details><td colspan=7 class=faint>{excuse}"),
        None => writeln!(out, "</details>{}", cells(&commit.counts)),
    }
}

fn list(title: &str, lines: &[String], out: &mut impl Write) -> io::Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    writeln!(out, "<h3>{title}</h3><ul class={}>", title.to_lowercase())?;
    lines.iter().take(LISTED).try_for_each(|line| write!(out, "<li>{}</li>", escape(line)))?;
    if lines.len() > LISTED {
        write!(out, "<li class=faint>and {} more, which the JSON lists", lines.len() - LISTED)?;
    }
    writeln!(out, "</ul>")
}
