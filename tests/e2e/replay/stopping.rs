//! Ctrl-C, the terminal, and bad input.

use std::os::unix::process::{CommandExt, ExitStatusExt};

use super::{commits, rows, sh, shell, two_cases};
use crate::sandbox::Ran;

#[test]
fn after_ctrl_c_the_same_command_goes_on_and_a_finished_replay_starts_anew() {
    let project = two_cases();
    // The third commit's first run signals the replay's process group, as a terminal would.
    let stop = "echo >> b; echo 'mkdir $OUTSIDE/stopped && kill -INT 0; true' > stop.sh";
    commits(&project, &[("first", "touch stop.sh"), ("a", "echo >> a"), ("b", stop)]);
    let line = "exec rtrace replay --format json --setup 'git log -1 --format=%s >> $OUTSIDE/set-up; sh stop.sh' -- sh test.sh";
    let stopped = Ran::of(shell(&project, line).process_group(0)).says("The same command goes on");
    assert_eq!((stopped.status.signal(), stopped.stdout.as_str()), (Some(2), ""));

    let resumed = sh(&project, line).exits(0).says("resuming after 1 of 2 commits");
    assert_eq!(rows(&resumed.json()), ["a: 2 1 1 0 0", "b: 2 1 1 0 0"]);
    assert_eq!(project.sh("cat ../set-up").lines(), ["first", "a", "b", "b"]);
    sh(&project, line).exits(0).says("replaying 2 commits");
    assert_eq!(project.sh("cat ../set-up").lines()[4..], ["first", "a", "b"]);
}

#[test]
fn a_terminal_gets_a_bar_with_the_time_left_and_a_log_does_not() {
    let project = two_cases();
    commits(&project, &[("first", ""), ("a", "echo >> a")]);
    let replay = "rtrace replay -- sh test.sh";
    let shown =
        sh(&project, &format!("TERM=xterm script -qec 'stty cols 100; {replay}' /dev/null")).stdout;
    assert!(shown.contains("] 1/3, about ") && shown.contains(" left: "), "{shown}");
    let logged = sh(&project, replay).exits(0).says("1/1 ").stderr;
    assert!(!logged.contains(" left") && !logged.contains('\x1b'), "{logged}");
}

#[test]
fn bad_input_is_named_with_its_cure() {
    let project = two_cases();
    let fails = |arguments: &str, message: &str| {
        sh(&project, &format!("rtrace replay {arguments}")).exits(2).says(message);
    };
    fails("-- true", "needs a git repository");
    commits(&project, &[("first", "")]);
    fails("-- true", "only one commit");
    commits(&project, &[("a", "echo >> a"), ("b", "echo >> b")]);
    project.files(&["../taken/mine"]);
    fails("main -- true", "is no range");
    fails("mian..main -- true", "does not know the revision \"mian\"");
    fails("main..main~1 -- true", "older end first");
    fails("--last 0 -- true", "--last");
    fails("--scratch inside -- true", "overlaps the project");
    fails("--scratch ../taken -- true", "has other files in it");
    fails("-o nowhere/page.html -- true", "cannot write the page");
    fails("--last 1 -- no-such-program", "no commit could be recorded");
    fails("--last 1 --setup 'echo no compiler; false' -- true", "ends with:\n    no compiler");
    assert_eq!(project.sh("git status --short --ignored; ls ../taken").stdout, "mine\n");

    sh(&project, "git clone -q --depth 2 file://$PWD ../shallow").exits(0);
    fails("--root ../shallow --last 2 -- true", "git fetch --unshallow");
    let ran = sh(&project, "rtrace replay --root ../shallow --last 1 --format json -- sh test.sh");
    assert_eq!(rows(&ran.exits(0).json()), ["b: 2 1 1 0 0"]);
}
