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

int main(int count, char **words) {
    if (count > 2 && strcmp(words[1], "empty") == 0) {
        run_beside_empty_program(words + 2);
    } else if (count == 3 && strcmp(words[1], "open") == 0) {
        repeat(words[2]);
    } else if (count == 2 && strcmp(words[1], "getppid") == 0) {
        repeat(NULL);
    } else if (count == 3 && strcmp(words[1], "paths") == 0) {
        look_for_distinct_paths(atol(words[2]));
    } else {
        fputs("usage: workload empty COMMAND... | open FILE | getppid | paths COUNT\n", stderr);
        return 2;
    }
    return 0;
}
