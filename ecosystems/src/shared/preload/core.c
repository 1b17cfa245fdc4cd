#define _GNU_SOURCE
#include "core.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma weak program_invocation_name
// Where glibc's loader found the number of arguments. Other C libraries lack it.
extern void *__libc_stack_end OPTIONAL;

#ifndef LIBRARY
#define LIBRARY "/not-libasan.so"
#endif
#define FIRST_REPLY_BYTES 65536

static char folder[PATH_MAX], helper_path[PATH_MAX];
static char program[PATH_MAX];

// This library's entry in LD_PRELOAD. `name` is set to its last slash.
static char *own_entry(char **name) {
    char *entry = variable("LD_PRELOAD");
    for (char *at = entry; at && *at; at++) {
        if (*at == ':' || *at == ' ') entry = at + 1;
        if (after(at, LIBRARY)) {
            *name = at;
            return entry;
        }
    }
    return NULL;
}

const char *file_name(const char *path) {
    for (const char *at = path; *at; at++) {
        if (*at == '/') path = at + 1;
    }
    return path;
}

// In place, since a shell keeps its own idea of the environment.
void stop_preloading(void) {
    char *name = NULL, *entry = own_entry(&name);
    if (!entry) return;
    char *rest = after(name, LIBRARY), *end = rest;
    while (*end) end++;
    bool is_first = entry == variable("LD_PRELOAD");
    for (char *left = copy(entry - !is_first, rest + (is_first && *rest)); left < end; left++) {
        *left = '\0';
    }
    if (*variable("LD_PRELOAD")) return;
    char **kept = environ;
    for (char **each = environ; *each; each++) {
        if (!equal(*each, "LD_PRELOAD=")) *kept++ = *each;
    }
    *kept = NULL;
}

void withdraw(void) {
    stop_preloading();
    unsetenv("RTRACE_SELECTION");
}

static bool ctest_is(long call) {
    long id = 0;
    const char *digit = variable("RTRACE_CTEST");
    for (; digit && *digit >= '0' && *digit <= '9' && id < INT_MAX; digit++) {
        id = id * 10 + (*digit - '0');
    }
    return id && id == syscall(call);
}

bool is_planned_ctest(void) { return ctest_is(SYS_getpid); }

bool find_folder(void) {
    char *name = NULL, *entry = own_entry(&name);
    if (!entry || name - entry > PATH_MAX - 64) return false;
    for (char *end = folder; entry < name;) *end++ = *entry++;
    copy(copy(helper_path, folder), "/rtrace-helper");
    return true;
}

static char **find_arguments(void) {
    if (!&__libc_stack_end || !find_folder()) return NULL;
    // The helper reads GoogleTest's variables too, and must not ask itself.
    if (after(program_invocation_name, folder)) return NULL;

    // Whatever a test starts belongs to that test.
    const char *test = variable("RTRACE_TEST");
    bool in_case = test && *test, in_ctest = variable("RTRACE_CTEST") && !is_planned_ctest();
    if (in_case || in_ctest) stop_preloading();
    if (in_case || (in_ctest && !ctest_is(SYS_getppid))) return NULL;
    char **found = (char **)__libc_stack_end + 1;
    return found[0] == program_invocation_name ? found : NULL;
}

char **arguments(void) {
    static bool known;
    static char **found;
    if (!known) {
        known = true;
        found = find_arguments();
    }
    return found;
}

// Zeroed, and never freed.
static void *allocate(size_t size) {
    long at = syscall(SYS_mmap, 0L, size, (long)(PROT_READ | PROT_WRITE),
                      (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
    return at == -1 ? NULL : (void *)at;
}

static char *read_all(int source) {
    size_t size = FIRST_REPLY_BYTES, used = 0;
    char *text = allocate(size);
    while (text) {
        long count = syscall(SYS_read, source, text + used, size - used - 2);
        if (count == 0) return text;
        if (count < 0 && errno != EINTR) return NULL;
        used += count > 0 ? (size_t)count : 0;
        if (used + 2 == size) {
            long moved = syscall(SYS_mremap, text, size, 2 * size, (long)MREMAP_MAYMOVE);
            text = moved == -1 ? NULL : (char *)moved;
            size *= 2;
        }
    }
    return NULL;
}

char *next(char *text) {
    while (*text) text++;
    return text + 1;
}

char *find(char *from, char tag) {
    for (; from && *from; from = next(from)) {
        if (*from == tag) return from + 1;
    }
    return NULL;
}

static char *run_helper(char *const *command) {
    int ends[2] = {-1, -1};
    if (syscall(SYS_pipe2, ends, O_CLOEXEC)) return NULL;
    long child = syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L);
    if (child == 0) {
        syscall(SYS_dup3, ends[1], STDOUT_FILENO, 0);
        syscall(SYS_execve, helper_path, command, environ);
        syscall(SYS_exit_group, 127);
    }
    syscall(SYS_close, ends[1]);
    char *reply = read_all(ends[0]);
    syscall(SYS_close, ends[0]);
    while (child > 0 && syscall(SYS_wait4, child, NULL, 0, NULL) < 0 && errno == EINTR) {
    }
    return reply;
}

static char **command_of(const char *helper, char *const *words) {
    size_t count = 0;
    while (words[count]) count++;
    char **command = allocate((count + 3) * sizeof *command);
    if (!command || syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1) <= 0) {
        return NULL;
    }
    static char name[PATH_MAX];
    copy(copy(copy(name, folder), "/rtrace-wraps-"), helper);
    command[0] = name;
    command[1] = program;
    for (size_t at = 0; at < count; at++) command[at + 2] = words[at];
    return command;
}

void become(const char *wrapper, char *const *words) {
    char **command = command_of(wrapper, words);
    if (command) syscall(SYS_execve, command[0], command, environ);
}

char *ask(const char *helper, char *const *words) {
    char **command = command_of(helper, words), *reply = command ? run_helper(command) : NULL;
    if (!find(reply, '.')) return NULL;
    report_to(folder);
    for (char *marker = find(reply, 'M'); marker; marker = find(next(marker), 'M')) {
        add(marker);
        send_marker();
    }
    for (char *entry = find(reply, 'E'); entry; entry = find(next(entry), 'E')) putenv(entry);
    for (char *gone = find(reply, 'U'); gone; gone = find(next(gone), 'U')) unsetenv(gone);
    return reply;
}

char **new_words(char *reply) {
    size_t count = 0;
    for (char *word = find(reply, 'A'); word; word = find(next(word), 'A')) count++;
    char **command = count ? allocate((count + 1) * sizeof *command) : NULL;
    if (!command) return NULL;
    count = 0;
    for (char *word = find(reply, 'A'); word; word = find(next(word), 'A')) command[count++] = word;
    return command;
}

void restart(char *reply) {
    char **command = new_words(reply);
    if (command) syscall(SYS_execve, program, command, environ);
}
