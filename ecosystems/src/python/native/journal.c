#include "journal.h"

Journal journal = {.epoch = 1};

static Map seen;
static VECTOR(Level) outer_levels;

static u64 key_of_event(Verb verb, Code *by, void *what, u64 key) {
    return mix(mix((u64)by + verb, (u64)what), key);
}

static void stamp_name(Name *name, bool is_store) {
    if (!is_store && name->loaded != journal.epoch) PUSH(journal.loaded, name);
    *(is_store ? &name->stored : &name->loaded) = journal.epoch;
}

static void stamp(const Event *event) {
    Code *code = event->what;
    if (event->verb == LOADED || event->verb == STORED) {
        stamp_name(event->what, event->verb == STORED);
        ((Name *)event->what)->looked_up = journal.epoch;
    } else if (event->verb == CALLED && code->ran != journal.epoch) {
        code->ran = journal.epoch;
        code->caller = event->by;
        code->probes = code->keys = 0;
        EACH(it, code->spellings) stamp_name(it->name, it->is_store);
    }
}

bool note(Verb verb, Code *by, void *what, u64 key) {
    if (!map_put(&seen, key_of_event(verb, by, what, key), &seen)) return false;
    Event event = {verb, by, what, key};
    PUSH(journal.events, event);
    stamp(&event);
    return true;
}

bool has_happened(Verb verb, Code *by, void *what, u64 key) {
    return map_get(&seen, key_of_event(verb, by, what, key));
}

static void enter_level(Level level) {
    journal.level = level;
    journal.epoch++;
    journal.loaded.count = 0;
    map_clear(&seen);
    EACH_EVENT(event) {
        map_put(&seen, key_of_event(event->verb, event->by, event->what, event->key), &seen);
        stamp(event);
    }
}

void begin_scope(u32 scan) {
    // What happened outside any scope is on the floor, and has been said.
    if (!outer_levels.count) journal.events.count = 0;
    PUSH(outer_levels, journal.level);
    enter_level((Level){journal.events.count, journal.frames.count, scan});
}

void end_scope(void) {
    if (!outer_levels.count) return;
    journal.events.count = journal.level.events;
    enter_level(outer_levels.items[--outer_levels.count]);
    // A function that goes on running may still change what it names.
    for (u32 at = journal.level.frames; at < journal.frames.count; at++)
        if (!outer_levels.count && !journal.frames.items[at].is_idle)
            note(CALLED, NULL, journal.frames.items[at].code, 0);
}

bool settle_callback(Object *result) {
    Py_DecRef(result);
    if (result) return true;
    journal.is_blind = true;
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return false;
    PyErr_Clear();
    return true;
}
