#include "parts.h"

// A larger buffer takes too long to hash after each test.
enum { LARGEST_BUFFER = 1 << 20 };
enum { C_CONTIGUOUS = 0x38 };

static Object *known_kinds, *unwatched_modules;
static Type *python_class;
static Map by_type;

void set_kinds(Object *kinds, Object *unwatched, Type *sample) {
    known_kinds = kinds, unwatched_modules = unwatched, python_class = sample;
}

static bool is_from_python(Type *type) {
    return type->dealloc == python_class->dealloc && type->base &&
           (type->traverse == python_class->traverse || type->basicsize == type->base->basicsize);
}

static Type *base_in_c(Type *type) {
    while (is_from_python(type)) type = type->base;
    return type;
}

const char *module_of(Type *class) {
    Object *name = class->flags & IS_HEAP_TYPE && class->dict
                       ? PyDict_GetItemString(class->dict, "__module__")
                       : NULL;
    const char *text =
        name && name->type == &PyUnicode_Type ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    if (name && !text) PyErr_Clear();
    return text;
}

static bool is_unwatched(Type *type) {
    const char *module = module_of(type);
    for (intptr_t at = module ? PyTuple_Size(unwatched_modules) : 0, size; at--;) {
        const char *start = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(unwatched_modules, at), &size);
        if (!__builtin_strncmp(module, start, size) && (!module[size] || module[size] == '.'))
            return true;
    }
    return false;
}

bool is_runners(Object *object) {
    return is_from_python(object->type) && is_unwatched(object->type);
}

static Kind listed_kind(Type *type) {
    char name[128] = {0};
    __builtin_strncpy(name, type->name, sizeof name - 1);
    char *first = __builtin_strchr(name, '.'), *last = __builtin_strrchr(name, '.');
    Object *kind = PyDict_GetItemString(known_kinds, name);
    if (!kind && last) kind = PyDict_GetItemString(known_kinds, last);
    if (!kind && first) *first = 0, kind = PyDict_GetItemString(known_kinds, name);
    if (kind) return PyLong_AsLong(kind);
    if (type->base && type->base != &PyBaseObject_Type) return listed_kind(type->base);
    return type->basicsize == PyBaseObject_Type.basicsize ? LEAF : OPAQUE;
}

static Kind kind_of_c_type(Type *type) {
    if (type->flags & IS_DICT) return DICT;
    if (type->flags & (IS_LIST | IS_TUPLE)) return CONTAINER;
    if (type->flags & IS_EXCEPTION || PyType_IsSubtype(type, &PyModule_Type)) return LEAF;
    if (PyType_IsSubtype(type, &PySet_Type)) return SET;
    if (type == &PyFunction_Type) return FUNCTION;
    return type == &PyContextVar_Type ? VARIABLE : listed_kind(type);
}

Kind kind_of(Object *object) {
    if (is_constant(object)) return LEAF;
    if (object->type->flags & IS_TYPE) {
        Type *class = (Type *)object;
        bool is_mutable = class->flags & IS_HEAP_TYPE && !(class->flags & IS_IMMUTABLE_TYPE);
        return is_mutable && class->dict && !is_unwatched(class) ? CLASS : LEAF;
    }
    Type *base = base_in_c(object->type);
    uintptr_t known = (uintptr_t)map_get(&by_type, (u64)base);
    if (!known) {
        map_put(&by_type, (u64)base, (void *)(known = kind_of_c_type(base) + 1));
        Py_IncRef(&base->head);
    }
    Kind kind = known - 1;
    if (base == object->type) return kind;
    if (is_unwatched(object->type) || PyType_IsSubtype(base, &PyModule_Type)) return LEAF;
    // A subclass may run code as it gives out a thread's attributes.
    return kind == LEAF ? INSTANCE : kind == LOCAL ? CONTAINER : kind;
}

typedef struct {
    Parts *parts;
    Object *object, *dict;
    PartKind kind;
    // All constant elements, as one hash.
    u64 constants;
    bool is_stable;
} Finder;

static void add(Finder *finder, PartKind kind, u64 number, void *label, Object *value) {
    if (value) PUSH(*finder->parts, (Part){kind, number, label, value});
}

static int add_element(Object *value, void *given) {
    Finder *finder = given;
    if (!value || value == finder->dict || value == &finder->object->type->head) return 0;
    if (finder->kind == ITEM) {
        add(finder, ITEM, 0, value, value);
    } else if (is_constant(value)) {
        u64 hash = finder->is_stable ? key_of(value) : signature_of(value);
        finder->constants = mix(finder->constants, hash);
    } else {
        add(finder, ELEMENT, mix(ELEMENT, finder->parts->count), NULL, value);
    }
    return 0;
}

static void add_entries(Finder *finder, Object *dict, PartKind kind) {
    Object *key, *value;
    for (intptr_t at = 0; PyDict_Next(dict, &at, &key, &value);) {
        bool is_name = kind == ATTRIBUTE && key->type == &PyUnicode_Type;
        add(finder, is_name ? ATTRIBUTE : ITEM, 0, key, value);
    }
}

