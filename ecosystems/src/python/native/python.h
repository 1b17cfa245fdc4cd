// The part of CPython's interface that the extension uses. It is spelled out here so that one
// build loads in every release from 3.9, and needs no headers. `evidence/__init__.py` loads it
// only where these layouts hold.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OPTIONAL __attribute__((weak))

typedef struct Type Type;
typedef struct {
    intptr_t references;
    Type *type;
} Object;

typedef int (*Visit)(Object *, void *);
typedef Object *(*FastCall)(Object *, Object *const *, intptr_t);

typedef struct {
    const char *name;
    int type;
    intptr_t offset;
    int flags;
    const char *doc;
} Member;

struct Type {
    Object head;
    intptr_t size;
    const char *name;
    intptr_t basicsize, itemsize;
    void *dealloc;
    intptr_t vectorcall_offset;
    void *getattr, *setattr, *as_async, *repr, *as_number, *as_sequence, *as_mapping, *hash;
    Object *(*call)(Object *, Object *, Object *);
    void *str, *getattro, *setattro, *as_buffer;
    unsigned long flags;
    const char *doc;
    int (*traverse)(Object *, Visit, void *);
    void *clear, *richcompare;
    intptr_t weaklistoffset;
    void *iter, *iternext, *methods;
    Member *members;
    void *getset;
    Type *base;
    Object *dict;
    Object *(*descr_get)(Object *, Object *, Object *);
    void *descr_set;
    intptr_t dictoffset;
    void *init, *alloc, *new, *free, *is_gc;
    Object *bases;
};

typedef struct {
    const char *name;
    void *function;
    int flags;
    const char *doc;
} Method;

typedef struct {
    Object head;
    Method *method;
} Builtin;

typedef struct {
    Object head;
    Type *owner;
    Object *name;
} Descriptor;

typedef struct {
    Descriptor head;
    Object *qualified_name;
    Method *method;
} MethodDescriptor;

typedef struct {
    Object head;
    // `None` once it has died.
    Object *referent;
} WeakReference;

typedef struct {
    Object head;
    Object *content;
} Cell;

typedef struct {
    Object head;
    intptr_t used;
    // Only before 3.12.
    uint64_t version;
} Dict;

typedef struct {
    void *bytes;
    Object *owner;
    intptr_t length, itemsize;
    int readonly, dimensions;
    void *format, *shape, *strides, *suboffsets, *internal;
} Buffer;

typedef struct {
    Object head;
    void *init;
    intptr_t index;
    Object *copy;
    const char *name, *doc;
    intptr_t size;
    Method *methods;
    void *slots, *traverse, *clear, *free;
} ModuleDefinition;

enum { VARARGS = 1, KEYWORDS = 2, ONE_ARGUMENT = 8, FASTCALL = 0x80 };
enum { OBJECT_MEMBER = 16 };
enum { TRACE_CALL = 0, TRACE_RETURN = 3 };
enum {
    IS_IMMUTABLE_TYPE = 1 << 8,
    IS_HEAP_TYPE = 1 << 9,
    HAS_GC = 1 << 14,
    IS_LIST = 1 << 25,
    IS_TUPLE = 1 << 26,
    IS_DICT = 1 << 29,
    IS_EXCEPTION = 1 << 30,
};
#define IS_TYPE (1UL << 31)

extern Type PyBaseObject_Type, PyBool_Type, PyBytes_Type, PyCFunction_Type, PyCell_Type,
    PyContextVar_Type, PyFloat_Type, PyDict_Type, PyFunction_Type, PyGetSetDescr_Type, PyList_Type, PyLong_Type,
    PyMemberDescr_Type, PyMethodDescr_Type, PyModule_Type, PySet_Type, PyTuple_Type, PyUnicode_Type,
    _PyWeakref_RefType;
extern Object _Py_NoneStruct, *PyExc_Exception;
#define NONE (&_Py_NoneStruct)

void Py_IncRef(Object *);
void Py_DecRef(Object *);
Object *Py_BuildValue(const char *, ...);
int PyArg_ParseTuple(Object *, const char *, ...);
Object *PyModule_Create2(ModuleDefinition *, int);
Object *PyModule_GetDict(Object *);

Object *PyErr_Occurred(void);
int PyErr_ExceptionMatches(Object *);
void PyErr_Clear(void);

intptr_t PyObject_Hash(Object *);
Object *PyObject_GetAttrString(Object *, const char *);
Object *PyObject_CallFunction(Object *, const char *, ...);
Object **_PyObject_GetDictPtr(Object *);
int PyObject_GetBuffer(Object *, Buffer *, int);
void PyBuffer_Release(Buffer *);
int PyType_IsSubtype(Type *, Type *);

long PyLong_AsLong(Object *);
unsigned long long PyLong_AsUnsignedLongLong(Object *);
char *PyBytes_AsString(Object *);
intptr_t PyBytes_Size(Object *);
const char *PyUnicode_AsUTF8AndSize(Object *, intptr_t *);
Object *PyUnicode_InternFromString(const char *);
intptr_t PyUnicode_GetLength(Object *);
Object *PyUnicode_FromObject(Object *);
intptr_t PyTuple_Size(Object *);
Object *PyTuple_GetItem(Object *, intptr_t);
Object *PyList_New(intptr_t);
intptr_t PyList_Size(Object *);
Object *PyList_GetItem(Object *, intptr_t);
int PyList_Append(Object *, Object *);
Object *PySet_New(Object *);
int PySet_Add(Object *, Object *);
int PyDict_Next(Object *, intptr_t *, Object **, Object **);
Object *PyDict_GetItemString(Object *, const char *);
Object *PyWeakref_NewRef(Object *, Object *);
int PyContextVar_Get(Object *, Object *, Object **);
Object *PyFunction_GetCode(Object *);
Object *PyFunction_GetClosure(Object *);
Object *PyFunction_GetDefaults(Object *);
Object *PyFunction_GetKwDefaults(Object *);

void *PyThreadState_Get(void);
void *PyInterpreterState_Get(void);
Object *PyEval_GetGlobals(void);
Object *PyFrame_GetCode(Object *);
void PyEval_SetProfile(int (*)(Object *, Object *, int, Object *), Object *);

// From 3.12.
OPTIONAL int PyDict_AddWatcher(int (*)(int, Object *, Object *, Object *));
OPTIONAL int PyDict_Watch(int, Object *);

static inline Object *none(void) {
    Py_IncRef(NONE);
    return NONE;
}

static inline Object *referent(Object *reference) {
    return ((WeakReference *)reference)->referent;
}

// Takes the item's reference over.
static inline void append(Object *list, Object *item) {
    if (list && item) PyList_Append(list, item);
    Py_DecRef(item);
}
