// What has happened within the open scopes, and what is running now.
#pragma once

#include "names.h"

// Whose code or object it is. `evidence/code.py` has the same numbers.
typedef enum { RUNNER, QUIET, LIBRARY, PACKAGE, PROJECT, CACHE } Owner;

typedef struct {
    Name *name;
    bool is_store;
} Spelling;

// A code object, or a cache from `functools`, which is called like one.
typedef struct Code {
    u32 number;
    Owner owner;
    // What `ran` gives for it.
    Object *token;
    Object *globals;
    VECTOR(Spelling) spellings;
    bool is_class_body;
    // It is a hook of one of the runner's installed plugins.
    bool is_hook;
    // The last epoch in which it ran, and its last caller then.
    u32 ran;
    struct Code *caller;
    bool is_noted_on_thread, is_probed;
    u32 probes;
    // For a cache: a weak reference to it, how many keys it has had in this epoch, the last scan
    // of its results, and whose code filled it.
    Object *cache;
    u32 keys, scanned;
    Owner filled_by;
} Code;

typedef enum { CALLED, LOADED, STORED, OPENED, HIT, FILLED, GAVE, MADE, INSPECTED } Verb;

typedef struct {
    Verb verb;
    // NULL for the runner, and for other threads.
    Code *by;
    // A `Code`, a `Name` or the address of an object, by the verb.
    void *what;
    u64 key;
} Event;

typedef struct {
    Code *code;
    // It is a hook or a cache that the runner called. What runs beneath it is still the runner's
    // doing, until that is code of the project.
    bool is_idle;
} Frame;

typedef struct {
    u32 events, frames;
    // The number of its first scan.
    u32 scan;
} Level;

typedef struct {
    // The innermost scope's events start at `level.events`, and its frames at `level.frames`.
    VECTOR(Event) events;
    VECTOR(Frame) frames;
    Level level;
    // The names that have been loaded in this scope.
    VECTOR(Name *) loaded;
    // Differs whenever the innermost scope does.
    u32 epoch;
    // Counts all that might have gone into a cache.
    u64 activity;
    void *thread;
    // rtrace's own code is running on that thread.
    bool is_busy;
    // Something went unseen.
    bool is_blind;
} Journal;

extern Journal journal;

// Returns whether this is the scope's first such event.
bool note(Verb verb, Code *by, void *what, u64 key);
bool has_happened(Verb verb, Code *by, void *what, u64 key);
void begin_scope(u32 scan);
void end_scope(void);

#define EACH_EVENT(event) \
    for (Event *event = journal.events.items + journal.level.events; \
         event < journal.events.items + journal.events.count; event++)

static inline bool is_on_thread(void) {
    return PyThreadState_Get() != journal.thread;
}

static inline Frame *top_frame(void) {
    Journal *it = &journal;
    return it->frames.count > it->level.frames ? &it->frames.items[it->frames.count - 1] : NULL;
}

// Whether anything but the runner is at work in this scope, on the watched thread.
static inline bool is_at_work(void) {
    return top_frame() && !top_frame()->is_idle;
}

// Takes a callback's result over. Returns false if an exception must go on, as Ctrl-C's must.
bool settle_callback(Object *result);
