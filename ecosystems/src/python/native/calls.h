// Sees each call and return, and learns what each code object spells.
#pragma once

#include "journal.h"

typedef struct {
    // The functions of `evidence/callbacks.py` and `evidence/accesses.py`.
    Object *classify, *probe, *inspect, *look;
    // For each opcode: its `Role`, and how far to shift its argument for the index of a name.
    const char *roles, *shifts;
    // `sys.monitoring.DISABLE`.
    Object *disable;
    // The names that code outside the project spells, and the tokens of code on other threads,
    // since Python last took them.
    Object *foreign_names, *on_threads;
} Callbacks;

extern Callbacks callbacks;

typedef enum {
    NO_ROLE,
    LOADS_ATTRIBUTE,
    STORES_ATTRIBUTE,
    LOADS_GLOBAL,
    STORES_GLOBAL,
    EXTENDS
} Role;

Code *new_code(Owner owner);
// NULL if there is none.
Code *code_by_number(u64 number);
bool spells(const Code *code, const Name *plain, bool is_store);

// Callbacks for `sys.monitoring`. The interpreter does not let the last two switch themselves off.
Object *on_start(Object *, Object *const *, intptr_t);
Object *on_return(Object *, Object *const *, intptr_t);
Object *on_throw(Object *, Object *const *, intptr_t);
Object *on_unwind(Object *, Object *const *, intptr_t);
// The profile function, before 3.12.
int on_profile(Object *, Object *, int, Object *);
