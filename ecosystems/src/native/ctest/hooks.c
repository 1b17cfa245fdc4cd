// Inside ctest: asks rtrace for a plan before the tests, and for their verdicts after them.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../shared/preload/core.h"

static bool awaits_log;
// Where ctest started, while its plan waits until it has read the project's scripts.
static char first_folder[PATH_MAX];

static void prepare_for_tests(void) {
    awaits_log = is_planned_ctest();
    if (awaits_log && variable("RTRACE_CTEST_CASES")) {
        unsetenv("RTRACE_CTEST_CASES");
        unsetenv("RTRACE_SELECTION");
    } else {
        withdraw();
        unsetenv("RTRACE_CTEST");
    }
}

__attribute__((constructor)) static void start(void) {
    char **words = arguments();
    if (!words || !words[0]) return;
    if (!equal(file_name(words[0]), "ctest") && !equal(file_name(words[0]), "ctest3")) return;
    int saved = errno;
    char *reply = variable("RTRACE_CTEST") ? NULL : ask("ctest", words);
    restart(reply);
    if (!find(reply, 'D') || syscall(SYS_getcwd, first_folder, sizeof first_folder) < 0) {
        prepare_for_tests();
    }
    errno = saved;
}

static void plan_late(void) {
    long here = syscall(SYS_openat, AT_FDCWD, ".", O_PATH | O_CLOEXEC);
    if (here >= 0 && !syscall(SYS_chdir, first_folder)) {
        restart(ask("ctest", arguments()));
        syscall(SYS_fchdir, here);
    }
    syscall(SYS_close, here);
    *first_folder = '\0';
    prepare_for_tests();
}

// ctest looks for its costs between its scripts and its first test. A script that discovers tests
// has by then stored them, and will not run again.
EXPORTED int access(const char *path, int mode) {
    if (*first_folder && equal(file_name(path), "CTestCostData.txt")) plan_late();
    return (int)syscall(SYS_faccessat, AT_FDCWD, path, mode);
}

// ctest gives its log its name once the last test has ended, wherever the build folder is.
EXPORTED int rename(const char *from, const char *to) {
    static int (*original)(const char *, const char *);
    if (!original) original = hidden("rename");
    int result = original ? original(from, to) : (int)syscall(SYS_renameat, AT_FDCWD, from, AT_FDCWD, to);
    const char *rest = awaits_log && !result ? after(file_name(to), "LastTest") : NULL;
    if (rest && (*rest == '.' || *rest == '_')) {
        char *const words[] = {(char *)to, NULL};
        ask("ctest-log", words);
    }
    return result;
}
