// Inside a Rust test binary that runs one test at a time: turns what it prints into markers.

#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../shared/preload/basics.h"

#define LINE_BYTES 16384

static char unit[LINE_BYTES], line[LINE_BYTES], name[LINE_BYTES];
// The main thread, which alone reports. 0 once the tests have ended.
static long reporter;

static char *last(char *text, const char *part) {
    char *found = NULL;
    for (; *text; text++) found = after(text, part) ? text : found;
    return found;
}

// The tests' children get neither the library nor its variable.
__attribute__((constructor)) static void start(void) {
    char *given = variable("RTRACE_LIBTEST"), *libraries = variable("LD_PRELOAD");
    if (!given || !libraries) return;
    for (size_t at = 0; given[at] && at < LINE_BYTES - 1; at++) unit[at] = given[at];
    unsetenv("RTRACE_LIBTEST");
    char *own = last(libraries, ":");
    char *slash = last(libraries, "/");
    if (slash) *slash = '\0';
    report_to(own ? own + 1 : libraries);
    if (slash) *slash = '/';
    if (!own) unsetenv("LD_PRELOAD");
    while (own && *own) *own++ = '\0';
    reporter = syscall(SYS_gettid);
    add("runner/name=cargo/exit=judges");
    send_marker();
}

static void mark(const char *verb) {
    between_tests(equal(verb, "begin"));
    add(verb);
    add("/kind=test/unit=");
    add(unit);
    add("/id=");
    add_escaped(name);
    send_marker();
}

static void follow(void) {
    char *rest = after(line, "test "), *dots = last(line, " ... ");
    if (*name) {
        // The verdict may come in colour, or after what a test printed without ending its line.
        mark(last(line, "FAILED")    ? "end/outcome=failed"
             : last(line, "ignored") ? "end/outcome=skipped"
             : last(line, "ok")      ? "end/outcome=passed"
                                     : "end/outcome=unknown");
        *name = '\0';
    } else if (rest && dots && equal(dots, " ... ")) {
        char *mode = last(rest, " - ");
        *(mode ? mode : dots) = '\0';
        copy(name, rest);
        mark("begin");
    } else if (last(line, "failures:") || last(line, "successes:") || last(line, "test result:")) {
        // What follows quotes the tests' own output.
        reporter = 0;
    }
}

EXPORTED ssize_t write(int descriptor, const void *bytes, size_t count) {
    static ssize_t (*original)(int, const void *, size_t);
    if (!original) original = hidden("write");
    if (descriptor == STDOUT_FILENO && reporter && reporter == syscall(SYS_gettid)) {
        size_t kept = count < LINE_BYTES ? count : LINE_BYTES - 1;
        for (size_t at = 0; at < kept; at++) line[at] = ((const char *)bytes)[count - kept + at];
        line[kept] = '\0';
        follow();
    }
    return original ? original(descriptor, bytes, count) : syscall(SYS_write, descriptor, bytes, count);
}
