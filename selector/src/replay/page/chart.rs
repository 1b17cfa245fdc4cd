//! A column for each commit: the share of the tests' time that was selected, and that was needed.

use std::io::{self, Write};

use quick_xml::escape::escape;

use crate::replay::records::Commit;
use crate::words::percent;

const LEGEND: [(&str, &str); 6] = [
    ("needed", "needed"),
    ("selected", "selected"),
    ("skipped", "skipped"),
    ("broken", "not measured"),
    ("miss", "miss"),
    ("suspect", "suspect"),
];

pub(super) fn write(commits: &[Commit], out: &mut impl Write) -> io::Result<()> {
    let legend = LEGEND.map(|(class, text)| format!("<li><i class={class}></i>{text}")).concat();
    writeln!(
        out,
        "<figure><figcaption>Share of the tests' time, oldest commit first<ul>{legend}</ul></figcaption>\n\
         <div id=plot><div id=scale><span>100%</span><span>50%</span><span>0%</span></div><div id=chart>"
    )?;
    for commit in commits {
        let (counts, id) = (&commit.counts, escape(commit.short()));
        let part = |class: &str, seconds: f64| {
            let share = if seconds > 0.0 { 100.0 * seconds / counts.seconds_tests } else { 0.0 };
            format!("<i class={class} style=\"height:{share:.1}%\"></i>")
        };
        let figures = format!(
            "{} selected, {} needed",
            percent(counts.seconds_selected, counts.seconds_tests),
            percent(counts.seconds_needed, counts.seconds_tests)
        );
        let excuse = commit.status.excuse();
        let title = format!("{id} {}\n{}", commit.subject, excuse.unwrap_or(&figures));
        let mark = match (counts.misses, counts.suspects) {
            (0, 0) => "",
            (0, _) => "<b class=suspect></b>",
            _ => "<b class=miss></b>",
        };
        writeln!(
            out,
            "<a href=\"#c{id}\" class={} title=\"{}\">{}{}{mark}</a>",
            if excuse.is_some() { "broken" } else { "skipped" },
            escape(title),
            part("selected", counts.seconds_selected),
            part("needed", counts.seconds_needed),
        )?;
    }
    writeln!(out, "</div></div></figure>")
}
