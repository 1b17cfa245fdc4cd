// Inside `meson test`: asks rtrace for a plan before the tests, and for their verdicts after them.

#define _GNU_SOURCE
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../shared/preload/core.h"

static long planned_in;
static char **command;

static bool is_meson(const char *path) {
    return equal(file_name(path), "meson") || equal(file_name(path), "meson.py");
}

// The first word is Python.
__attribute__((constructor)) static void start(void) {
    char **words = arguments();
    if (!words || !words[0] || !words[1] || !words[2] || !is_meson(words[1])) return;
    if (!equal(words[2], "test")) return;
    int saved = errno;
    char *reply = ask("meson", words);
    restart(reply);
    if (reply) planned_in = syscall(SYS_getpid), command = words;
    // A selected run's wrapper needs the list, and takes it from the tests itself.
    stop_preloading();
    errno = saved;
}

__attribute__((destructor)) static void finish(void) {
    if (planned_in == syscall(SYS_getpid)) ask("meson-log", command);
}
