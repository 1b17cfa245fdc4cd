//! A generated project of the size that rtrace is meant for, really traced.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::memory::watch_memory;
use super::rig::{Rig, make_own_folder, time};
use super::table::{heading, three_digits};
use crate::shell;
use crate::suites::{git, quietly};

/// `workload.c` has the same numbers. A tenth has a tenth of the files, the tests and the shared sets.
const FILES: usize = 20_000;
const TESTS: usize = 2_500;
const SHARDS: usize = 16;
const LESSONS: usize = 50;

fn path(file: usize) -> String {
    format!("data/{}/{file}.txt", file / 200)
}

pub fn measure(rig: &Rig) -> Result<()> {
    let sizes = [("A tenth", 1), ("Full size", 10)].into_iter().filter(|size| rig.wants(size.0));
    let columns =
        sizes.clone().map(|(_, tenths)| measure_at(rig, tenths)).collect::<Result<Vec<_>>>()?;
    heading(&Vec::from_iter(["Work"].into_iter().chain(sizes.map(|size| size.0))));
    for (row, (title, _)) in columns.first().into_iter().flatten().enumerate() {
        println!(
            "| {title} | {} |",
            Vec::from_iter(columns.iter().map(|it| it[row].1.as_str())).join(" | ")
        );
    }
    Ok(())
}

fn measure_at(rig: &Rig, tenths: usize) -> Result<Vec<(&'static str, String)>> {
    let folder = shell::target(format!("bench/scale-{tenths}"));
    let root = folder.join("project");
    generate(&root, FILES * tenths, &rig.workload)?;
    let rtrace = |index: &str| {
        let mut command = rig.rtrace(&root);
        command.env("RTRACE_INDEX", folder.join(index));
        command
    };
    let recording = |index: &str, part: usize, parts: usize| {
        let _ = fs::remove_file(folder.join(index));
        let mut command = rtrace(index);
        command.args(["run", "--strict", "--", "./workload", "suite"]);
        command.args([tenths, part, parts].map(|number| number.to_string()));
        command
    };
    let shards = Vec::from_iter((0..SHARDS).map(|shard| format!("shard-{shard}")));
    let mut rows = Vec::new();
    if !rig.again {
        // A part of the suite is enough for the time of an untraced test.
        let mut untraced = shell::command(&rig.workload);
        untraced.current_dir(&root).args(["suite", &tenths.to_string(), "0", &SHARDS.to_string()]);
        time(&mut untraced)?;
        let untraced = time(&mut untraced)? * SHARDS as f64;
        let (seconds, peak) = watch_memory(&mut recording("index", 0, 1))?;
        rows.push((
            "Recording, with no event lost",
            format!("{} s ({}x)", three_digits(seconds), three_digits(seconds / untraced)),
        ));
        rows.push(("Peak memory while recording", format!("{peak} MB")));
        for (part, shard) in shards.iter().enumerate() {
            quietly(&mut recording(shard, part, SHARDS))?;
        }
    }
    rows.push((
        "Index",
        format!("{} MB", three_digits(folder.join("index").metadata()?.len() as f64 / 1e6)),
    ));

    let (changed, own) = (path(7), path(FILES * tenths - 1));
    fs::copy(folder.join("index"), folder.join("taught"))?;
    for lesson in 0..LESSONS {
        let verdict =
            |test: usize| if (test + lesson).is_multiple_of(500) { "<failure/>" } else { "" };
        let cases = (0..TESTS * tenths)
            .map(|test| format!("<testcase name='test-{test}'>{}</testcase>", verdict(test)));
        fs::write(
            folder.join("run.xml"),
            format!("<testsuite>{}</testsuite>", String::from_iter(cases)),
        )?;
        quietly(rtrace("taught").arg("learn").arg(folder.join("run.xml")).args([
            "--changed",
            &changed,
            &path(lesson * 300),
        ]))?;
    }
    let merge = ["merge", "-o", "../merged"]
        .map(String::from)
        .into_iter()
        .chain(shards.iter().map(|it| format!("../{it}")));
    let merge = Vec::from_iter(merge);
    let questions: [(&str, &str, Vec<&str>); 7] = [
        ("`who`", "index", vec!["who", &own]),
        ("`show TEST`", "index", vec!["show", "test-7"]),
        ("`select --changed`", "index", vec!["select", "--changed", &own]),
        ("`merge` of 16 shards", "index", merge.iter().map(String::as_str).collect()),
        ("`unused`", "index", vec!["unused"]),
        (
            "`--order risk`, with 50 runs of history",
            "taught",
            vec!["select", "--order", "risk", "--changed", &changed],
        ),
        ("`select` on the working tree, warm", "index", vec!["select"]),
    ];
    make_own_folder(&root)?;
    quietly(rtrace("index").arg("select"))?;
    let times = rig.medians(questions.len() + 1, rig.rounds, |way| match questions.get(way) {
        Some((_, index, words)) => time(rtrace(index).args(words)),
        None => time(shell::command("git").current_dir(&root).arg("status")),
    })?;
    let titles = questions.iter().map(|it| it.0).chain(["`git status`"]);
    rows.extend(
        titles.zip(times).map(|(title, seconds)| (title, format!("{:.0} ms", seconds * 1e3))),
    );
    Ok(rows)
}

fn generate(root: &Path, files: usize, workload: &Path) -> Result<()> {
    if root.join(".git/refs/tags/whole").exists() {
        return Ok(());
    }
    for file in 0..files {
        let path = root.join(path(file));
        fs::create_dir_all(path.parent().context("a file has no folder")?)?;
        fs::write(path, format!("{file}\n"))?;
    }
    fs::copy(workload, root.join("workload"))?;
    git(root, &["init", "-q"])?;
    // One pack is much quicker to write than a file for each object.
    git(root, &["-c", "core.bigFileThreshold=0", "add", "."])?;
    git(root, &["commit", "-qm", "Generate"])?;
    git(root, &["tag", "whole"]).map(drop)
}
