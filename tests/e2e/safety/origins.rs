//! An inferred origin hides no change.

mod built;
mod languages;
mod native;
mod places;

use crate::sandbox::Sandbox;

const MAIN: &str = "int main(void) { return 0; }\n";

/// Each of these programs in `out` is a test of its own name.
#[track_caller]
fn record_programs(project: &Sandbox, build: &str, names: &str) {
    project.files(&["README.md"]).write(".gitignore", "out/\n.ninja_*\n");
    let tests = format!("for name in {names}; do rtrace case $name -- out/$name; done");
    project.write("run.sh", tests).commit().sh(build);
    project.sh("rtrace run --replace -- sh -e run.sh");
    project.selects_nothing();
}

/// Each row has a shell line, and the tests that it selects before any build.
#[track_caller]
fn each_selects(project: &Sandbox, rows: &[(&str, &str)]) {
    let selected = |change: &str| {
        let mut names = project.selected_after(change);
        names.sort_unstable();
        names.join(" ")
    };
    let rows = rows.iter().chain(&[("echo 1 >> README.md", "")]);
    let wrong = rows.map(|(change, wanted)| (change, wanted, selected(change)));
    assert_eq!(Vec::from_iter(wrong.filter(|(_, wanted, got)| *wanted != got)), []);
}

/// A shell line that makes an archive whose one function gives this number.
fn archive(path: &str, number: u32) -> String {
    format!(
        "mkdir -p out $(dirname {path}); echo 'int rate(void) {{ return {number}; }}' > out/rate.c
         gcc -c out/rate.c -o out/rate.o; ar rcs {path} out/rate.o; rm out/rate.*"
    )
}
