#include "hooks.h"

#include "calls.h"

// Past this many keys in one scope, a cache's callers count as using every key.
enum { KEYS = 256 };

typedef Object *(*KeywordCall)(Object *, Object *const *, intptr_t, Object *);

static Method lookup_methods[4], look_methods[3], reduce_method;
static FastCall plain_lookups[4];
static KeywordCall plain_looks[3];
static Object *(*plain_member)(Object *, Object *, Object *);
static Object *(*plain_getset)(Object *, Object *, Object *);
static Object *(*plain_reduce)(Object *, Object *);
static Object *(*plain_cache_call)(Object *, Object *, Object *);
// `__dict__` comes first.
static VECTOR(Object *) reflective;
static Map caches;
static void *interpreter;

// Whether the project or a package is behind what happens now. If so, `by` is its code, or NULL on
// another thread.
static bool counts(Code **by) {
    *by = NULL;
    // Another interpreter shares the types that are hooked, and nothing else.
    if (is_on_thread()) return PyInterpreterState_Get() == interpreter;
    if (journal.is_busy || !is_at_work()) return false;
    *by = top_frame()->code;
    return true;
}

static bool call_back(Object *function, Object *one, Object *other) {
    bool is_watched = !is_on_thread();
    journal.is_busy |= is_watched;
    Object *result = PyObject_CallFunction(function, "OO", one, other);
    journal.is_busy &= !is_watched;
    return settle_callback(result);
}

static bool is_reflective(Object *name) {
    EACH(it, reflective)
        if (*it == name) return true;
    return false;
}

static bool inspect(Object *object, Object *name) {
    Code *by;
    if (!counts(&by)) return true;
    if (name == reflective.items[0]) {
        note(OPENED, NULL, object, 0);
        note(OPENED, by, object, 0);
        if (!(object->type->flags & IS_TYPE) && !PyType_IsSubtype(object->type, &PyModule_Type))
            return true;
    }
    // `property` and its like only copy what they read.
    if (by && by->is_class_body && !spells(by, name_of(name), false)) return true;
    // An address is soon used again, so only classes and modules are told apart by it.
    if (name == reflective.items[0] && !note(INSPECTED, by, object, (u64)object->type->name))
        return true;
    return call_back(callbacks.inspect, object, name);
}

static Object *get_member(Object *descriptor, Object *object, Object *type) {
    Object *name = ((Descriptor *)descriptor)->name;
    if (object && is_reflective(name) && !inspect(object, name)) return NULL;
    return plain_member(descriptor, object, type);
}

static Object *get_getset(Object *descriptor, Object *object, Object *type) {
    Object *name = ((Descriptor *)descriptor)->name;
    if (object && is_reflective(name) && !inspect(object, name)) return NULL;
    return plain_getset(descriptor, object, type);
}

// `pickle` and `copy` take all of an object's attributes through this, and name none of them.
static Object *reduce(Object *object, Object *protocol) {
    Code *by;
    if (counts(&by)) note(OPENED, NULL, object, 0);
    return plain_reduce(object, protocol);
}

// NULL for anything but a plain module.
static Name *file_of(Object *object) {
    if (object->type != &PyModule_Type) return NULL;
    Object *file = PyDict_GetItemString(PyModule_GetDict(object), "__file__");
    return file && file->type == &PyUnicode_Type ? name_of(file) : NULL;
}

static Object *look_up(int which, Object *module, Object *const *arguments, intptr_t count) {
    Code *by;
    if (count >= 2 && counts(&by)) {
        bool is_store = which >= 2;
        // The text of a subclass of `str` cannot be had without its say.
        Object *text = arguments[1]->type == &PyUnicode_Type ? arguments[1] : NULL;
        Object *exact = text ? NULL : PyUnicode_FromObject(arguments[1]);
        if (!text && !exact) PyErr_Clear();
        Name *name = text || exact ? name_of(text ? text : exact) : NULL;
        Py_DecRef(exact);
        if (name) note(is_store ? STORED : LOADED, by, name, (u64)file_of(arguments[0]));
        // No descriptor stands before a module's docstring.
        bool describes = name && !is_store && name->is_special && is_reflective(name->text);
        if (describes && !inspect(arguments[0], name->text)) return NULL;
    }
    return plain_lookups[which](module, arguments, count);
}

static Object *look(int which, Object *module, Object *const *arguments, intptr_t count,
                    Object *names) {
    // With `dir_fd`, the path would be misread.
    bool is_plain = count && (!names || PyTuple_Size(names) == 1), is_watched = !is_on_thread();
    if (is_plain && is_watched && !journal.is_busy && is_at_work() &&
        !call_back(callbacks.look, arguments[0], names ? names : NONE))
        return NULL;
    return plain_looks[which](module, arguments, count, names);
}

