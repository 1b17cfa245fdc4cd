//! The man pages and shell completions.

use std::fs;

use crate::sandbox::Sandbox;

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
