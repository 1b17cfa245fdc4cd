// What happens between two tests of one process: breakpoints are set anew, and memory is compared.

#include "objects.h"

#include <sys/uio.h>

extern char **environ __attribute__((weak, visibility("default")));

// Whether memory was scanned as the test began.
static bool has_baseline;
static uint64_t settings;
static bool have_settings_changed;

// The variables and the working folder, which any test may depend on.
static uint64_t hash_of_settings(void) {
    static char here[4096];
    uint64_t hash = 0;
    long count = KERNEL(getcwd, here, sizeof here, 0);
    for (long at = 0; at < count; at++) hash = mix(hash, (uint64_t)here[at]);
    for (char **entry = &environ ? environ : NULL; entry && *entry; entry++) {
        uint64_t one = 0;
        for (const char *at = *entry; *at; at++) one = mix(one, (uint64_t)*at);
        hash += one;
    }
    return hash;
}

static void report_holder(const Object *object, Holder *holder, bool has_changed) {
    holder->has_changed = has_changed, holder->is_unseen = !has_changed;
    char marker[128], *end = put_number(put(marker, MARKER "left/object="), (uint64_t)(object - objects));
    put(put_number(put(end, "/at="), holder->start), has_changed ? "" : "/unseen=1");
    send(marker);
}

// What first ran outside a test may still be on the stack, so that is never armed again.
static void arm_again(void) {
    bool is_whole = true;
    for (Object *object = objects; object < objects + object_count; object++) {
        for (size_t number = 0; object->table && number < object->table->count; number++) {
            Site *site = &object->table->sites[number];
            if (site->state == HIT_IN_TEST) is_whole &= arm(object, site);
        }
    }
    if (is_whole) send(MARKER "rearmed");
    for (Object *object = objects; object < objects + object_count; object++) {
        for (size_t number = 0; object->table && number < object->table->count; number++) {
            Site *site = &object->table->sites[number];
            if (site->state != ON_A_STACK) continue;
            site->state = HIT;
            report_call(object, site);
        }
    }
}

// For a plugin to call just before each test begins or ends.
EXPORTED void rtrace_between_tests(bool begins) {
    if (!*folder) return;
    bool is_still = are_threads_asleep(begins);
    uint64_t before = settings;
    in_test = begins, settings = hash_of_settings();
    have_settings_changed = settings != before;
    if (begins) {
        has_baseline = is_still;
        if (is_still) scan_memory(NULL);
        if (is_still) arm_again();
        return;
    }
    has_baseline &= is_still;
    if (has_baseline) scan_memory(report_holder);
    char marker[64], *end = put(put(marker, MARKER "scanned"), has_baseline ? "/memory=1" : "");
    put(end, have_settings_changed ? "/settings=1" : "");
    send(marker);
}

static void append(long file, const char *verb, const char *fields, const char *test) {
    const struct iovec pieces[] = {
        {(char *)verb, length(verb)}, {(char *)fields, length(fields)}, {(char *)test, length(test) + 1}};
    KERNEL(writev, file, pieces, 3);
}

// A test that puts back a variable's first value changes nothing when it runs alone, so reach is told too.
static void append_effects(long file, Table *table, const char *test) {
    Holder *holders = holders_of(table);
    for (Link *link = links_of(table); link < links_of(table) + table->link_count; link++) {
        holders[link->holder].is_reached |= table->sites[link->site].state != ARMED;
    }
    for (Holder *it = holders; it < holders + table->holder_count; it++) {
        const char *fields = texts_of(table) + it->text;
        if (it->is_reached) append(file, "reached", fields, test);
        bool may_have_changed = it->is_reached && it->end && (it->is_unseen || !has_baseline);
        if (it->has_changed || may_have_changed) append(file, "wrote", fields, test);
        it->has_changed = it->is_unseen = it->is_reached = false;
    }
}

// Only a watched run has the file. `fields` are those of the test's `end` marker, from the first slash on.
EXPORTED void rtrace_test_ended(const char *fields) {
    static char path[PATH_BYTES + 16];
    if (!*folder) return;
    put(put(path, folder), "/effects");
    long file = open_file(path, O_WRONLY | O_APPEND);
    if (file < 0) return;
    for (Object *object = objects; object < objects + object_count; object++) {
        if (object->table) append_effects(file, object->table, fields);
    }
    if (have_settings_changed) append(file, "wrote", "/slot=(settings)/holder=the process's settings", fields);
    // It may have failed for want of what a skipped test leaves.
    if (starts_with(fields, "/outcome=failed")) append(file, "reached", "", fields);
    KERNEL(close, file, 0, 0);
}
