//! The command behaves as it does without rtrace.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{outcomes, wait_for_manifest, wait_until};
use crate::sandbox::{Sandbox, binary};

/// Runs a shell line on a new terminal.
fn on_terminal(project: &Sandbox, line: &str) -> std::process::Command {
    let mut script = project.command("script");
    script.env("SHELL", "/bin/sh").args(["-qec", line, "/dev/null"]).stdin(Stdio::piped());
    script.stdout(Stdio::piped());
    script
}

on_both_backends! {
    fn the_exit_code_is_the_commands(project) {
        for code in [0, 1, 125, 255] {
            project.rtrace(&["run", "--", "sh", "-c", &format!("exit {code}")]).exits(code);
        }
    }

    fn death_by_signal_is_passed_on(project) {
        for signal in [9, 11, 13, 15, 40] {
            let ran = project.rtrace(&["run", "--", "sh", "-c", &format!("kill -{signal} $$")]);
            assert_eq!(ran.status.signal(), Some(signal), "{}", ran.stderr);
        }
    }

    fn streams_and_arguments_are_untouched(project) {
        let ran = project.sh(r#"echo in | rtrace run -- sh -c 'cat; printf "[%s]" "$@"; echo err >&2' - '' --help -- 'a b'"#);
        assert_eq!(ran.stdout, "in\n[][--help][--][a b]");
        assert!(ran.stderr.starts_with("err\n"));
    }

    fn descriptors_signal_state_and_limits_are_those_of_the_caller(project) {
        let look = "sh -c 'ls /proc/$$/fd; umask; ulimit -n; id; exec grep -E \"^Sig(Blk|Ign)\" /proc/self/status'";
        let setting = "trap '' HUP PIPE; umask 027; exec 7</dev/null <&-";
        let plain = project.sh(&format!("{setting}; {look}"));
        assert_eq!(project.sh(&format!("{setting}; rtrace run -- {look}")).stdout, plain.stdout);
    }

    fn the_environment_loses_nothing(project) {
        let traced = project.sh("rtrace run -- env").lines();
        let lost = project.sh("env").lines().into_iter().find(|line| !traced.contains(line));
        assert_eq!(lost, None);
    }

    fn the_command_has_the_terminal(project) {
        let line = "rtrace run -- sh -ec 'test -t 0; test -t 1; read x </dev/tty; echo got $x'";
        let mut script = on_terminal(project, line).spawn().unwrap();
        let mut keyboard = script.stdin.take().unwrap();
        keyboard.write_all(b"typed\n").unwrap();
        let output = script.wait_with_output().unwrap();
        assert!(output.status.success());
        assert!(String::from_utf8_lossy(&output.stdout).contains("got typed"));
    }

    fn ctrl_c_keeps_finished_tests_and_the_earlier_manifest_of_the_running_one(project) {
        project.files(&["a", "old"]).record("rtrace case B -- cat old");
        project.script("slow", "touch ../waiting; exec sleep 600");
        project.script("suite", "rtrace case A -- cat a; rtrace case B -- ./slow");
        let mut script = on_terminal(project, "exec rtrace run -- ./suite").spawn().unwrap();
        let mut keyboard = script.stdin.take().unwrap();
        wait_for_manifest(project, "A");
        wait_until("the second test runs", || project.root.join("../waiting").exists());
        keyboard.write_all(b"\x03").unwrap();
        let output = script.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130));
        assert!(String::from_utf8_lossy(&output.stdout).contains("interrupted"));
        assert_eq!(outcomes(project), ["A passed", "B passed"]);
        assert_eq!(project.who("old"), ["B"]);
    }

    fn sigterm_reaches_the_command_which_decides_how_to_end(project) {
        project.script("suite", "trap 'exit 7' TERM; touch ../waiting; while :; do sleep 0.05; done");
        let mut run = project.command(binary());
        let mut run = run.args(["run", "--", "./suite"]).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the command runs", || project.root.join("../waiting").exists());
        kill(Pid::from_raw(run.id() as i32), Signal::SIGTERM).unwrap();
        assert_eq!(run.wait().unwrap().code(), Some(7));
    }

    fn a_daemon_neither_holds_up_the_run_nor_suffers_from_its_end(project) {
        project.files(&["a"]).sh("mkfifo ../go");
        project.script("daemon", "timeout 120 cat ../go && cp a ../copied");
        project.record("rtrace case A -- setsid -f ./daemon >/dev/null 2>&1");
        assert_eq!(outcomes(project), ["A passed"]);
        project.sh("timeout 120 sh -c 'echo >../go'");
        wait_until("the daemon has worked", || project.root.join("../copied").exists());
    }
}

#[test]
fn case_alone_only_runs_the_command() {
    let project = Sandbox::new();
    assert_eq!(
        project.try_sh("rtrace case A -- sh -c 'echo $RTRACE_TEST; exit 3'").exits(3).stdout,
        "A\n"
    );
    project.rtrace(&["case", "A", "--", "no-such-program"]).exits(127);
    project.rtrace(&["case", "", "--", "true"]).exits(125).says("ID is empty");
    assert!(!project.root.join(".rtrace").exists());
}
