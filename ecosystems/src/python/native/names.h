// The names that code spells, and numbers for values that run none of the program's code.
#pragma once

#include "tables.h"

// Where a module or a class has a name. The position is only where it was last found.
typedef struct {
    struct Node *root;
    u32 position;
} Home;

// A function that leads to nothing mutable, and what it was made of when that was so.
typedef struct {
    Object *function, *code, *defaults;
    u32 home;
} Plain;

typedef struct Name {
    Object *text;
    u64 key;
    // The name as an attribute. A module's global has a `Name` of its own.
    struct Name *plain;
    // The last epochs in which it was loaded, stored, and looked up at run time.
    u32 loaded, stored, looked_up;
    // The last scan for which it was used only with known keys.
    u32 keyed;
    // Those keys may be looked for inside a mapping that is written in Python.
    bool passes_wrappers;
    // The functions that load it are probed as they return.
    bool is_probed;
    bool is_special, is_foreign, is_stored_by_project;
    // The modules and classes in which something mutable has this name.
    VECTOR(Home) homes;
    // The same, divided into those of plain functions and the numbers of the others. That holds for
    // one value of `graph.unsettled`.
    VECTOR(Plain) plain_homes;
    VECTOR(u32) other_homes;
    u64 divided_at;
    // The code that loads it, and that stores it, in any module.
    VECTOR(struct Code *) spellers[2];
} Name;

// Whether this attribute of one of the runner's objects is the project's own.
static inline bool is_guest(const Name *name) {
    return name && name->is_stored_by_project && !name->is_foreign;
}

// `text` is exactly a `str`.
Name *name_of(Object *text);
Name *global_name(Name *plain, Object *globals);
Name *name_by_key(u64 key);

// The two lowest bits of a key. One with neither is the same in every run.
enum { PRIVATE = 1, VAGUE = 2 };
// What an index keeps of a key. `evidence/effects.py` says why.
enum { STORED_KEY = 0xfffff };

// Equal objects have one key, unless it is vague: then their own code decides what they equal.
u64 key_of(Object *object);
// Changes when another value takes this one's place, in this process.
u64 signature_of(Object *object);
// A number, a string or a short tuple of such.
bool is_constant(Object *object);
