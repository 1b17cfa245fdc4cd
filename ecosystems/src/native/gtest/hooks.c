// Inside a GoogleTest program: hands it a filter, and turns what it prints into markers.
//
// GoogleTest is usually linked statically and exports nothing, so a listener cannot be added. But it
// reads its flags with getenv, and prints each event with a format string of its own.

#define _GNU_SOURCE
#include <errno.h>
#include <stdarg.h>

#include "../../shared/preload/core.h"

// Without <stdio.h>, which defines some of these functions inline.
typedef struct Stream Stream;
extern Stream *stdout;
extern int _IO_vfprintf(Stream *, const char *, va_list) OPTIONAL;

#define NAME_BYTES 16384

static char *reply;
// Escaped already. NULL unless this program's cases are tests.
static const char *unit;
static bool is_running, in_suite, in_case;
static char suite_name[NAME_BYTES], case_name[NAME_BYTES];
// What the last label, such as `[       OK ]`, says of the name that its thread prints next.
static __thread const char *label __attribute__((tls_model("initial-exec")));

// `instruction` holds the old argument, and the one after it the new.
static void replace_argument(char *instruction) {
    char **last = NULL;
    for (char **word = arguments(); instruction && *word; word++) {
        if (equal(*word, instruction)) last = word;
    }
    if (last) *last = next(instruction) + 1;
}

static void start(void) {
    static bool started;
    if (started || !arguments()) return;
    started = true;
    int saved = errno;
    reply = ask("gtest", arguments());
    unit = find(reply, 'N');
    replace_argument(find(reply, 'R'));
    withdraw();
    errno = saved;
}

EXPORTED char *getenv(const char *name) {
    if (equal(name, "GTEST_FILTER")) {
        start();
        if (find(reply, 'F')) return find(reply, 'F');
    } else if (reply && equal(name, "GTEST_FLAGFILE")) {
        // A build with Abseil has no such flag, and does not ask.
        replace_argument(find(reply, 'L'));
    } else if (unit) {
        report_variable(name);
    }
    return variable(name);
}

static void keep(char *place, const char *name) {
    size_t length = 0;
    for (; name[length] && length < NAME_BYTES - 1; length++) place[length] = name[length];
    place[length] = '\0';
}

static void mark_suite(const char *verb) {
    add(verb);
    add("/kind=class/id=");
    add_escaped(suite_name);
    send_marker();
}

static void mark_case(const char *verb, const char *suite, const char *name) {
    between_tests(equal(verb, "begin"));
    add(verb);
    add("/kind=test/unit=");
    add(unit);
    add("/id=");
    add_escaped(suite);
    add(".");
    add_escaped(name);
    send_marker();
}

static void follow_name(const char *suite, const char *name) {
    if (equal(label, "begin") && !in_case) {
        in_case = true;
        keep(case_name, name);
        mark_case(label, suite, name);
    } else if (!equal(label, "begin") && in_case && after(name, case_name)) {
        in_case = false;
        mark_case(label, suite, name);
    }
    label = NULL;
}

static void follow_label(const char *format) {
    if (equal(format, "[ RUN      ] ")) {
        label = "begin";
    } else if (equal(format, "[       OK ] ")) {
        label = "end/outcome=passed";
    } else if (equal(format, "[  SKIPPED ] ")) {
        label = "end/outcome=skipped";
    } else if (equal(format, "[  FAILED  ] ")) {
        label = "end/outcome=failed";
    } else if (equal(format, "[==========] ")) {
        label = "run";
    } else if (equal(format, "[----------] ") && !in_case) {
        label = "suite";
        if (in_suite) mark_suite("end");
        in_suite = false;
    }
}

// The program's scope never ends, so each case depends on the global tear-down too.
static void begin_run(void) {
    is_running = true;
    add("runner/name=gtest/exit=judges");
    send_marker();
    add("begin/kind=module/id=");
    add(unit);
    send_marker();
}

static void follow(const char *format, va_list values) {
    if (*format == '[') {
        follow_label(format);
    } else if (!label) {
        return;
    } else if (equal(label, "run")) {
        if (!is_running && equal(format, "Running %s from %s.\n")) begin_run();
    } else if (!is_running) {
        return;
    } else if (equal(label, "suite")) {
        if (in_suite || !equal(format, "%s from %s")) return;
        (void)va_arg(values, const char *);
        keep(suite_name, va_arg(values, const char *));
        in_suite = true;
        label = NULL;
        mark_suite("begin");
    } else if (equal(format, "%s.%s")) {
        const char *suite = va_arg(values, const char *);
        const char *name = va_arg(values, const char *);
        if (suite && name) follow_name(suite, name);
    } else if (equal(format, "%s: SetUpTestSuite or TearDownTestSuite\n")) {
        add("gap/message=a suite's set-up or tear-down failed");
        send_marker();
    }
}

static void watch(const Stream *stream, const char *format, va_list values) {
    if (!unit || stream != stdout || !format) return;
    va_list same;
    va_copy(same, values);
    follow(format, same);
    va_end(same);
}

static int print(Stream *stream, const char *format, va_list values) {
    static int (*original)(Stream *, const char *, va_list);
    if (!original) original = hidden("vfprintf");
    watch(stream, format, values);
    return (original ? original : _IO_vfprintf)(stream, format, values);
}

static int print_checked(Stream *stream, int level, const char *format, va_list values) {
    static int (*original)(Stream *, int, const char *, va_list);
    if (!original) original = hidden("__vfprintf_chk");
    if (!original) return print(stream, format, values);
    watch(stream, format, values);
    return original(stream, level, format, values);
}

// Which of these GoogleTest calls depends on the compiler and its flags.

EXPORTED int vfprintf(Stream *stream, const char *format, va_list values) {
    return print(stream, format, values);
}

EXPORTED int vprintf(const char *format, va_list values) { return print(stdout, format, values); }

EXPORTED int printf(const char *format, ...) {
    va_list values;
    va_start(values, format);
    int result = print(stdout, format, values);
    va_end(values);
    return result;
}

EXPORTED int __vfprintf_chk(Stream *stream, int level, const char *format, va_list values) {
    return print_checked(stream, level, format, values);
}

EXPORTED int __vprintf_chk(int level, const char *format, va_list values) {
    return print_checked(stdout, level, format, values);
}

EXPORTED int __printf_chk(int level, const char *format, ...) {
    va_list values;
    va_start(values, format);
    int result = print_checked(stdout, level, format, values);
    va_end(values);
    return result;
}
