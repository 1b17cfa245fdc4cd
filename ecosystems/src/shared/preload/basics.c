#define _GNU_SOURCE
#include "basics.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma weak dlsym

#define MARKER "/dev/null/rtrace/1/"
#define MORE MARKER "more/"
#define PIECE 4000

char *after(const char *text, const char *start) {
    for (; *start; text++, start++) {
        if (*text != *start) return NULL;
    }
    return (char *)text;
}

bool equal(const char *one, const char *other) {
    const char *rest = after(one, other);
    return rest && !*rest;
}

char *copy(char *to, const char *from) {
    while ((*to = *from++)) to++;
    return to;
}

char *variable(const char *name) {
    for (char **entry = environ; entry && *entry && *name; entry++) {
        char *rest = after(*entry, name);
        if (rest && *rest == '=') return rest + 1;
    }
    return NULL;
}

void *hidden(const char *name) { return dlsym ? dlsym(RTLD_NEXT, name) : NULL; }

void between_tests(bool begins) {
    extern void rtrace_between_tests(bool) OPTIONAL EXPORTED;
    if (rtrace_between_tests) rtrace_between_tests(begins);
}

// Whether a name is new, going by a hash. Threads that race only repeat a marker.
static bool is_new(const char *name) {
    static unsigned long seen[1024];
    unsigned long hash = 0xcbf29ce484222325;
    for (; *name; name++) hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
    return __atomic_exchange_n(&seen[hash % 1024], hash, __ATOMIC_RELAXED) != hash;
}

void report_variable(const char *name) {
    if (!*name || !is_new(name)) return;
    char path[512], *end = copy(path, MARKER "variable/name=");
    for (; *name && end < path + sizeof path - 4; name++) {
        const char plain[] = {*name, '\0'};
        end = copy(end, *name == '%' ? "%25" : *name == '/' ? "%2F" : plain);
    }
    int saved = errno;
    syscall(SYS_faccessat, AT_FDCWD, *name ? MARKER "variable/all=1" : path, F_OK);
    errno = saved;
}

static char piece[PIECE + 1];
static size_t piece_length;

static void send_piece(const char *prefix) {
    static char path[sizeof MORE + PIECE];
    piece[piece_length] = '\0';
    piece_length = 0;
    copy(copy(path, prefix), piece);
    int saved = errno;
    syscall(SYS_faccessat, AT_FDCWD, path, F_OK);
    errno = saved;
}

void add(const char *text) {
    for (; *text; text++) {
        if (piece_length == PIECE) send_piece(MORE);
        piece[piece_length++] = *text;
    }
}

void add_escaped(const char *text) {
    for (; *text; text++) {
        const char plain[] = {*text, '\0'};
        add(*text == '%' ? "%25" : *text == '/' ? "%2F" : plain);
    }
}

static char outcomes[PATH_MAX + 16];

void report_to(const char *folder) { copy(copy(outcomes, folder), "/outcomes"); }

static void report(void) {
    extern void rtrace_test_ended(const char *) OPTIONAL EXPORTED;
    piece[piece_length] = '\0';
    if (rtrace_test_ended && after(piece, "end/outcome=")) rtrace_test_ended(after(piece, "end"));
    if (!*outcomes || !(after(piece, "end/outcome=") || after(piece, "verdict/"))) return;
    int saved = errno;
    long file = syscall(SYS_openat, AT_FDCWD, outcomes, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0) *outcomes = '\0';
    syscall(SYS_write, file, piece, piece_length + 1);
    syscall(SYS_close, file);
    errno = saved;
}

void send_marker(void) {
    report();
    send_piece(MARKER);
}
