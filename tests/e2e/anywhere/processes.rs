//! Threads, signals and job control behave as they do untraced.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::sandbox::{Sandbox, binary};

/// Starts a recording of a script, and returns once that has printed a line.
fn start(project: &Sandbox, script: &str) -> Child {
    let mut command = project.command(binary());
    command.process_group(0);
    command.args(["run", "--", "sh", "-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut rtrace = command.stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(rtrace.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    rtrace
}

on_both_backends! {
    fn threads_and_their_children_are_followed(project) {
        project.files(&["0", "1", "2", "3", "4", "5", "6", "7"]).c_program("threads", r#"
            void *work(void *number) {
                char line[] = "cat 0", name[] = "4";
                line[4] += (long)number, name[0] += (long)number;
                return (void *)(long)(system(line) || open(name, O_RDONLY) < 0);
            }
            int main() {
                pthread_t threads[4];
                void *failed = 0;
                for (long n = 0; n < 4; n++) pthread_create(threads + n, 0, work, (void *)n);
                for (int n = 0; n < 4 && !failed; n++) pthread_join(threads[n], &failed);
                return failed != 0;
            }"#);
        project.record("RTRACE_TEST=T ./threads").says("no gaps");
        let own = project.own("T");
        assert!((0..8).all(|number| own.contains(&format!("read {number}"))), "{own:?}");
    }

    fn a_thread_that_outlives_the_first_is_followed(project) {
        project.files(&["a"]).c_program("orphan", r#"
            void *work(void *first) {
                pthread_join((pthread_t)first, 0);
                exit(open("a", O_RDONLY) < 0);
            }
            int main() {
                pthread_t thread;
                pthread_create(&thread, 0, work, (void *)pthread_self());
                pthread_exit(0);
            }"#);
        project.record("RTRACE_TEST=T ./orphan").says("1 passed").says("no gaps");
        assert_eq!(project.who("a"), ["T"]);
    }

    fn a_child_of_vfork_is_followed_before_and_after_its_exec(project) {
        project.files(&["before", "after"]).c_program("spawner", r#"
            int main() {
                int status;
                if (!vfork()) open("before", O_RDONLY), execlp("cat", "cat", "after", NULL), _exit(9);
                return wait(&status) < 0 || status;
            }"#);
        assert_eq!(project.record("RTRACE_TEST=T ./spawner").stdout, "after\n");
        assert_eq!([project.who("before"), project.who("after")], [["T"], ["T"]]);
    }

    fn an_exec_from_a_thread_keeps_the_test_and_its_status(project) {
        project.files(&["a", "b"]).script("next", "cat a; exit 7").c_program("swap", r#"
            void *work(void *unused) { execl("./next", "next", NULL); exit(9); }
            int main() {
                pthread_t thread;
                pthread_create(&thread, 0, work, 0);
                for (;;) access("b", F_OK);
            }"#);
        project.try_sh("rtrace run -- env RTRACE_TEST=T ./swap").exits(7).says("no gaps");
        assert!(project.own("T").is_superset(&["exec next".into(), "read a".into()].into()));
        assert_eq!(project.manifest("T")["outcome"], "failed");
    }

    fn signals_arrive_with_their_sender_and_value(project) {
        project.c_program("signals", r#"
            volatile int sum;
            void add(int signal, siginfo_t *about, void *context) {
                if (about->si_pid == getpid()) sum += about->si_value.sival_int;
            }
            int main() {
                int signals[] = {SIGUSR1, SIGTRAP, SIGTSTP, SIGCONT, SIGRTMIN + 3};
                struct sigaction action = {.sa_sigaction = add, .sa_flags = SA_SIGINFO};
                for (int n = 0; n < 5; n++) {
                    sigaction(signals[n], &action, 0);
                    sigqueue(getpid(), signals[n], (union sigval){1 << n});
                }
                printf("%d\n", sum);
                fflush(stdout);
                raise(SIGRTMIN + 4);
            }"#);
        let ran = project.rtrace(&["run", "--", "./signals"]);
        assert_eq!(ran.stdout, "31\n");
        assert_eq!(ran.status.signal(), Some(nix::libc::SIGRTMIN() + 4));
    }

    fn a_stopped_child_stays_stopped_until_it_is_continued(project) {
        project.files(&["a"]).c_program("jobs", r#"
            int main() {
                int status, ends[2];
                pipe2(ends, O_NONBLOCK);
                pid_t child = fork();
                if (!child) raise(SIGSTOP), write(ends[1], "x", 1), execlp("cat", "cat", "a", NULL);
                if (waitpid(child, &status, WUNTRACED) != child || !WIFSTOPPED(status)) return 1;
                if (system("true") || read(ends[0], &status, 1) > 0) return 2;
                kill(child, SIGCONT);
                return waitpid(child, &status, 0) != child || status;
            }"#);
        assert_eq!(project.record("RTRACE_TEST=T ./jobs").stdout, "a\n");
        assert_eq!(project.who("a"), ["T"]);
    }

    fn children_killed_while_they_fork_do_not_hang_the_run(project) {
        project.c_program("killer", r#"
            int main() {
                prctl(PR_SET_CHILD_SUBREAPER, 1);
                for (int round = 0; round < 100; round++) {
                    pid_t child = fork();
                    if (!child) for (;;) if (!fork()) _exit(0); else wait(0);
                    usleep(round * 20);
                    kill(child, SIGKILL);
                    while (wait(0) > 0) {}
                }
            }"#);
        project.record("RTRACE_TEST=T ./killer").says("1 passed");
    }

    fn a_process_that_exits_while_a_thread_forks_does_not_hang_the_run(project) {
        project.c_program("quitter", r#"
            void *work(void *unused) { for (;;) if (!fork()) _exit(0); }
            int main() {
                for (int round = 0; round < 200; round++) {
                    pthread_t thread;
                    if (!fork()) pthread_create(&thread, 0, work, 0), usleep(round * 5), _exit(0);
                    wait(0);
                }
            }"#);
        // The pipe closes only when every descendant has ended.
        project.record("./quitter | timeout 60 cat");
    }

    fn a_signal_to_rtrace_reaches_the_command(project) {
        let mut rtrace = start(project, "trap 'exit 42' TERM; echo; while :; do sleep 0.05; done");
        kill(Pid::from_raw(rtrace.id() as i32), Signal::SIGTERM).unwrap();
        assert_eq!(rtrace.wait().unwrap().code(), Some(42));
    }

    fn the_whole_job_can_be_suspended_and_resumed(project) {
        let mut rtrace = start(project.files(&["a"]), "echo; read go; RTRACE_TEST=T cat a");
        let job = Pid::from_raw(rtrace.id() as i32);
        killpg(job, Signal::SIGTSTP).unwrap();
        let stopped = WaitStatus::Stopped(job, Signal::SIGTSTP);
        assert_eq!(waitpid(job, Some(WaitPidFlag::WUNTRACED)), Ok(stopped));
        killpg(job, Signal::SIGCONT).unwrap();
        rtrace.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert_eq!(rtrace.wait_with_output().unwrap().stdout, b"a\n");
        assert_eq!(project.who("a"), ["T"]);
    }

    fn the_tests_go_on_when_rtrace_is_killed(project) {
        project.files(&["a"]);
        let mut rtrace = start(project, "echo; read go; for n in 1 2 3; do cat a; done");
        let mut input = rtrace.stdin.take().unwrap();
        rtrace.kill().unwrap();
        assert_eq!(rtrace.wait().unwrap().signal(), Some(9));
        input.write_all(b"\n").unwrap();
        assert_eq!(std::io::read_to_string(rtrace.stdout.unwrap()).unwrap(), "a\na\na\n");
    }

    fn a_daemon_keeps_working_after_the_run(project) {
        project.files(&["a"]).sh("mkfifo ../ask ../answer");
        let ran = project.record(
            "setsid sh -c 'read go <../ask; exec >../answer; cat a' >/dev/null 2>&1 &",
        );
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
        assert_eq!(project.sh("timeout 60 sh -c 'echo >../ask; cat ../answer'").stdout, "a\n");
    }

    fn a_signal_to_the_whole_job_arrives_once(project) {
        // It prints how many of one signal came before another, which rtrace alone was sent.
        project.c_program("counter", r#"
            int main() {
                sigset_t both;
                sigemptyset(&both), sigaddset(&both, SIGUSR1), sigaddset(&both, SIGUSR2);
                sigprocmask(SIG_BLOCK, &both, 0);
                for (int count = 0;;) {
                    dprintf(1, "%d\n", count);
                    if (sigwaitinfo(&both, 0) == SIGUSR1) count++;
                    else if (count) return count;
                }
            }"#);
        let mut rtrace = start(project, "exec ./counter");
        let job = Pid::from_raw(rtrace.id() as i32);
        let mut lines = BufReader::new(rtrace.stdout.take().unwrap()).lines();
        kill(job, Signal::SIGUSR2).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), "0");
        // Two that are pending at once would merge, so rtrace waits until the first has arrived.
        kill(job, Signal::SIGSTOP).unwrap();
        waitpid(job, Some(WaitPidFlag::WUNTRACED)).unwrap();
        killpg(job, Signal::SIGUSR1).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), "1");
        kill(job, Signal::SIGUSR2).unwrap();
        kill(job, Signal::SIGCONT).unwrap();
        assert_eq!(rtrace.wait().unwrap().code(), Some(1));
    }

    fn rtrace_stops_with_its_command_and_goes_on_with_it(project) {
        for continued in ["job", "rtrace", "command"] {
            let mut rtrace = start(project, "echo $$ >../id; echo; kill -STOP $$; exit 7");
            let job = Pid::from_raw(rtrace.id() as i32);
            let stopped = WaitStatus::Stopped(job, Signal::SIGSTOP);
            assert_eq!(waitpid(job, Some(WaitPidFlag::WUNTRACED)), Ok(stopped));
            match continued {
                "job" => killpg(job, Signal::SIGCONT).unwrap(),
                "rtrace" => kill(job, Signal::SIGCONT).unwrap(),
                _ => drop(project.sh("kill -CONT $(cat ../id)")),
            }
            assert_eq!(rtrace.wait().unwrap().code(), Some(7), "{continued}");
        }
    }
}
