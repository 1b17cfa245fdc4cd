//! Which tests an access is charged to.

use std::process::Stdio;

use super::{assert_owns, compile, outcomes};
use crate::sandbox::{Sandbox, binary};

const MARK: &str = r#"
#define MARK(text) access("/dev/null/rtrace/1/" text, F_OK)
#define BEGIN(id) MARK("begin/kind=test/id=" id)
#define END(id) MARK("end/kind=test/outcome=passed/id=" id)
"#;

on_both_backends! {
    fn a_test_inherits_from_its_launcher_and_not_from_its_siblings(project) {
        project.files(&["a", "b", "settings"]);
        project.record("x=$(cat settings); rtrace case A -- cat a; RTRACE_TEST=B cat b");
        assert_eq!(project.who("a"), ["A"]);
        assert_eq!(project.who("b"), ["B"]);
        assert_eq!(project.who("settings"), ["A", "B"]);
        assert!(project.who_owns("settings").is_empty());
        assert_eq!(Vec::from_iter(project.own("A")), ["read a"]);
    }

    fn a_command_that_names_no_test_is_one(project) {
        project.files(&["a"]).rtrace(&["run", "--", "cat", "a"]).exits(0).says("whole command is one test");
        assert_eq!(outcomes(project), ["cat a passed"]);
        assert_eq!(project.who("a"), ["cat a"]);
    }

    fn repeats_give_every_access_and_the_worst_outcome(project) {
        project.files(&["a", "b"]);
        project.record("rtrace case A -- cat a missing || rtrace case A -- cat b");
        assert_eq!(outcomes(project), ["A failed"]);
        assert_owns(project, "A", &["read a", "read b"]);
    }

    fn what_a_test_starts_belongs_to_it_whatever_its_environment(project) {
        project.files(&["a", "b"]);
        project.record("rtrace case A -- sh -ec 'env -i cat a; rtrace case inner -- cat b'");
        assert_eq!(outcomes(project), ["A passed"]);
        assert_owns(project, "A", &["read a", "read b"]);
    }

    fn a_test_inherits_from_the_pipe_that_feeds_it(project) {
        project.files(&["input"]).record("cat input | sort | rtrace case A -- cat");
        assert_eq!(project.who("input"), ["A"]);
    }

    fn an_orphan_still_belongs_to_its_test(project) {
        project.files(&["late"]).sh("mkfifo ../go ../done");
        project.script("orphan", "read x <../go; cat late; echo >../done");
        project.record("rtrace case A -- setsid -f ./orphan; echo >../go; read x <../done");
        assert_eq!(project.who_owns("late"), ["A"]);
    }

    fn a_child_that_outlives_its_test_is_also_charged_to_the_running_one(project) {
        project.files(&["late"]).sh("mkfifo ../go ../done");
        project.script("worker", "read x <../go; cat late; echo >../done");
        project.record("rtrace case A -- sh -c './worker &'
                        rtrace case B -- sh -c 'echo >../go; read x <../done'; rtrace case C -- true");
        assert_eq!(project.who("late"), ["A", "B"]);
    }

    fn parallel_tests_keep_their_own_files(project) {
        project.sh("for n in $(seq 12); do echo >$n; done");
        project.record("seq 12 | xargs -P 6 -I N rtrace case N -- cat N");
        for number in 1..=12 {
            assert_eq!(project.who(&number.to_string()), [number.to_string()]);
        }
    }

    fn two_tests_that_read_one_file_in_turn_both_own_it(project) {
        project.files(&["shared"]);
        compile(project, "suite", "", &[MARK, r#"int main() {
            BEGIN("A"); close(open("shared", O_RDONLY)); access("no", F_OK); END("A");
            BEGIN("B"); close(open("shared", O_RDONLY)); access("no", F_OK); END("B");
        }"#].concat());
        project.record("./suite");
        assert_eq!(project.who_owns("shared"), ["A", "B"]);
        assert_eq!(project.who_owns("no"), ["A", "B"]);
    }

    fn tests_that_overlap_on_threads_are_all_charged(project) {
        project.files(&["shared", "after"]);
        compile(project, "suite", "-pthread", &[MARK, r#"
            pthread_barrier_t step;
            void *pool(void *_) { close(open("shared", O_RDONLY)); }
            void *second(void *_) {
                BEGIN("B"); pthread_barrier_wait(&step); pthread_barrier_wait(&step);
                open("after", O_RDONLY); END("B");
            }
            int main() {
                pthread_t b, worker;
                pthread_barrier_init(&step, 0, 2);
                BEGIN("before"); END("before");
                BEGIN("A"); pthread_create(&b, 0, second, 0); pthread_barrier_wait(&step);
                pthread_create(&worker, 0, pool, 0); pthread_join(worker, 0);
                END("A"); pthread_barrier_wait(&step); pthread_join(b, 0);
            }"#].concat());
        project.record("./suite");
        assert_eq!(project.who("shared"), ["A", "B"]);
        assert_eq!(project.who_owns("shared"), ["A", "B"]);
        assert_eq!(project.who_owns("after"), ["B"]);
    }

    fn a_worker_forked_in_one_test_is_charged_to_each_test_that_it_serves(project) {
        project.files(&["shared"]);
        compile(project, "suite", "", &[MARK, r#"
            int ask[2], answer[2]; char byte;
            void work() { write(ask[1], "x", 1); read(answer[0], &byte, 1); }
            int main() {
                pipe(ask); pipe(answer);
                BEGIN("A");
                if (!fork()) {
                    close(ask[1]);
                    while (read(ask[0], &byte, 1)) { open("shared", O_RDONLY); write(answer[1], "x", 1); }
                    return 0;
                }
                work(); END("A");
                BEGIN("B"); work(); END("B");
            }"#].concat());
        project.record("./suite");
        assert_eq!(project.who("shared"), ["A", "B"]);
    }

    fn a_library_that_is_already_loaded_counts_for_each_test_that_opens_it(project) {
        compile(project, "libx.so", "-shared -fPIC", "int x;");
        compile(project, "suite", "-ldl", &[MARK, r#"int main() {
            BEGIN("before"); END("before");
            BEGIN("A"); if (!dlopen("./libx.so", RTLD_NOW)) return 1; END("A");
            BEGIN("B"); if (!dlopen("./libx.so", RTLD_NOW)) return 1; END("B");
        }"#].concat());
        project.record("./suite");
        assert_eq!(project.who("libx.so"), ["A", "B"]);
        // ptrace sees only syscalls, so there the second test has it from the floor.
        let owners: &[&str] = if project.backend == "ebpf" { &["A", "B"] } else { &["A"] };
        assert_eq!(project.who_owns("libx.so"), owners);
    }

    fn a_file_that_set_up_maps_counts_for_the_tests(project) {
        project.files(&["db.sqlite"]);
        compile(project, "suite", "", &[MARK, r#"int main() {
            char *db = mmap(0, 1, PROT_READ, MAP_SHARED, open("db.sqlite", O_RDWR), 0);
            BEGIN("A"); if (*db != 'd') return 1; END("A");
        }"#].concat());
        project.record("./suite");
        assert_eq!(project.who("db.sqlite"), ["A"]);
    }

    fn two_runs_at_once_see_only_their_own_tree_and_both_are_stored(project) {
        project.files(&["a", "b", "outsider"]).sh("mkfifo ../ready-a ../ready-b ../go-a ../go-b");
        let runs = ["a", "b"].map(|name| {
            let script = format!("echo >../ready-{name}; read x <../go-{name}; cat {name}");
            let mut run = project.command(binary());
            run.args(["run", "--", "rtrace", "case", name, "--", "sh", "-ec", &script]);
            run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        });
        project.sh("timeout 120 cat ../ready-a ../ready-b outsider; echo >../go-a; echo >../go-b");
        assert!(runs.map(|mut run| run.wait().unwrap().success()) == [true, true]);
        assert_eq!(project.who("a"), ["a"]);
        assert_eq!(project.who("b"), ["b"]);
        assert!(project.who("outsider").is_empty());
    }
}
