//! Whatever happens to a run, the index opens, finished tests are whole, and every loss is a gap.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use super::{accesses, compile, text, wait_until};
use crate::sandbox::{Sandbox, binary};

/// Each test reads two files of its own. The suite never ends, and says who it is after one test.
const ENDLESS: &str = "while :; do
    n=$((n + 1)); RTRACE_TEST=$0-$n cat first/$((n % 9)) second/$((n % 9))
    if test $n = 1; then echo $$ > ../runner.new; mv ../runner.new ../runner; fi; done";

/// Kills rtrace and the runner in turn, each after a seeded random time.
fn kill_at_random(project: &Sandbox, rounds: u32) {
    project
        .sh("mkdir first second; for n in $(seq 0 8); do echo $n | tee first/$n second/$n; done");
    let (mut random, mut stored) = (fastrand::Rng::with_seed(10), 0);
    let runner = project.folder.path().join("runner");
    for round in 0..rounds {
        let mut run = project.command(binary());
        run.args(["run", "--", "sh", "-c", ENDLESS, &round.to_string()]);
        run.env("TMPDIR", project.folder.path()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut run = run.process_group(0).spawn().unwrap();
        wait_until("the runner has started", || runner.exists());
        std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
        if round % 2 == 1 {
            project.sh("kill -9 $(cat ../runner)");
            // This lands while the index is sealed or rewritten.
            std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
        }
        run.kill().unwrap();
        run.wait().unwrap();
        project.sh("kill -9 $(cat ../runner) || true");
        std::fs::remove_file(&runner).unwrap();

        let tests =
            project.sh("rtrace show --format json").json()["tests"].as_array().unwrap().len();
        assert!(tests >= std::mem::replace(&mut stored, tests), "round {round} lost tests");
    }
    let tests = project.export();
    let passed = Vec::from_iter(tests.iter().filter(|test| test["outcome"] == "passed"));
    assert!(passed.len() > rounds as usize / 4);
    for test in passed.into_iter().filter(|test| test["gaps"] == serde_json::json!([])) {
        let number: u32 = text(&test["id"]).split_once('-').unwrap().1.parse().unwrap();
        let read = ["first", "second"]
            .map(|it| accesses(test).contains_key(&format!("{it}/{}", number % 9)));
        assert_eq!(read, [true; 2], "{test}");
    }
}

/// What a test touched, or else that it always runs.
#[track_caller]
fn assert_read_or_selected(project: &Sandbox, test: &str, paths: usize) {
    let read = project.own(test).iter().filter(|access| access.starts_with("read data/")).count();
    assert!(read == paths || !project.gaps(test).is_empty(), "{test} read {read} of {paths}");
}

on_both_backends! {
    fn kill_9_at_100_random_moments(project) {
        kill_at_random(project, 100);
    }

    fn ten_thousand_processes_and_a_thousand_threads(project) {
        project.sh("mkdir data; cd data; seq 0 9999 | xargs touch");
        compile(project, "crowd", "-pthread", r#"
            #include <sys/wait.h>
            pthread_barrier_t all;
            void *touch(void *number) {
                char path[32];
                sprintf(path, "data/%ld", (long)number);
                return (void *)(long)close(open(path, O_RDONLY));
            }
            void *together(void *number) { pthread_barrier_wait(&all); return touch(number); }
            int main(int count, char **words) {
                static pthread_t threads[1000];
                pthread_barrier_init(&all, NULL, 1000);
                for (long at = 0; count == 1 && at < 10000; at++) {
                    if (!fork()) _exit(!!touch((void *)at));
                    if (at >= 20) wait(NULL);
                }
                while (wait(NULL) > 0) {}
                for (long at = 0; count > 1 && at < 1000; at++) pthread_create(threads + at, NULL, together, (void *)at);
                for (long at = 0; count > 1 && at < 1000; at++) pthread_join(threads[at], NULL);
            }"#);
        project.record("rtrace case processes -- ./crowd; rtrace case threads -- ./crowd of-threads").says("no gaps");
        assert_read_or_selected(project, "processes", 10_000);
        assert_read_or_selected(project, "threads", 1000);
    }

    fn a_symlink_loop_is_a_dependency_on_its_links(project) {
        project.sh("ln -s b a; ln -s a b; ln -s self self");
        project.suite("rtrace case A -- sh -c '! cat a self/x'");
        assert_eq!(project.selected_after("rm b; echo > b"), ["A"]);
    }

    fn a_fifo_a_device_and_a_huge_sparse_file_are_never_read(project) {
        project.sh("mkfifo pipe; truncate -s 100G huge; ln -s /dev/zero endless");
        let script = "echo > pipe & rtrace case A -- head -c1 pipe endless; rtrace case B -- head -c1 huge";
        project.record(script).says("no fingerprint for huge");
        assert_eq!(project.selected(&[]), ["B"]);
    }

    fn a_file_that_is_replaced_as_it_is_hashed_has_the_state_that_was_seen_or_none(project) {
        project.sh("head -c 20000000 /dev/zero > big; cp big ../old; echo >> big; cp big ../new; cp ../old big");
        let mut churn = project.command("sh");
        let line = "while :; do for it in new old; do cp ../$it ../next; mv ../next big; done; done";
        let mut churn = churn.args(["-c", line]).spawn().unwrap();
        project.record("for n in $(seq 20); do RTRACE_TEST=$n wc -c big > ../size-$n; done");
        churn.kill().unwrap();
        churn.wait().unwrap();
        project.sh("sleep 0.2; cp ../old ../last; mv ../last big");
        for test in project.selected(&["--skipped"]) {
            assert_eq!(project.sh(&format!("cat ../size-{test}")).stdout, "20000000 big\n");
        }
        assert_eq!(project.export().len(), 20);
    }

    fn no_value_from_the_environment_reaches_the_index(project) {
        const SECRET: &str = "hunter2-5f1c9a7e";
        project.write("rtrace.toml", "environment = ['TOKEN']\n").write("test_a.py", "def test_a(): pass");
        let run = "rtrace run -- sh -c 'rtrace case A -- env; env > made; cat made; python3 -m pytest'";
        project.sh(&format!("export TOKEN={SECRET} OTHER={SECRET}; {run}"));
        let index = std::fs::read(project.root.join(".rtrace/index")).unwrap();
        let (mut rest, mut plain) = (&index[24..], Vec::new());
        while let Some((head, tail)) = rest.split_first_chunk::<20>() {
            let packed;
            (packed, rest) = tail.split_at(u32::from_le_bytes(head[4..8].try_into().unwrap()) as usize);
            plain.extend(zstd::decode_all(packed).unwrap());
        }
        let plain = String::from_utf8_lossy(&plain);
        assert!(plain.contains("TOKEN") && !plain.contains(SECRET));
    }
}

mod ebpf {
    use super::*;

    #[test]
    fn a_ring_that_is_too_small_loses_nothing_silently() {
        let project = Sandbox::on("ebpf");
        project.sh("mkdir data; cd data; seq 5000 | xargs touch");
        let script = "for n in 1 2 3; do RTRACE_TEST=$n cat data/*; sleep 0.1; done";
        project.rtrace(&["run", "--ring-size", "64", "--", "sh", "-c", script]).exits(0);
        for test in project.export() {
            assert_read_or_selected(&project, text(&test["id"]), 5000);
        }
    }
}

#[test]
fn what_is_past_a_limit_is_refused_under_a_memory_cap() {
    let project = Sandbox::new();
    project.files(&["a"]).record("rtrace case A -- cat a");
    for (huge, command, why) in [
        ("../big", "who a --index ../big", "4 GiB"),
        ("report.xml", "learn report.xml --changed a", "256 MiB"),
        ("rtrace.toml", "select", "1 MiB"),
    ] {
        let line = format!(
            "cp .rtrace/index {huge}; truncate -s 100G {huge}; ulimit -v 300000; rtrace {command}"
        );
        project.try_sh(&line).exits(2).says(why);
    }
    project
        .try_sh("rm rtrace.toml; ulimit -v 600000; rtrace select --changed - < /dev/zero")
        .exits(2)
        .says("64 MiB");
}
