//! What tracing costs at its worst, beside the least it could cost and beside strace.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result};

use super::rig::{PAUSE, Rig};
use super::table::{heading, three_digits};
use crate::suites::{git, quietly};
use crate::{shell, tools};

const DISTINCT_PATHS: &str = "1000000";

/// Each with the workload's words, and its unit with how many make a second.
const ROWS: [(&str, &[&str], &str, f64); 4] = [
    ("Open and close of one file", &["open", "file"], "µs", 1e6),
    ("`getppid`", &["getppid"], "ns", 1e9),
    ("Start-up: a program that does nothing", &["paths", "0"], "ms", 1e3),
    ("A million distinct paths, all cores busy", &["paths", DISTINCT_PATHS], "s", 1.0),
];
const WAYS: [&str; 5] = ["Untraced", "Empty program", "ebpf", "ptrace", "strace"];

pub fn measure(rig: &Rig) -> Result<()> {
    tools::debian(&["strace"])?;
    let project = shell::empty_folder(shell::target("bench/project"))?;
    fs::write(project.join("file"), "")?;
    git(&project, &["init", "-q"])?;
    heading(&[&["Work"], &WAYS[..]].concat());
    for (title, words, unit, scale) in ROWS.into_iter().filter(|row| rig.wants(row.0)) {
        let rounds = if words.contains(&DISTINCT_PATHS) { 1 } else { rig.rounds };
        let medians = rig.medians(WAYS.len(), rounds, |way| {
            let (mut command, start): (_, &[&str]) = match WAYS[way] {
                "Untraced" => (shell::command("env"), &[]),
                "Empty program" => (shell::command(&rig.workload), &["empty"]),
                "strace" => (
                    shell::command("strace"),
                    &["-f", "--seccomp-bpf", "-e", "trace=%file", "-o", "/dev/null"],
                ),
                // A gap fails the run, so no figure hides a loss.
                _ => (rig.rtrace(&project), &["run", "--strict", "--backend", WAYS[way], "--"]),
            };
            command.current_dir(&project).args(start).arg(&rig.workload).args(words);
            let _ = fs::remove_file(&rig.index);
            std::thread::sleep(PAUSE);
            let start = Instant::now();
            match quietly(&mut command)?.trim() {
                "" => Ok(start.elapsed().as_secs_f64()),
                // The two loops time themselves, which leaves out start-up.
                seconds => seconds.parse().context("the loop gave no time"),
            }
        })?;
        let cell = |seconds: &f64| {
            format!(
                "{} {unit} ({}x)",
                three_digits(seconds * scale),
                three_digits(seconds / medians[0])
            )
        };
        println!("| {title} | {} |", Vec::from_iter(medians.iter().map(cell)).join(" | "));
    }
    Ok(())
}
