//! `rtrace replay`, on small histories.

mod compiled;
mod history;
mod needed;
mod page;
mod stopping;

use std::process::Command;

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox};

/// A shell line, with a cache folder of the sandbox's own and a name for git.
fn shell(project: &Sandbox, line: &str) -> Command {
    let mut command = project.command("sh");
    command.args(["-ec", line]).env("XDG_CACHE_HOME", project.folder.path().join("cache"));
    command.env("OUTSIDE", project.folder.path());
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "test");
        command.env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
    }
    command
}

fn sh(project: &Sandbox, line: &str) -> Ran {
    Ran::of(&mut shell(project, line))
}

/// Commits each shell line's changes, under its subject.
#[track_caller]
fn commits(project: &Sandbox, steps: &[(&str, &str)]) {
    for (subject, change) in steps {
        let line =
            format!("git init -q -b main; {change}\ngit add -A; git commit -qm \"$SUBJECT\"");
        Ran::of(shell(project, &line).env("SUBJECT", subject)).exits(0);
    }
}

#[track_caller]
fn replay(project: &Sandbox, arguments: &str) -> Value {
    sh(project, &format!("rtrace replay --format json {arguments}")).exits(0).json()
}

/// Each commit as its subject and its tests, selected, needed, misses and suspects.
fn rows(report: &Value) -> Vec<String> {
    let row = |commit: &Value| {
        let counts = ["tests", "selected", "needed", "misses", "suspects"];
        let counts = counts.map(|key| commit[key].as_u64().unwrap().to_string()).join(" ");
        let status = commit["status"].as_str().filter(|status| *status != "measured");
        format!("{}: {}", commit["subject"].as_str().unwrap(), status.unwrap_or(&counts))
    };
    report["commits"].as_array().unwrap().iter().map(row).collect()
}

/// The tests `a` and `b` each want an `ok` in the file of their name.
fn two_cases() -> Sandbox {
    let project = Sandbox::new();
    project.write("a", "ok\n").write("b", "ok\n").write(
        "test.sh",
        "failed=0
         for name in a b; do rtrace case $name -- grep -q ok $name || failed=1; done
         exit $failed",
    );
    project
}
