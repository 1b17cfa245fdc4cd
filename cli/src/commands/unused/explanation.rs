//! What a person needs to know before acting on the list.

use std::cmp::Reverse;

use bstr::BString;
use rtrace_selector::unused::{Audit, File, Status, Totals, folders_of};

use super::findings::Findings;
use crate::output::{count, say, shown};
use crate::summary::some_of;

/// Lines of one kind. `--format json` has them all.
const MOST: usize = 8;

pub fn tell(findings: &Findings) {
    let audit = findings.audit;
    tell_sources(findings);
    let totals = audit.totals();
    say!("unused: {}", share(&totals));
    tell_folders(findings);
    let tell_files = |what: &str, wanted: &dyn Fn(&File) -> bool| {
        let paths: Vec<&BString> =
            audit.files.iter().filter(|file| wanted(file)).map(|file| &file.path).collect();
        if !paths.is_empty() {
            say!("{} {what}: {}", count(paths.len(), "file"), some_of(paths));
        }
    };
    tell_files("only looked at, which a test may still need", &|file| {
        file.status == Status::Unused && file.looked_at
    });
    tell_files("newer than the recording, so record again", &|file| file.newer);
    tell_files("left off the list by `keep` in rtrace.toml", &|file| file.status == Status::Kept);
    tell_files("left off the list, used by a run though no test depends on that", &|file| {
        file.status == Status::OutsideTests
    });
    for suite in audit.suites.keys().filter(|_| audit.suites.len() > 1) {
        tell_files(&format!("used only by suite {}", shown(suite)), &|file| {
            file.suites == [*suite]
        });
    }
    tell_some(audit.sweeps.iter().map(|sweep| {
        format!(
            "{} under {} may only look used: {} {} listed the folder and read it, as a crawler or a copy does",
            count(sweep.files.len(), "file"),
            shown(sweep.folder),
            sweep.by.kind.name(),
            shown(&sweep.by.name),
        )
    }));
    tell_doubts(audit);
    tell_some(audit.files.iter().filter(|file| !file.skipped_tests.is_empty()).map(|file| {
        let tests = file.skipped_tests.iter().map(|test| findings.graph.tests[*test].name.label());
        format!("  {} was looked at by skipped {}", shown(&file.path), some_of(tests))
    }));
    if totals.unused_files > 0 {
        say!("a suite, platform or program that was not recorded may still use these files");
    }
}

pub fn tell_doubts(audit: &Audit) {
    let doubts = audit.evidence.doubts();
    if !doubts.is_empty() {
        say!("the evidence is partial: {}", doubts.join(", "));
    }
}

fn tell_sources(Findings { workspace, audit, places, by_default, .. }: &Findings) {
    let what = if *by_default { "fixture and data file" } else { "file" };
    let places: Vec<String> = places.iter().map(shown).collect();
    say!("looked at {} in {}", count(audit.files.len(), what), places.join(", "));
    let suites = audit.suites.iter();
    let suites =
        suites.map(|(suite, tests)| format!("{} ({})", shown(suite), count(*tests, "test")));
    let indexes = workspace.indexes.iter().map(|index| {
        shown(
            index
                .strip_prefix(&workspace.project.root)
                .unwrap_or(index)
                .as_os_str()
                .as_encoded_bytes(),
        )
    });
    say!(
        "judged by {} {}, from {}{}",
        if audit.suites.len() == 1 { "suite" } else { "suites" },
        suites.collect::<Vec<_>>().join(", "),
        indexes.collect::<Vec<_>>().join(", "),
        if workspace.suite.is_some() { ". --suite leaves out what other suites use" } else { "" },
    );
}

fn tell_folders(Findings { audit, wholly_unused, .. }: &Findings) {
    let mut folders = audit.folders();
    // A folder says nothing new if it is within a wholly unused one, or its unused files are all
    // in one subfolder.
    folders.retain(|folder, _| {
        !folders_of(folder).any(|above| wholly_unused.binary_search(&above.into()).is_ok())
    });
    for (folder, totals) in folders.clone() {
        for above in folders_of(folder).map(bstr::BStr::new) {
            if folders.get(above).is_some_and(|above| above.unused_files == totals.unused_files) {
                folders.remove(above);
            }
        }
    }
    let in_all = audit.files.len();
    let mut folders: Vec<_> =
        folders.into_iter().filter(|(_, totals)| totals.files < in_all).collect();
    folders.sort_by_key(|(_, totals)| Reverse(totals.unused_bytes));
    tell_some(
        folders.iter().map(|(folder, totals)| format!("  {}: {}", shown(folder), share(totals))),
    );
    if !wholly_unused.is_empty() {
        say!("{} wholly unused: {}", count(wholly_unused.len(), "folder"), some_of(wholly_unused));
    }
}

fn tell_some(mut lines: impl Iterator<Item = String>) {
    lines.by_ref().take(MOST).for_each(|line| say!("{line}"));
    match lines.count() {
        0 => {}
        more => say!("  and {more} more, which --format json lists"),
    }
}

fn share(totals: &Totals) -> String {
    let Totals { files, bytes, unused_files, unused_bytes } = *totals;
    format!("{unused_files} of {}, {} of {}", count(files, "file"), size(unused_bytes), size(bytes))
}

fn size(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}
