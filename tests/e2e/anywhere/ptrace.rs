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
    assert!(project.gaps("T").contains(&"debugged".into()));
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

#[test]
fn a_kernel_that_does_not_describe_a_stop_is_still_traced() {
    let project = Sandbox::on("ptrace");
    project.files(&["a"]).c_program(
        "older",
        r#"
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        int main(int count, char **words) {
            long open = 5;
            if (count == 1) {
        #ifdef __x86_64__
                __asm__ volatile("int $0x80" : "+a"(open) : "b"(0), "c"(0));
        #endif
                return 0;
            }
            struct sock_filter rules[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 3),
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16),
                BPF_JUMP(BPF_JMP | BPF_JEQ, PTRACE_GET_SYSCALL_INFO, 0, 1),
                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EIO),
                BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
            };
            struct sock_fprog filter = {6, rules};
            if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter)) return 99;
            return execvp(words[1], words + 1);
        }"#,
    );
    project.sh("./older rtrace run -- sh -ec 'RTRACE_TEST=T cat a; RTRACE_TEST=U ./older'");
    assert_eq!(project.who_owns("a"), ["T"]);
    let foreign = Vec::from_iter(cfg!(target_arch = "x86_64").then_some("32-bit"));
    assert_eq!([project.gaps("T"), project.gaps("U")], [vec![], foreign]);
}

mod as_root {
    use super::*;

    #[test]
    fn a_setuid_program_works_below_root_in_a_plain_container() {
        let ran = Sandbox::on("ptrace").on_own_host(
            "install -m 4755 /usr/bin/id $RTRACE-id
             setpriv --bounding-set=-sys_admin,-sys_ptrace rtrace run -- as_user rtrace-id -u",
        );
        assert_eq!(ran.exits(0).says("gaps in 1 test").stdout, "0\n");
    }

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
