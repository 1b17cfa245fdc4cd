//! Breakpoints change nothing that a program does.

use super::{BRANCH_PROTECTION, after};
use crate::sandbox::Sandbox;

const PROGRAM: &str = r#"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEPT __attribute__((noinline))
#include "many.h"

static pthread_barrier_t together;
static volatile int traps;

KEPT int in_handler(void) { return 11; }
KEPT int in_child(int n) { return n + 12; }
KEPT int before_crash(int n) { return n + 13; }
KEPT int never(int n) { return n + 14; }
KEPT double mixes(int a, double b, long c, float d) { return a + b * c - d; }
static void on_trap(int signal) { traps += in_handler() + signal; }
static void *race(void *sum) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_barrier_wait(&together);
    for (unsigned at = 0; at < sizeof many / sizeof *many; at++) *(long *)sum += many[at](at);
    return NULL;
}

int main(int count, char **words) {
    (void)words;
    signal(SIGTRAP, on_trap);
    raise(SIGTRAP);
    raise(SIGTRAP);
    pthread_t threads[4];
    long sums[4] = {0};
    pthread_barrier_init(&together, NULL, 4);
    for (int at = 0; at < 4; at++) pthread_create(&threads[at], NULL, race, &sums[at]);
    for (int at = 0; at < 4; at++) pthread_join(threads[at], NULL);
    int status;
    if (!fork()) _exit(in_child(count));
    wait(&status);
    printf("%d %ld %ld %d %d %g\n", traps, sums[0], sums[3], status, wait(NULL), mixes(count, 2.5, 3, 0.25));
    fflush(stdout);
    if (!fork()) raise(SIGKILL + before_crash(count) * !count);
    wait(&status);
    printf("%d\n", status);
}
"#;

/// It passes the widest vectors that the processor has.
const VECTORS: &str = r#"
#ifdef __aarch64__
#include <arm_sve.h>
#include <sys/auxv.h>
#define WIDE __attribute__((noipa, target("+sve")))
#define HAS_WIDE (getauxval(AT_HWCAP) & HWCAP_SVE)
WIDE long sum(svbool_t lanes, svint64_t all) { return svaddv(lanes, all); }
WIDE int differs(void) { return sum(svptrue_b64(), svdup_s64(3)) != 3 * svcntd(); }
#else
#define WIDE __attribute__((noipa, target("avx")))
#define HAS_WIDE __builtin_cpu_supports("avx")
typedef double Four __attribute__((vector_size(32)));
WIDE double sum(Four all) { return all[0] + all[3]; }
WIDE int differs(void) { return sum((Four){1, 0, 0, 2}) != 3; }
#endif
__attribute__((noipa)) double half(double n) { return n / 2; }
int main(void) { return half(3) != 1.5 || (HAS_WIDE && differs()); }
"#;

on_both_backends! {
    fn a_breakpoint_keeps_the_vector_registers(project) {
        project.write("main.c", VECTORS).sh("gcc -O2 main.c -o out");
        let ran = project.sh("rtrace run -- rtrace case a -- ./out");
        assert!(!ran.stderr.contains("file level"), "{}", ran.stderr);
    }
}

mod with_tools {
    use super::*;

    #[test]
    fn threads_forks_crashes_handlers_and_sanitizers_behave_as_untraced() {
        let project = Sandbox::new();
        let functions = (0..500).map(|at| format!("int f{at}(int n) {{ return n * {at}; }}\n"));
        let names = String::from_iter((0..500).map(|at| format!("f{at},")));
        let many = format!("{}int (*many[])(int) = {{{names}}};\n", String::from_iter(functions));
        project
            .write("many.h", many)
            .write("main.c", PROGRAM)
            .write(".gitignore", "out\n")
            .commit();
        for flags in ["-O0 -no-pie", &format!("-O2 {BRANCH_PROTECTION}"), "-O0 -fsanitize=address"]
        {
            let plain = project
                .sh(&format!("rtrace build -- gcc -g {flags} -pthread main.c -o out; ./out"));
            let traced = project.sh("rtrace run --detail functions -- rtrace case a -- ./out");
            assert_eq!(traced.stdout, plain.stdout, "{flags}");
            assert!(!traced.stderr.contains("file level"), "{}", traced.stderr);
            for (old, tests) in [("11", "a"), ("12", "a"), ("13", "a"), ("14", "")] {
                assert_eq!(
                    after(&project, &format!("sed -i s/{old}/99/ main.c")),
                    tests,
                    "{flags}: {old}"
                );
            }
        }
    }
}
