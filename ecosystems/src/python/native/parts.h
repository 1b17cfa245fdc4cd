// What an object is made of, found without running any of the program's code.
#pragma once

#include "journal.h"

// How to see into an object. `evidence/kinds.py` has the first eight numbers.
typedef enum {
    // Its state is out of sight, so any use may change it.
    OPAQUE,
    // It holds no state that matters.
    LEAF,
    // Its state is in its attributes, and in the references that it shows the garbage collector.
    CONTAINER,
    // It has state in its own bytes too.
    BYTES,
    RANDOM,
    BUFFER,
    // It has attributes for each thread.
    LOCAL,
    // A generator of random numbers whose state is out of sight.
    HIDDEN_RANDOM,
    INSTANCE,
    DICT,
    SET,
    FUNCTION,
    CLASS,
    MODULE,
    VARIABLE,
    RESULTS,
} Kind;

typedef enum { ATTRIBUTE, SLOT, CELL, ITEM, ELEMENT } PartKind;

typedef struct {
    PartKind kind;
    // For an element, tells it from the others. For what is only hashed, the hash.
    u64 number;
    // By the kind: a name, a `Member`, a function's code, a key, or nothing.
    void *label;
    // NULL for what is only hashed.
    Object *value;
} Part;

typedef VECTOR(Part) Parts;

// `kinds` gives the `Kind` for the name of a C type or of its module. `unwatched` has the starts
// of the names of the modules whose instances are leaves. `sample` is any class from Python.
void set_kinds(Object *kinds, Object *unwatched, Type *sample);
Kind kind_of(Object *object);
// With `is_stable`, constant elements get a hash that is the same in every run.
void find_parts(Object *object, Kind kind, Parts *parts, bool is_stable);
// What tells a part from the object's others, and a hash of its value in this process.
u64 identity_of(const Part *part);
u64 signature_of_part(const Part *part);
// NULL for an item or an element.
Name *name_of_part(const Part *part);
// Whether it is one of the runner's own objects.
bool is_runners(Object *object);
// The `__module__` of a class from Python, or NULL.
const char *module_of(Type *class);
