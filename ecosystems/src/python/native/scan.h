// After a scope's code has run: finds what it changed, and which marks it could have seen. It
// follows only the names that this code spelled.
#pragma once

#include "graph.h"

// Says that all uses of a name in this scope were by keys, of which this is one.
void open_gate(Name *name, u64 key, bool passes_wrappers);
// `pinned` is a tuple of the objects that the scope was handed. Fills `graph.changes`, and returns
// a set of pairs: a label, and the name by which it was reached.
Object *scan(Object *pinned, bool follows_all);
// The node of the results of a cache.
Node *results_of(Code *cache);
