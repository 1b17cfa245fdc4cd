//! Programs that would notice a tracer, or that have privileges of their own.

use crate::sandbox::Sandbox;

/// `debugger HOW` takes a child by `traceme`, `attach` or `seize`, and lets it run `cat a`.
const DEBUGGER: &str = r#"
    int main(int count, char **words) {
        int status, ends[2], how = *words[1];
        pipe(ends);
        pid_t child = fork();
        if (!child) {
            if (how == 't' ? ptrace(PTRACE_TRACEME, 0, 0, 0) : read(ends[0], &status, 1) != 1) return 1;
            return execlp("cat", "cat", "a", NULL);
        }
        if (how != 't' && ptrace(how == 'a' ? PTRACE_ATTACH : PTRACE_SEIZE, child, 0, 0)) return 2;
        write(ends[1], "x", 1);
        while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
            if (ptrace(PTRACE_CONT, child, 0, 0)) return 3;
        return status != 0;
    }
"#;

/// Each wait is pelted with a signal. An ignored one must neither end it nor keep it from ending.
const PELTED: &str = r#"
    #include <sys/epoll.h>
    #include <sys/socket.h>
    #include <sys/time.h>
    void handle(int signal) {}
    int main() {
        struct timespec limit = {0, 50000000};
        struct timeval same = {0, 50000};
        struct epoll_event event;
        sigset_t none;
        int poller = epoll_create1(0), ends[2];
        sigemptyset(&none);
        socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
        setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &same, sizeof same);
        signal(SIGALRM, SIG_IGN);
        pid_t parent = getpid(), pelter = fork();
        if (!pelter) while (!kill(parent, SIGALRM) && !kill(parent, SIGWINCH)) usleep(2000);
        if (!pelter) return 0;
        if (epoll_wait(poller, &event, 1, 50) != 0) return 1;
        if (sigtimedwait(&none, 0, &limit) != -1 || errno != EAGAIN) return 2;
        if (read(ends[0], &event, 1) != -1 || errno != EAGAIN) return 3;
        signal(SIGALRM, handle);
        if (epoll_wait(poller, &event, 1, -1) != -1 || errno != EINTR) return 4;
        return kill(pelter, SIGKILL);
    }
"#;

/// Uses names that only a privileged process can know, itself and in a child.
const CONFIDANT: &str = r#"
    int main(int count, char **words) {
        char name[64] = "../private/", test[64] = "RTRACE_TEST=";
        DIR *folder = opendir(name);
        for (struct dirent *it; folder && (it = readdir(folder));)
            if (*it->d_name != '.') strcat(name, it->d_name), strcat(test, it->d_name);
        if (open(name, O_RDONLY) < 0) return 1;
        if (!fork()) execle("/bin/echo", "echo", name, NULL, (char *[]){test, NULL});
        wait(0);
        return count > 1 ? atoi(words[1]) : 0;
    }
"#;

