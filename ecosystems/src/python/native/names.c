#include "names.h"

enum { SHORT_TUPLE = 32, NESTING = 4 };
// A longer text would be slow to hash at each call, so its key is vague.
enum { LONGEST_KEY = 4096 };

static Map by_hash, by_key;

static Name *create(Object *text, u64 key, Name *plain) {
    Name *name = allocate(sizeof *name);
    Py_IncRef(text);
    *name = (Name){.text = text, .key = key, .plain = plain ? plain : name};
    map_put(&by_key, key, name);
    return name;
}

Name *name_of(Object *text) {
    u64 hash = PyObject_Hash(text) | 1;
    Name *name = map_get(&by_hash, hash);
    if (name) return name;
    map_put(&by_hash, hash, name = create(text, key_of(text), NULL));
    intptr_t size = 0;
    const char *bytes = PyUnicode_AsUTF8AndSize(text, &size);
    if (!bytes) PyErr_Clear();
    name->is_special = bytes && size > 4 && bytes[0] == '_' && bytes[1] == '_' &&
                       bytes[size - 1] == '_' && bytes[size - 2] == '_';
    return name;
}

Name *global_name(Name *plain, Object *globals) {
    u64 key = mix(plain->key, (u64)globals);
    Name *name = map_get(&by_key, key);
    return name ? name : create(plain->text, key, plain);
}

Name *name_by_key(u64 key) {
    return map_get(&by_key, key);
}

static bool is_number(Type *type) {
    return type == &PyLong_Type || type == &PyBool_Type || type == &PyFloat_Type;
}

static bool is_constant_within(Object *object, int depth) {
    Type *type = object->type;
    if (type == &PyUnicode_Type || object == NONE || is_number(type) || type == &PyBytes_Type)
        return true;
    if (type != &PyTuple_Type || !depth || PyTuple_Size(object) > SHORT_TUPLE) return false;
    for (intptr_t at = PyTuple_Size(object); at--;) {
        Object *item = PyTuple_GetItem(object, at);
        if (!item || !is_constant_within(item, depth - 1)) return false;
    }
    return true;
}

bool is_constant(Object *object) {
    return is_constant_within(object, NESTING);
}

u64 signature_of(Object *object) {
    Type *type = object->type;
    if (!is_constant(object)) return mix((u64)object, (u64)type);
    u64 signature = (u64)type;
    if (type == &PyTuple_Type) {
        for (intptr_t at = PyTuple_Size(object); at--;)
            signature = mix(signature, signature_of(PyTuple_GetItem(object, at)));
        return signature;
    }
    intptr_t hash = PyObject_Hash(object);
    // -1 has the hash of -2.
    return mix(signature, hash == -2 ? (u64)object : (u64)hash);
}

static u64 key_within(Object *object, int depth) {
    Type *type = object->type;
    u64 key = (u64)object, bits = PRIVATE | VAGUE;
    intptr_t size;
    const char *text;
    if (type == &PyUnicode_Type && PyUnicode_GetLength(object) <= LONGEST_KEY) {
        if ((text = PyUnicode_AsUTF8AndSize(object, &size))) key = hash_bytes(text, size), bits = 0;
        if (!text) PyErr_Clear();
    } else if (type == &PyBytes_Type && PyBytes_Size(object) <= LONGEST_KEY) {
        key = ~hash_bytes(PyBytes_AsString(object), PyBytes_Size(object)), bits = 0;
    } else if (is_number(type) || object == NONE) {
        key = object == NONE ? 0xe0e : PyObject_Hash(object), bits = 0;
    } else if (type == &PyTuple_Type && depth) {
        key = 7, bits = 0;
        for (intptr_t at = PyTuple_Size(object); at--;) {
            Object *item = PyTuple_GetItem(object, at);
            u64 part = item ? key_within(item, depth - 1) : VAGUE;
            key = mix(key, part), bits |= part & (PRIVATE | VAGUE);
        }
    } else if (type->hash == _PyWeakref_RefType.hash && depth) {
        return key_within(referent(object), depth - 1);
    } else if (type->hash == PyBaseObject_Type.hash && type->flags & IS_TYPE) {
        text = ((Type *)object)->name;
        key = hash_bytes(text, __builtin_strlen(text)) + 1, bits = 0;
    } else if (type->hash == PyBaseObject_Type.hash) {
        bits = PRIVATE;
    }
    return (mix(key, 0) & ~(u64)(PRIVATE | VAGUE)) | bits;
}

u64 key_of(Object *object) {
    return key_within(object, NESTING);
}