#define LOOKUP(which) \
    static Object *lookup_##which(Object *module, Object *const *arguments, intptr_t count) { \
        return look_up(which, module, arguments, count); \
    }
#define LOOK(which) \
    static Object *look_##which(Object *module, Object *const *arguments, intptr_t count, \
                                Object *names) { \
        return look(which, module, arguments, count, names); \
    }

LOOKUP(0)
LOOKUP(1)
LOOKUP(2)
LOOKUP(3)
LOOK(0)
LOOK(1)
LOOK(2)

static Code *code_of_cache(Object *cache) {
    Code *code = map_get(&caches, (u64)cache);
    if (code && referent(code->cache) == cache) return code;
    Object *reference = PyWeakref_NewRef(cache, NULL);
    if (!reference) return NULL;
    map_put(&caches, (u64)cache, code = new_code(CACHE));
    code->cache = reference;
    return code;
}

static u64 key_of_call(Object *arguments, Object *keywords) {
    u64 key = key_of(arguments), bits = key & VAGUE;
    Object *name, *value;
    for (intptr_t at = 0; keywords && PyDict_Next(keywords, &at, &name, &value);) {
        key = mix(mix(key, key_of(name)), key_of(value));
        bits |= key_of(value) & VAGUE;
    }
    return bits ? 0 : key;
}

static Object *call_cache(Object *cache, Object *arguments, Object *keywords) {
    bool on_thread = is_on_thread();
    if (journal.is_busy && !on_thread) return plain_cache_call(cache, arguments, keywords);
    Code *code = code_of_cache(cache);
    if (!code) return NULL;
    Code *by = !on_thread && top_frame() ? top_frame()->code : NULL;
    u64 activity = journal.activity;
    u32 depth = journal.frames.count;
    Frame frame = {code, !is_at_work()};
    if (!on_thread) PUSH(journal.frames, frame);
    Object *result = plain_cache_call(cache, arguments, keywords);
    if (!on_thread && journal.frames.count > depth) journal.frames.count = depth;
    // A call beneath which nothing of note happened is as good as a hit.
    bool is_filled = activity != journal.activity && !on_thread;
    if (!result || (frame.is_idle && !is_filled && !on_thread && !code->filled_by)) return result;
    note(CALLED, by, code, 0);
    u64 key = code->keys < KEYS ? key_of_call(arguments, keywords) : 0;
    code->keys += note(is_filled ? FILLED : HIT, NULL, code, key);
    if (code->filled_by >= PACKAGE && !is_constant(result))
        note(is_filled ? MADE : GAVE, code, result, 0);
    return result;
}

static bool are_builtins(Object *functions, intptr_t count, int flags) {
    bool are = PyTuple_Size(functions) == count;
    while (are && count--) {
        Builtin *function = (Builtin *)PyTuple_GetItem(functions, count);
        are = function->head.type == &PyCFunction_Type && function->method->flags == flags;
    }
    return are;
}

// Returns the C function that it had.
static void *swap(Method **slot, Method *method, void *own) {
    *method = **slot;
    void *plain = method->function;
    method->function = own;
    *slot = method;
    return plain;
}

static Method **method_of(Object *functions, int at) {
    return &((Builtin *)PyTuple_GetItem(functions, at))->method;
}

bool install_hooks(Object *lookups, Object *looks, Object *reflection, Type *cache,
                   MethodDescriptor *reducer) {
    if (reducer->head.head.type != &PyMethodDescr_Type || reducer->method->flags != ONE_ARGUMENT)
        return false;
    if (plain_member || !are_builtins(lookups, 4, FASTCALL) ||
        !are_builtins(looks, 3, FASTCALL | KEYWORDS) || !cache->call || cache->vectorcall_offset)
        return false;
    interpreter = PyInterpreterState_Get();
    FastCall own_lookups[] = {lookup_0, lookup_1, lookup_2, lookup_3};
    KeywordCall own_looks[] = {look_0, look_1, look_2};
    for (int at = 0; at < 4; at++)
        plain_lookups[at] = swap(method_of(lookups, at), &lookup_methods[at], own_lookups[at]);
    for (int at = 0; at < 3; at++)
        plain_looks[at] = swap(method_of(looks, at), &look_methods[at], own_looks[at]);
    plain_reduce = swap(&reducer->method, &reduce_method, reduce);
    for (intptr_t at = 0; at < PyTuple_Size(reflection); at++)
        PUSH(reflective, name_of(PyTuple_GetItem(reflection, at))->text);
    plain_member = PyMemberDescr_Type.descr_get, PyMemberDescr_Type.descr_get = get_member;
    plain_getset = PyGetSetDescr_Type.descr_get, PyGetSetDescr_Type.descr_get = get_getset;
    plain_cache_call = cache->call, cache->call = call_cache;
    return true;
}
