//! The man pages and shell completions.

use std::fs;

use regex::Regex;

use crate::sandbox::{Sandbox, repository};

#[test]
fn every_command_in_the_help_has_a_man_page() {
    let project = Sandbox::new();
    project.rtrace(&["manuals", "share"]).exits(0);
    let help = project.rtrace(&["--help"]).exits(0).stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap().lines();
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = Vec::from_iter(names.filter(|name| !["", "help"].contains(name)));
    assert!(names.contains(&"run"), "{help}");
    for name in names {
        let page = project.root.join(format!("share/man/man1/rtrace-{name}.1"));
        assert!(fs::read_to_string(page).unwrap().contains(".SH SYNOPSIS"), "{name}");
    }
}

#[test]
fn bash_completes_a_flags_values() {
    let project = Sandbox::new();
    project.rtrace(&["manuals", "share"]).exits(0);
    let script = ". share/bash-completion/completions/rtrace
                  COMP_WORDS=(rtrace run --backend p) COMP_CWORD=3
                  _rtrace rtrace p --backend; echo ${COMPREPLY[@]}";
    assert_eq!(project.write("try", script).sh("bash try").lines(), ["ptrace"]);
}

#[test]
fn a_place_that_cannot_be_written_is_named() {
    let project = Sandbox::new();
    project.files(&["taken"]).rtrace(&["manuals", "taken"]).exits(2).says("\"taken\"");
}

/// What depends on the machine: a run's time, the backend, and the number of Python's own files.
const VARYING: &str = r" in [0-9]+\.[0-9]+s$| with (ebpf|ptrace):|, [0-9]+ outside,";

/// Each `console` block starts in a new copy of `examples/shop`.
#[test]
fn the_examples_in_the_manual_print_what_they_show() {
    let varying = Regex::new(VARYING).unwrap();
    let plain = |line: &str| varying.replace_all(line, "(varies)").into_owned();
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|page| page.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|it| it == "md"));
    let mut commands = 0;
    for page in pages.chain([repository().join("README.md")]) {
        for block in fs::read_to_string(&page).unwrap().split("```console").skip(1) {
            let project = Sandbox::new();
            let shop = repository().join("examples/shop");
            project.sh(&format!(
                "cp -r '{}/.' .; rm -rf .rtrace; echo __pycache__ > .gitignore",
                shop.display()
            ));
            project.commit();
            for step in block.split("```").next().unwrap().split("\n$ ").skip(1) {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                let printed = project.sh(&format!("exec 2>&1; {command}")).stdout;
                let mut lines = printed.lines().map(plain);
                for line in shown.lines() {
                    assert!(
                        lines.any(|it| it == plain(line)),
                        "{page:?} shows {line:?}, not\n{printed}"
                    );
                }
                commands += 1;
            }
        }
    }
    assert!(commands > 10);
}

#[test]
fn progress_shows_on_a_terminal_and_not_in_a_log() {
    let project = Sandbox::new();
    project.record("rtrace case A -- true");
    // A lock on the index makes the merge wait.
    project.write("hold.py", "import fcntl, time\nfile = open('.rtrace/index', 'r+')\nfcntl.lockf(file, fcntl.LOCK_EX, 1)\nprint(flush=True)\ntime.sleep(3)");
    let merge = "rtrace merge .rtrace/index -o ../merged";
    for (command, shows) in [
        (format!("TERM=xterm script -qec '{merge}' /dev/null"), true),
        (format!("{merge} 2>&1"), false),
    ] {
        let printed = project.sh(&format!("python3 hold.py | {{ read held; {command}; }}")).stdout;
        assert_eq!(printed.contains("rtrace: merging ("), shows, "{printed}");
    }
}