static void add_attributes(Finder *finder) {
    Object *object = finder->object, **dict = _PyObject_GetDictPtr(object);
    if (dict && *dict && (*dict)->type->flags & IS_DICT)
        add_entries(finder, finder->dict = *dict, ATTRIBUTE);
    for (Type *type = object->type; is_from_python(type); type = type->base)
        for (Member *member = type->members; member && member->name; member++)
            if (member->type == OBJECT_MEMBER)
                add(finder, SLOT, 0, member, *(Object **)((char *)object + member->offset));
    // A class that a test defined is reached only through its instances.
    if (is_from_python(object->type)) add(finder, ELEMENT, 1, NULL, &object->type->head);
}

static void add_function(Finder *finder) {
    Object *function = finder->object, *code = PyFunction_GetCode(function);
    Object *closure = PyFunction_GetClosure(function);
    add(finder, ELEMENT, 2, NULL, code);
    add(finder, ELEMENT, 3, NULL, PyFunction_GetDefaults(function));
    add(finder, ELEMENT, 4, NULL, PyFunction_GetKwDefaults(function));
    for (intptr_t at = closure ? PyTuple_Size(closure) : 0; at--;)
        add(finder, CELL, at + 5, code, PyTuple_GetItem(closure, at));
}

static u64 hash_of_fields(Object *object, Type *base) {
    u64 hash = 0;
    for (intptr_t at = sizeof(Object); at + 8 <= base->basicsize; at += 8)
        if (at != base->weaklistoffset && at != base->dictoffset)
            hash = mix(hash, *(u64 *)((char *)object + at));
    return hash;
}

// One that cannot be hashed seems to change at each look.
static u64 hash_of_buffer(Object *object) {
    static u64 looks;
    Buffer buffer;
    if (is_from_python(object->type) || PyObject_GetBuffer(object, &buffer, C_CONTIGUOUS)) {
        PyErr_Clear();
        return ++looks;
    }
    u64 hash = buffer.readonly                  ? 1
               : buffer.length > LARGEST_BUFFER ? ++looks
                                                : hash_bytes(buffer.bytes, buffer.length);
    PyBuffer_Release(&buffer);
    return hash;
}

// Without a limit, a cache keeps its results in a dictionary.
static int add_result(Object *value, void *given) {
    Finder *finder = given;
    if (!value || is_constant(value)) return 0;
    add(finder, ELEMENT, (u64)value, NULL, value);
    Object *key, *result;
    for (intptr_t at = 0; value->type->flags & IS_DICT && PyDict_Next(value, &at, &key, &result);)
        if (!is_constant(result)) add(finder, ELEMENT, (u64)result, NULL, result);
    return 0;
}

void find_parts(Object *object, Kind kind, Parts *parts, bool is_stable) {
    Finder finder = {parts, object, NULL, kind == SET ? ITEM : ELEMENT, 0, is_stable};
    Type *base = base_in_c(object->type);
    Object *value = NULL;
    parts->count = 0;
    if (kind == MODULE) return add_entries(&finder, PyModule_GetDict(object), ATTRIBUTE);
    if (kind == RESULTS) return (void)base->traverse(object, add_result, &finder);
    if (kind == CLASS) {
        add_entries(&finder, ((Type *)object)->dict, ATTRIBUTE);
        return add(&finder, ELEMENT, 1, NULL, ((Type *)object)->bases);
    }
    add_attributes(&finder);
    if (kind == DICT) add_entries(&finder, object, ITEM);
    if (kind == FUNCTION) add_function(&finder);
    if (kind == VARIABLE && !PyContextVar_Get(object, NULL, &value)) {
        // The context holds it too.
        add(&finder, ELEMENT, 2, NULL, value);
        Py_DecRef(value);
    }
    if (kind == LOCAL) {
        if ((value = PyObject_GetAttrString(object, "__dict__"))) add_entries(&finder, value, ITEM);
        if (!value) PyErr_Clear();
        Py_DecRef(value);
    }
    bool shows_references = kind == CONTAINER || kind == BYTES || kind == SET;
    if (shows_references && base->flags & HAS_GC && base->traverse)
        base->traverse(object, add_element, &finder);
    if (kind == BYTES || kind == RANDOM) finder.constants += hash_of_fields(object, base);
    if (kind == BUFFER) finder.constants = hash_of_buffer(object);
    if (finder.constants) PUSH(*parts, (Part){ELEMENT, finder.constants, NULL, NULL});
}

u64 identity_of(const Part *part) {
    if (part->kind == ATTRIBUTE || part->kind == ITEM)
        return mix(signature_of(part->label), part->kind);
    return mix(part->kind == SLOT ? (u64)part->label : part->value ? part->number : 0, part->kind);
}

u64 signature_of_part(const Part *part) {
    return part->value ? signature_of(part->value) : part->number;
}

Name *name_of_part(const Part *part) {
    if (part->kind == ATTRIBUTE) return name_of(part->label);
    if (part->kind != SLOT && part->kind != CELL) return NULL;
    Object *made = part->kind == SLOT ? PyUnicode_InternFromString(((Member *)part->label)->name)
                                      : PyObject_GetAttrString(part->label, "co_freevars");
    Object *text = made && part->kind == CELL ? PyTuple_GetItem(made, part->number - 5) : made;
    Name *name = text && text->type == &PyUnicode_Type ? name_of(text) : NULL;
    if (!text) PyErr_Clear();
    Py_DecRef(made);
    return name;
}