on_both_backends! {
    fn a_debugger_works_and_is_a_gap_only_under_ptrace(project) {
        project.files(&["a"]).c_program("debugger", DEBUGGER);
        let ran = project.record(
            "for how in traceme attach seize; do RTRACE_TEST=$how ./debugger $how; done
             RTRACE_TEST=later cat a",
        );
        assert_eq!(ran.says("4 passed").stdout, "a\n".repeat(4));
        let gaps = if project.backend == "ptrace" { &["debugged"][..] } else { &[] };
        for test in ["traceme", "attach", "seize"] {
            assert_eq!(project.gaps(test), gaps, "{test}");
        }
        assert!(project.gaps("later").is_empty());
    }

    fn what_a_debugged_program_writes_still_leads_to_its_readers(project) {
        project.files(&["a", "b"]).write(".gitignore", "out\n");
        project.c_program("debugger", &DEBUGGER.replace(
            r#""cat", "cat", "a""#,
            r#""sh", "sh", "-c", "sed s/^/x/ a >out""#,
        ));
        project.commit().record(
            "RTRACE_TEST=writer ./debugger traceme; RTRACE_TEST=reader cat out
             RTRACE_TEST=other cat b",
        );
        assert_eq!(project.write("a", "new").sh("rtrace select").lines(), ["reader", "writer"]);
    }

    fn an_ignored_signal_interrupts_nothing(project) {
        project.c_program("pelted", PELTED).sh("./pelted");
        project.record("timeout 60 ./pelted");
    }

    fn a_child_that_asks_not_to_be_traced_is_followed(project) {
        project.files(&["a"]).c_program("shy", r#"
            int main() {
                int status;
                if (!syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0)) return open("a", 0) < 0;
                return wait(&status) < 0 || status;
            }"#);
        project.record("RTRACE_TEST=T ./shy").says("no gaps");
        assert_eq!(project.who("a"), ["T"]);
    }

    fn every_32_bit_call_with_a_path_is_a_gap(project) {
        // `chown32`, `utimensat`, `inotify_add_watch` and `fchmodat2`, and `getpid` for contrast.
        let calls = [212, 320, 292, 452, 20];
        project.c_program("old", r#"
            int main(int count, char **words) {
                long number = atoi(words[1]);
                __asm__ volatile("int $0x80" : "+a"(number) : "b"(-1), "c"(0), "d"(0), "S"(0));
            }"#);
        project.record(&calls.map(|call| format!("RTRACE_TEST={call} ./old {call}")).join("\n"));
        let has_gap = calls.map(|call| project.gaps(&call.to_string()) == ["32-bit"]);
        assert_eq!(has_gap, [true, true, true, true, false]);
    }
}

mod with_tools {
    use super::*;

    /// Leaks if given an argument. Until its end, a thread holds the only pointer to a block.
    const CHECKED: &str = r#"
        #include <fcntl.h>
        #include <pthread.h>
        #include <sanitizer/lsan_interface.h>
        #include <stdlib.h>
        #include <unistd.h>
        int ends[2];
        void *keep(void *unused) {
            char *volatile block = malloc(64);
            write(ends[1], "x", 1);
            for (;;) pause();
        }
        int main(int count, char **words) {
            pthread_t thread;
            pipe(ends), pthread_create(&thread, 0, keep, 0), read(ends[0], &thread, 1);
            if (__lsan_do_recoverable_leak_check()) return 9;
            for (int n = 0; n < 100 * (count - 1); n++) *(volatile char *)malloc(64) = 1;
            return open("a", O_RDONLY) < 0;
        }
    "#;

    on_both_backends! {
        fn a_leak_checker_gives_its_own_verdict_and_leaves_no_gap(project) {
            project.files(&["a"]).write("../checked.c", CHECKED);
            project.sh("gcc -pthread -fsanitize=address -o checked ../checked.c");
            let ran = project.record(
                "RTRACE_TEST=sound ./checked; RTRACE_TEST=leaky ./checked leak || echo $?",
            );
            assert_eq!(ran.says("detected memory leaks").says("no gaps").stdout, "1\n");
            assert_eq!(project.who("a"), ["leaky", "sound"]);
            let outcomes = ["sound", "leaky"].map(|test| project.manifest(test)["outcome"].clone());
            assert_eq!(outcomes, ["passed", "failed"]);
            project.record("unshare --user --map-root-user --pid --fork --mount-proc ./checked");
        }

        fn strace_works_inside_a_test(project) {
            let ran = project.files(&["a"]).record("RTRACE_TEST=T strace -f -e trace=openat cat a");
            assert_eq!(ran.says(r#"openat(AT_FDCWD, "a""#).says("1 passed").stdout, "a\n");
        }
    }
}

mod as_root {
    use super::*;

    /// `$RTRACE-NAME` is a copy of a program with the privilege of that name.
    const PRIVILEGED: &str = "
        mkdir -p ../private; touch ../private/merger-plans
        chown -R 0:7 ../private; chmod 750 ../private
        install -m 4755 confidant $RTRACE-setuid
        install -m 2755 -g 7 confidant $RTRACE-setgid
        echo \"#!$RTRACE-setuid 0\" >$RTRACE-script; chmod 755 $RTRACE-script";

    #[track_caller]
    fn keeps_privileges_and_secrets(project: &Sandbox, set_up: &str, flag: &str, kinds: &[&str]) {
        project.files(&["a"]).c_program("confidant", CONFIDANT);
        let tests = kinds.iter().map(|kind| format!("RTRACE_TEST={kind} rtrace-{kind}; "));
        let ran = project.on_own_host(&format!(
            "{PRIVILEGED}; {set_up}
             as_user rtrace run {flag} -- sh -ec '{}
                 RTRACE_TEST=failing rtrace-setuid 3 || rtrace case plain -- cat a' >../said",
            String::from_iter(tests),
        ));
        assert!(!ran.exits(0).stderr.contains("merger"));
        let said = "../private/merger-plans\n".repeat(kinds.len() + 1) + "a\n";
        assert_eq!(project.sh("cat ../said").stdout, said);
        assert_eq!(project.export().len(), kinds.len() + 2);
        for kind in kinds {
            assert!(!project.manifest(kind).to_string().contains("merger"), "{kind}");
            assert_eq!(project.gaps(kind), ["privileged"], "{kind}");
            assert_eq!(project.manifest(kind)["outcome"], "passed", "{kind}");
        }
        assert_eq!(project.manifest("failing")["outcome"], "failed");
        assert!(project.gaps("plain").is_empty());
        assert_eq!(project.who_owns("a"), ["plain"]);
    }

    on_both_backends! {
        fn a_privileged_program_works_and_is_not_watched(project) {
            // As if through sudo, so that rtrace loads the probes and then becomes the user.
            let set_up = "as_user() { SUDO_UID=54321 SUDO_GID=54321 \"$@\"; }";
            keeps_privileges_and_secrets(project, set_up, "", &["setuid", "setgid", "script"]);
        }

        fn a_privileged_command_is_recorded_to_its_end(project) {
            project.c_program("confidant", CONFIDANT);
            let run = "SUDO_UID=54321 SUDO_GID=54321 rtrace run -- env RTRACE_TEST=T rtrace-setuid 3";
            project.on_own_host(&format!("{PRIVILEGED}; {run}")).exits(3).says("1 failed");
            assert_eq!(project.gaps("T"), ["privileged"]);
        }

        fn root_watches_a_privileged_program(project) {
            project.c_program("confidant", CONFIDANT);
            let run = "rtrace run -- as_user env RTRACE_TEST=T rtrace-setuid";
            project.on_own_host(&format!("{PRIVILEGED}; {run}")).exits(0).says("no gaps");
            assert!(project.manifest("T").to_string().contains("merger-plans"));
        }

        fn a_program_that_cannot_be_read_is_not_watched(project) {
            project.files(&["embedded"]);
            project.c_program("sealed", r#"int main() { return open("embedded", 0) < 0; }"#);
            project.on_own_host(
                "install -m 711 sealed $RTRACE-sealed
                 SUDO_UID=54321 SUDO_GID=54321 rtrace run -- env RTRACE_TEST=T rtrace-sealed",
            ).exits(0);
            let export = project.export();
            assert!(!format!("{export:?}").contains("embedded"));
            assert!(export.iter().all(|test| test["gaps"][0].is_object()), "{export:?}");
        }
    }

    mod with_tools {
        use super::*;

        on_both_backends! {
            fn rtrace_with_file_capabilities_keeps_the_secrets_of_others(project) {
                let set_up = "setcap cap_bpf,cap_perfmon=ep $RTRACE
                              cp confidant $RTRACE-capable
                              setcap cap_dac_read_search=ep $RTRACE-capable
                              printf '#!/bin/sh\\nexec sudo $PWD/confidant' >$RTRACE-sudo
                              chmod 755 $RTRACE-sudo";
                keeps_privileges_and_secrets(project, set_up, "", &["setuid", "capable", "sudo"]);
            }
        }

        #[test]
        fn the_loader_under_sudo_keeps_the_secrets_of_others() {
            keeps_privileges_and_secrets(&Sandbox::on("ebpf"), "", "--sudo", &["setuid"]);
        }
    }
}
