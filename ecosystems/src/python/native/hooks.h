// Sees what the interpreter does without running Python code: `getattr`, reflection, looks at
// files, and the caches of `functools`. Each hook swaps a C pointer, so no object is replaced and
// no traceback shows it.
#pragma once

#include "python.h"

// `lookups` is `getattr`, `hasattr`, `setattr` and `delattr`, `looks` is `stat`, `lstat` and
// `access`, `reflection` has the names of the attributes that describe code, and `reducer` is
// `object.__reduce_ex__`. Returns false, and changes nothing, unless all are as expected.
bool install_hooks(Object *lookups, Object *looks, Object *reflection, Type *cache,
                   MethodDescriptor *reducer);
