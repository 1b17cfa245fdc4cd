//! What only the ptrace backend has to cope with.

use crate::sandbox::Sandbox;

#[test]
fn an_ordinary_run_draws_no_warning() {
    let project = Sandbox::on("ptrace");
    let ran = project.files(&["a"]).record("cat a | cat & wait; exec cat a");
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
}

#[test]
fn a_run_inside_a_run_takes_over_its_command() {
    let project = Sandbox::on("ptrace");
    project.files(&["a"]).record("RTRACE_TEST=T rtrace run --index ../inner -- cat a");
    assert_eq!(project.gaps("T"), ["debugged"]);
    assert_eq!(project.sh("rtrace who --index ../inner a").lines(), ["T"]);
}

#[test]
fn the_tests_go_on_when_the_helper_is_killed() {
    let project = Sandbox::on("ptrace");
    project.files(&["a"]).script(
        "killer",
        r#"tracer() { sed -n 's/^TracerPid:\t//p' /proc/$$/status; }
           helper=$(tracer)
           test "$helper" -gt 0 && kill -9 "$helper"
           while test "$(tracer)" != 0; do :; done
           cat a"#,
    );
    assert_eq!(project.record("RTRACE_TEST=T ./killer").stdout, "a\n");
}

#[test]
fn a_container_that_refuses_to_copy_memory_is_still_traced() {
    let project = Sandbox::on("ptrace");
    project.files(&["a"]).refusing("process_vm_readv");
    project.sh("./no_process_vm_readv rtrace run -- env RTRACE_TEST=T cat a").says("no gaps");
    assert_eq!(project.who("a"), ["T"]);
}

mod as_root {
    use super::*;

    #[test]
    fn a_process_that_hides_its_memory_has_a_gap() {
        let project = Sandbox::on("ptrace");
        project.files(&["a"]).c_program(
            "shy",
            r#"int main() { return prctl(PR_SET_DUMPABLE, 0) || open("a", O_RDONLY) < 0; }"#,
        );
        project.on_own_host("as_user rtrace run -- env RTRACE_TEST=T ./shy").exits(0);
        assert_eq!(project.gaps("T"), ["unreadable-path"]);
    }
}

mod with_tools {
    use super::*;

    #[test]
    fn a_run_under_strace_is_refused_with_its_cause() {
        let project = Sandbox::on("ptrace");
        let ran = project.try_sh("strace -f -o /dev/null rtrace run -- touch ran").exits(125);
        ran.says("rtrace is itself being traced");
        assert!(!project.root.join("ran").exists());
    }
}
