// The benchmark's loops, and its yardstick: a command run beside an empty eBPF program.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void require(int holds, const char *what) {
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

// The program reads nothing, and is detached when the command exits.
static void run_beside_empty_program(char **command) {
    struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    static union bpf_attr load, attach;
    load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    load.insn_cnt = 2;
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "Dual MIT/GPL";
    long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    require(program >= 0, "cannot load the empty program");
    attach.raw_tracepoint.name = (uintptr_t) "sys_exit";
    attach.raw_tracepoint.prog_fd = program;
    long link = syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof attach);
    require(link >= 0 && fcntl(link, F_SETFD, 0) == 0, "cannot attach the empty program");
    execvp(command[0], command);
    require(0, command[0]);
}

// Prints the seconds that one turn takes. With no file, a turn is a getppid.
static void repeat(const char *file) {
    double start = seconds(), elapsed;
    long turns = 0;
    do {
        for (int turn = 0; turn < 1000; turn++, turns++) {
            if (file) {
                require(close(open(file, O_RDONLY)) == 0, file);
            } else {
                syscall(SYS_getppid);
            }
        }
    } while ((elapsed = seconds() - start) < 0.2);
    printf("%e\n", elapsed / turns);
}

// One process for each core looks for its share of `count` files that are not there.
static void look_for_distinct_paths(long count) {
    long workers = sysconf(_SC_NPROCESSORS_ONLN);
    for (long worker = 0; worker < workers; worker++) {
        pid_t child = fork();
        require(child >= 0, "fork");
        if (child == 0) {
            for (long number = worker; number < count; number += workers) {
                char path[32];
                snprintf(path, sizeof path, "missing-%ld", number);
                access(path, F_OK);
            }
            _exit(0);
        }
    }
    while (wait(NULL) > 0) {
    }
}

// Reads 1,800 files of one shared set, and 200 others that its number picks.
static void run_test(long tenths, long test) {
    const long sets = 5 * tenths, shared = 1800, own = 200, others = 20000 * tenths - sets * shared;
    uint64_t random = test;
    for (long at = 0; at < shared + own; at++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        long file = at < shared ? test % sets * shared + at : sets * shared + (long)(random >> 33) % others;
        char path[64];
        snprintf(path, sizeof path, "data/%ld/%ld.txt", file / 200, file);
        require(close(open(path, O_RDONLY)) == 0, path);
    }
}

// Each test is a process, as under CTest or nextest.
static void run_suite(char *program, char *tenths, long part, long parts) {
    for (long test = part; test < 2500 * atol(tenths); test += parts) {
        char name[64], number[32];
        snprintf(name, sizeof name, "RTRACE_TEST=test-%ld", test);
        snprintf(number, sizeof number, "%ld", test);
        if (fork() == 0) {
            execve(program, (char *[]){program, "test", tenths, number, NULL}, (char *[]){name, NULL});
            require(0, program);
        }
        int status;
        require(wait(&status) > 0 && status == 0, name);
    }
}

int main(int count, char **words) {
    if (count > 2 && strcmp(words[1], "empty") == 0) {
        run_beside_empty_program(words + 2);
    } else if (count == 3 && strcmp(words[1], "open") == 0) {
        repeat(words[2]);
    } else if (count == 2 && strcmp(words[1], "getppid") == 0) {
        repeat(NULL);
    } else if (count == 3 && strcmp(words[1], "paths") == 0) {
        look_for_distinct_paths(atol(words[2]));
    } else if (count == 5 && strcmp(words[1], "suite") == 0) {
        run_suite(words[0], words[2], atol(words[3]), atol(words[4]));
    } else if (count == 4 && strcmp(words[1], "test") == 0) {
        run_test(atol(words[2]), atol(words[3]));
    } else {
        fputs("usage: workload empty COMMAND... | open FILE | getppid | paths COUNT\n"
              "       workload suite TENTHS PART PARTS | test TENTHS NUMBER\n", stderr);
        return 2;
    }
    return 0;
}
