//! What only the ptrace backend has to cope with.

use crate::sandbox::Sandbox;

#[test]
fn an_ordinary_run_draws_no_warning() {
    let project = Sandbox::on("ptrace");
    let ran = project.files(&["a"]).record("cat a | cat & wait; exec cat a");
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
}

#[test]
fn a_run_inside_a_run_is_refused_with_its_cause() {
    let project = Sandbox::on("ptrace");
    let ran = project.try_sh("rtrace run -- rtrace run --index ../inner -- touch ran").exits(125);
    ran.says("rtrace is itself being traced");
    assert!(!project.root.join("ran").exists());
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
    fn a_leak_checker_draws_a_warning_whose_cure_works() {
        let project = Sandbox::on("ptrace");
        project.write("clean.c", "int main() {}").sh("gcc -fsanitize=address -o clean clean.c");
        project.rtrace(&["run", "--", "./clean"]).says("set ASAN_OPTIONS=detect_leaks=0");
        let cured = project.sh("ASAN_OPTIONS=detect_leaks=0 rtrace run -- ./clean");
        assert!(!cured.stderr.contains("warning"), "{}", cured.stderr);
    }
}
