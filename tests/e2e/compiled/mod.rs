//! Selection below the file: classes in the JVM, and functions in native programs.

mod classes;
mod functions;
mod java_builds;
mod machine_code;
mod native_runners;
mod native_state;
mod transparency;

use crate::sandbox::Sandbox;

const IS_X86: bool = cfg!(target_arch = "x86_64");
/// With it, a function starts with an instruction that a call through a pointer must land on.
const BRANCH_PROTECTION: &str =
    if IS_X86 { "-fcf-protection" } else { "-mbranch-protection=standard" };

/// What a shell line selects, by the last words of the tests' IDs.
#[track_caller]
fn after(project: &Sandbox, change: &str) -> String {
    let ids = project.selected_after(change);
    let mut names = Vec::from_iter(ids.iter().filter_map(|id| id.rsplit([' ', '#', '.']).next()));
    names.sort_unstable();
    names.join(" ")
}

/// The names that the tests of a shell line print after `ran `, sorted.
#[track_caller]
fn names_run(project: &Sandbox, line: &str) -> String {
    let ran = project.sh(line);
    eprintln!("{line}\n{}", ran.stderr);
    let names = ran.stdout.lines().filter_map(|it| Some(it.split_once("ran ")?.1.trim()));
    Vec::from_iter(std::collections::BTreeSet::from_iter(names.filter(|it| !it.contains(' '))))
        .join(" ")
}

#[track_caller]
fn record(project: &Sandbox, detail: &str, command: &str) -> crate::sandbox::Ran {
    project.write(".gitignore", "out/\ntarget/\n").commit();
    let ran = project.sh(&format!("rtrace run --strict --replace --detail {detail} -- {command}"));
    project.selects_nothing();
    ran
}
