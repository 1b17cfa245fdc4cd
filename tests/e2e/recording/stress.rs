//! Whatever happens to a run, the index opens, finished tests are whole, and every loss is a gap.

use std::fs;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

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
        fs::remove_file(&runner).unwrap();

        let tests =
            project.sh("rtrace show --format json").json()["tests"].as_array().unwrap().len();
        assert!(tests >= std::mem::replace(&mut stored, tests), "round {round} lost tests");
    }
    let tests = project.export();
    let is_whole = |test: &&Value| test["outcome"] == "passed" && test["gaps"] == json!([]);
    let whole = Vec::from_iter(tests.iter().filter(is_whole));
    assert!(whole.len() > rounds as usize / 4);
    for test in whole {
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
        project.sh("head -c 20000000 /dev/zero > ../old; cp ../old ../new; echo >> ../new; cp ../old big");
        let put = |state: &str| {
            let beside = |name| project.root.with_file_name(name);
            fs::copy(beside(state), beside("next")).unwrap();
            fs::rename(beside("next"), project.root.join("big")).unwrap();
        };
        // The last test waits until the file is left alone, so it must get a fingerprint.
        let script = "measure() { RTRACE_TEST=$1 wc -c big > ../size-$1; }
            for n in $(seq 20); do measure $n; done; echo; read calm || measure calm";
        let mut run = project.command(binary());
        run.args(["run", "--", "sh", "-ec", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut run = run.spawn().unwrap();
        let mut output = run.stdout.take().unwrap();
        let race = std::thread::spawn(move || output.read_exact(&mut [0]).unwrap());
        while !race.is_finished() {
            ["new", "old"].into_iter().for_each(put);
        }
        // This closes the script's input.
        assert!(run.wait().unwrap().success());
        assert_eq!(project.export().len(), 21);
        for (state, size) in [("old", "20000000 big\n"), ("new", "20000001 big\n")] {
            put(state);
            let skipped = project.selected(&["--skipped"]);
            assert_eq!(skipped.contains(&"calm".into()), state == "old", "{state}: {skipped:?}");
            for test in skipped {
                assert_eq!(project.sh(&format!("cat ../size-{test}")).stdout, size, "{test}");
            }
        }
    }

    fn no_value_from_the_environment_reaches_the_index(project) {
        const SECRET: &str = "hunter2-5f1c9a7e";
        project.write("rtrace.toml", "environment = ['TOKEN']\n").write("test_a.py", "def test_a(): pass");
        let run = "rtrace run -- sh -c 'rtrace case A -- env; env > made; cat made; python3 -m pytest'";
        project.sh(&format!("export TOKEN={SECRET} OTHER={SECRET}; {run}"));
        let plain = project.unpacked_index();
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
        let tests = project.export();
        assert!(!tests.is_empty());
        for test in tests {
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
