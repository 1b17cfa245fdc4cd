// Inside ctest: asks rtrace for a plan before the tests, and for their verdicts after them.

#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../preload/core.h"

static bool awaits_log;

static const char *file_name(const char *path) {
    for (const char *at = path; *at; at++) {
        if (*at == '/') path = at + 1;
    }
    return path;
}

__attribute__((constructor)) static void start(void) {
    char **words = arguments();
    if (!words || !words[0]) return;
    if (!equal(file_name(words[0]), "ctest") && !equal(file_name(words[0]), "ctest3")) return;
    int saved = errno;
    if (!variable("RTRACE_CTEST")) restart(ask("ctest", words));
    awaits_log = is_planned_ctest();
    if (awaits_log && variable("RTRACE_CTEST_CASES")) {
        unsetenv("RTRACE_CTEST_CASES");
        unsetenv("RTRACE_SELECTION");
    } else {
        withdraw();
        unsetenv("RTRACE_CTEST");
    }
    errno = saved;
}

// ctest gives its log its name once the last test has ended, wherever the build folder is.
EXPORTED int rename(const char *from, const char *to) {
    static int (*original)(const char *, const char *);
    if (!original) original = hidden("rename");
    int result = original ? original(from, to) : (int)syscall(SYS_rename, from, to);
    const char *rest = awaits_log && !result ? after(file_name(to), "LastTest") : NULL;
    if (rest && (*rest == '.' || *rest == '_')) {
        char *const words[] = {(char *)to, NULL};
        ask("ctest-log", words);
    }
    return result;
}
