//! What the tracer cannot follow is a named gap, on the tests that it could touch and no others.

use super::{assert_owns, compile};
use crate::sandbox::Sandbox;

/// Opens `a` through a ring. It succeeds only if the open did.
const IO_URING: &str = r#"
#include <linux/io_uring.h>
int main() {
    struct io_uring_params p = {0};
    int ring = syscall(SYS_io_uring_setup, 1, &p), both = PROT_READ | PROT_WRITE;
    if (ring < 0) { perror("io_uring_setup"); return 1; }
    char *queues = mmap(0, 4096, both, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = mmap(0, sizeof *entry, both, MAP_SHARED, ring, IORING_OFF_SQES);
    *entry = (struct io_uring_sqe){.opcode = IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = (long)"a"};
    *(unsigned *)(queues + p.sq_off.tail) = 1;
    syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, 0, 0);
    return ((struct io_uring_cqe *)(queues + p.cq_off.cqes))->res < 0;
}"#;

/// One test reads many files while rtrace is stopped.
const FLOOD: &str =
    r#"rtrace case flood -- sh -c "kill -STOP $PPID; cat many/*; kill -CONT $PPID""#;

fn many_files(project: &Sandbox) {
    project.sh("mkdir many; cd many; seq 5000 | xargs touch");
}

on_both_backends! {
    fn a_32_bit_call_from_a_64_bit_program_is_a_gap(project) {
        compile(project, "old", "-no-pie", r#"int main() {
            int result;
            asm volatile("int $0x80" : "=a"(result) : "a"(5), "b"("a"), "c"(0) : "memory");
            return result < 0;
        }"#);
        project.files(&["a"]).record("rtrace case A -- ./old; rtrace case B -- cat a").says("gaps in 1 test");
        assert_eq!(project.gaps("A"), ["32-bit"]);
        assert!(project.gaps("B").is_empty());
    }

    fn a_32_bit_program_is_a_gap(project) {
        project.files(&["a"]).write("old.s", r#"
            .globl _start
            _start: mov $5, %eax; mov $name, %ebx; xor %ecx, %ecx; int $0x80
                    shr $31, %eax; mov %eax, %ebx; mov $1, %eax; int $0x80
            name: .asciz "a"
        "#);
        project.sh("gcc -m32 -nostdlib -static -o old old.s");
        project.record("rtrace case A -- ./old");
        assert_owns(project, "A", &["exec old"]);
        assert_eq!(project.gaps("A"), ["32-bit"]);
    }

    fn an_open_through_io_uring_is_a_gap(project) {
        compile(project, "ring", "", IO_URING);
        project.files(&["a"]).record("rtrace case A -- ./ring; rtrace case B -- cat a");
        assert_eq!(project.gaps("A"), ["io-uring"]);
        assert!(project.gaps("B").is_empty());
    }

    fn a_script_that_is_run_by_descriptor_is_a_gap(project) {
        compile(project, "launch", "", r#"int main(int n, char **words) {
            return fexecve(open("script", O_RDONLY), words, environ);
        }"#);
        project.script("script", "").record("rtrace case A -- ./launch");
        assert_eq!(project.gaps("A"), ["unresolved-path"]);
    }

    fn a_path_too_deep_or_too_long_is_recorded_or_a_gap(project) {
        compile(project, "descend", "", r#"int main(int n, char **words) {
            for (int depth = atoi(words[2]); depth; depth--) {
                mkdir(words[1], 0755);
                if (chdir(words[1])) return 1;
            }
            return open("leaf", n > 3 ? O_CREAT : O_RDONLY, 0644) < 0;
        }"#);
        let long = "x".repeat(200);
        for (name, depth) in [("d", 20), ("e", 400), (&long, 30)] {
            project.sh(&format!("./descend {name} {depth} make"));
            project.record(&format!("rtrace case A -- ./descend {name} {depth}; rtrace case B -- true"));
            let leaf = format!("read {}leaf", format!("{name}/").repeat(depth));
            let recorded = project.own("A").contains(&leaf);
            assert!(recorded || depth > 20 && project.gaps("A") == ["unreadable-path"], "{depth}");
            assert!(project.gaps("B").is_empty());
        }
    }

    fn strict_fails_a_passing_run_with_a_gap_and_keeps_other_statuses(project) {
        let run = |script: &str| project.rtrace(&["run", "--strict", "--", "sh", "-c", script]);
        let gap = "test -e /dev/null/rtrace/1/gap/message=blind";
        run("true").exits(0);
        run(&format!("{gap}; true")).exits(125).says("blind");
        run(&format!("{gap}; exit 3")).exits(3);
    }
}

mod a_stopped_collector {
    use super::*;

    #[test]
    fn ebpf() {
        let project = Sandbox::on("ebpf");
        many_files(&project);
        let ran = project.rtrace(&["run", "--ring-size", "256", "--", "sh", "-ec", FLOOD]);
        ran.exits(0).says("events lost. A larger --ring-size");
        assert_eq!(project.gaps("flood"), ["lost-events"]);
    }

    /// The helper keeps a backlog.
    #[test]
    fn ptrace() {
        let project = Sandbox::on("ptrace");
        many_files(&project);
        project.record(FLOOD).says("no gaps");
        let own = project.own("flood");
        assert_eq!(own.iter().filter(|access| access.starts_with("read many/")).count(), 5000);
    }
}
