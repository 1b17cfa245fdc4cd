// Whether the other threads hold still, so that breakpoints can be set and memory be read.

#include "objects.h"

#include <time.h>

#define STACK_LIMIT (64 << 20)
// A thread that has just finished its work gets this many tenths of a millisecond to fall asleep.
#define PATIENCE 30

enum Sleep { ASLEEP, RUNNING, MAY_WAKE };

static char text[4096];

static long read_file(const char *thread, const char *name) {
    char path[96];
    put(put(put(path, "/proc/self/task/"), thread), name);
    long file = open_file(path, O_RDONLY);
    long count = KERNEL(read, file, text, sizeof text - 1);
    KERNEL(close, file, 0, 0);
    text[count > 0 ? count : 0] = '\0';
    return count;
}

static uint64_t next_number(const char **at) {
    uint64_t number = 0, base = starts_with(*at, "0x") ? 16 : 10;
    for (*at += base == 16 ? 2 : 0; **at > ' '; ++*at) {
        number = number * base + (uint64_t)(**at <= '9' ? **at - '0' : **at - 'a' + 10);
    }
    *at += **at == ' ';
    return number;
}

static void mark(uintptr_t address) {
    for (Object *object = objects; object < objects + object_count; object++) {
        Table *table = object->table;
        Span *span = table ? last_before(spans_of(table), table->span_count, sizeof *span, address - object->base) : NULL;
        Site *site = span && address - object->base <= span->end ? &table->sites[span->site] : NULL;
        if (site && site->state == HIT_IN_TEST) site->state = ON_A_STACK;
    }
}

// Only another thread of this process can end a wait on a futex that has no time limit.
static enum Sleep look_at(const char *thread, bool marks) {
    if (read_file(thread, "/syscall") <= 0 || starts_with(text, "running")) return RUNNING;
    const char *at = text;
    uint64_t call[9];
    for (size_t number = 0; number < 9; number++) call[number] = next_number(&at);
    uintptr_t stack = call[7], top = 0;
    // The C library keeps a thread's list of locks just above its stack.
    size_t size;
    KERNEL(get_robust_list, next_number(&thread), &top, &size);
    if (call[0] != SYS_futex || call[4] || top - stack > STACK_LIMIT) return MAY_WAKE;
    if (marks) mark(call[8]);
    for (stack &= -8ul; marks && stack < top; stack += 8) mark(*(uintptr_t *)stack);
    return ASLEEP;
}

// `switches` gets a hash of how often each has been run.
static enum Sleep look_at_all(uint64_t *switches, bool marks) {
    static char entries[4096] __attribute__((aligned(8)));
    const size_t name_offset = 19, size_offset = 16;
    long tasks = open_file("/proc/self/task", O_RDONLY), own = KERNEL(gettid, 0, 0, 0);
    enum Sleep sleep = tasks < 0 ? MAY_WAKE : ASLEEP;
    for (long count; sleep == ASLEEP && (count = KERNEL(getdents64, tasks, entries, sizeof entries)) > 0;) {
        for (char *it = entries; sleep == ASLEEP && it < entries + count; it += *(uint16_t *)(it + size_offset)) {
            const char *thread = it + name_offset, *digits = thread;
            if (*thread == '.' || next_number(&digits) == (uint64_t)own) continue;
            read_file(thread, "/status");
            const char *at = text;
            while (*at && !starts_with(at, "\nvoluntary_ctxt")) at++;
            while (*at) *switches = mix(*switches, (uint64_t)*at++);
            sleep = look_at(thread, marks);
        }
    }
    KERNEL(close, tasks, 0, 0);
    return sleep;
}

bool are_threads_asleep(bool marks) {
    for (int attempt = 0; attempt < PATIENCE; attempt++) {
        // One thread may wake another that has been looked at already.
        uint64_t first = 0, second = 0;
        enum Sleep sleep = look_at_all(&first, false);
        if (sleep == ASLEEP && !first) return true;
        if (sleep == ASLEEP && marks && !STACK_SHOWS_ALL) return false;
        if (sleep == ASLEEP) sleep = look_at_all(&second, false);
        if (sleep == ASLEEP && first == second) return !marks || look_at_all(&second, true) == ASLEEP;
        if (sleep == MAY_WAKE) return false;
        KERNEL(nanosleep, (&(struct timespec){0, 100000}), NULL, 0);
    }
    return false;
}
