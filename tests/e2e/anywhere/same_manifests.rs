//! Random programs of file operations give the same manifests under both backends.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Takes its steps as arguments: an operation and two paths each. Prints how each one ended.
const INTERPRETER: &str = r#"
    #define ON(name, call) if (!strcmp(step[0], name)) return (void *)(long)((call) < 0 ? errno : 0)
    int folder = AT_FDCWD;
    int list(int opened) { char names[4096]; return getdents64(opened, names, sizeof names); }
    void *perform(void *words) {
        char **step = words, *a = step[1], *b = step[2], text[256];
        struct stat status;
        struct statx extended;
        unsigned long long how[3] = {O_RDONLY};
        ON("read", openat(folder, a, O_RDONLY));
        ON("read2", syscall(SYS_openat2, folder, a, how, sizeof how));
        ON("nofollow", open(a, O_RDONLY | O_NOFOLLOW));
        ON("update", openat(folder, a, O_RDWR | O_CREAT, 0644));
        ON("append", write(open(a, O_WRONLY | O_APPEND), "x", 1));
        ON("create", creat(a, 0644));
        ON("exclusive", open(a, O_WRONLY | O_CREAT | O_EXCL, 0644));
        ON("stat", fstatat(folder, a, &status, 0));
        ON("lstat", lstat(a, &status));
        ON("statx", statx(folder, a, 0, STATX_BASIC_STATS, &extended));
        ON("access", access(a, X_OK));
        ON("readlink", readlinkat(folder, a, text, sizeof text));
        ON("list", list(openat(folder, a, O_RDONLY | O_DIRECTORY)));
        ON("mkdir", mkdirat(folder, a, 0755));
        ON("rmdir", rmdir(a));
        ON("unlink", unlinkat(folder, a, 0));
        ON("rename", renameat(folder, a, AT_FDCWD, b));
        ON("link", link(a, b));
        ON("symlink", symlink(a, b));
        ON("chmod", chmod(a, 0755));
        ON("truncate", truncate(a, 1));
        ON("chdir", chdir(a));
        int opened = open(a, O_PATH | O_DIRECTORY);
        ON("anchor", opened < 0 ? -1 : (folder = opened));
        abort();
    }
    int main(int count, char **words) {
        for (char **step = words + 1; *step; step += 4) {
            pthread_t thread;
            void *result = 0;
            int status;
            if (!strcmp(*step, "here")) result = perform(step + 1);
            else if (!strcmp(*step, "thread"))
                pthread_create(&thread, 0, perform, step + 1), pthread_join(thread, &result);
            else if (!fork()) _exit((long)perform(step + 1));
            else wait(&status), result = (void *)(long)WEXITSTATUS(status);
            printf("%ld\n", (long)result);
        }
    }
"#;

const OPERATIONS: &str = "read read read2 nofollow update append create exclusive stat lstat statx \
    access readlink list mkdir rmdir unlink rename link symlink chmod truncate chdir anchor";
/// None has a `..` that could lead out of the project, wherever it starts.
const PATHS: &str = "a b d d/a d/e d/e/a ./a to_a to_d to_d/a to_d/e dangling new d/new e a/x";

fn step() -> impl Strategy<Value = String> {
    let one_of = |words: &'static str| select(Vec::from_iter(words.split_whitespace()));
    let path = || (one_of(PATHS), prop::bool::weighted(0.2));
    let path =
        || path().prop_map(|(path, whole)| [if whole { "$PWD/" } else { "" }, path].concat());
    (one_of("here here here thread child"), one_of(OPERATIONS), path(), path())
        .prop_map(|(place, operation, a, b)| format!("{place} {operation} {a} {b}"))
}

/// The collector looks at the disk a moment after each call, and assumes the worst where the run
/// has changed it since. Holding rtrace until the steps are done makes that moment the same.
/// On a busy machine, its scan of the tree has to end first.
const HOLD_RTRACE: &str = r#"
    while grep -qsx baseline /proc/$PPID/task/*/comm; do :; done
    trap 'kill -CONT $PPID' EXIT
    kill -STOP $PPID
    while grep -h ^State: /proc/$PPID/task/*/status | grep -qv stopped; do :; done
"#;

/// What the steps printed, and each test's gaps and accesses with their fingerprints.
fn record(project: &Sandbox, backend: &str, script: &str) -> (String, Vec<Value>) {
    project.sh("find . -mindepth 1 -delete; ln -s a to_a; ln -s d to_d; ln -s new dangling");
    project.files(&["a", "b", "d/a", "d/e/a"]).commit();
    let script = format!("{HOLD_RTRACE}{script}");
    let ran = project.rtrace(&["run", "--backend", backend, "--", "sh", "-ec", &script]).exits(0);
    let mut lines = Vec::new();
    for test in project.export() {
        lines.push(json!([test["id"], test["outcome"], test["gaps"]]));
        lines.extend(test["files"].as_array().unwrap().iter().map(|it| json!([test["id"], it])));
    }
    (ran.stdout, lines)
}

mod ebpf {
    use super::*;

    #[test]
    fn and_ptrace_agree_on_random_programs() {
        let tools = Sandbox::new();
        let interpreter = tools.c_program("steps", INTERPRETER).root.join("steps");
        let (interpreter, project) = (interpreter.display(), Sandbox::new());
        let config = Config {
            rng_seed: RngSeed::Fixed(1),
            cases: 24,
            max_shrink_iters: 200,
            failure_persistence: None,
            ..Config::default()
        };
        let tests = prop::collection::vec(prop::collection::vec(step(), 1..16), 1..4);
        let outcome = TestRunner::new(config).run(&tests, |tests| {
            let lines = tests.iter().enumerate();
            let script: String = lines
                .map(|(n, it)| format!("RTRACE_TEST={n} '{interpreter}' {}\n", it.join(" ")))
                .collect();
            let (results, by_ebpf) = record(&project, "ebpf", &script);
            let (traced_results, by_ptrace) = record(&project, "ptrace", &script);
            prop_assert_eq!(results.lines().count(), tests.concat().len());
            prop_assert_eq!(results, traced_results);
            let only = |these: &[Value], those: &[Value]| -> Vec<String> {
                these.iter().filter(|it| !those.contains(it)).map(Value::to_string).collect()
            };
            prop_assert!(by_ebpf.len() >= tests.len());
            prop_assert!(
                by_ebpf == by_ptrace,
                "only eBPF: {:?}, only ptrace: {:?}",
                only(&by_ebpf, &by_ptrace),
                only(&by_ptrace, &by_ebpf)
            );
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{failure:?}"));
    }
}
