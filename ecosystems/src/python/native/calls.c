#include "calls.h"

// Past this many calls in one scope, Python takes a probed function to have used anything.
enum { PROBES = 200 };

Callbacks callbacks;

static Map by_object;
static VECTOR(Code *) codes;

Code *new_code(Owner owner) {
    Code *code = allocate(sizeof *code);
    *code = (Code){.number = codes.count, .owner = owner, .token = NONE};
    PUSH(codes, code);
    return code;
}

Code *code_by_number(u64 number) {
    return number < codes.count ? codes.items[number] : NULL;
}

bool spells(const Code *code, const Name *plain, bool is_store) {
    EACH(it, code->spellings)
        if (it->name->plain == plain && it->is_store == is_store) return true;
    return false;
}

static void spell(Code *code, Object *text, Role role) {
    if (text->type != &PyUnicode_Type) return;
    Name *name = name_of(text);
    bool is_global = role == LOADS_GLOBAL || role == STORES_GLOBAL;
    if (role == LOADS_ATTRIBUTE && code->owner != PROJECT && !name->is_foreign) {
        name->is_foreign = true;
        PyList_Append(callbacks.foreign_names, text);
    }
    if (code->owner <= QUIET) return;
    name->is_stored_by_project |= role == STORES_ATTRIBUTE && code->owner == PROJECT;
    Spelling new = {is_global ? global_name(name, code->globals) : name,
                    role == STORES_ATTRIBUTE || role == STORES_GLOBAL};
    // Names tend to repeat soon, and a search of them all would be slow in a long module.
    for (u32 at = code->spellings.count, left = 16; at-- && left--;) {
        Spelling *known = &code->spellings.items[at];
        if (known->name == new.name && known->is_store == new.is_store) return;
    }
    PUSH(code->spellings, new);
    code->is_probed |= name->is_probed && !new.is_store && (!is_global || !name->is_special);
    __auto_type spellers = &name->spellers[new.is_store];
    if (!spellers->count || spellers->items[spellers->count - 1] != code) PUSH(*spellers, code);
}

static void read_bytecode(Code *code, Object *bytecode, Object *names) {
    const uint8_t *bytes = (const uint8_t *)PyBytes_AsString(bytecode);
    intptr_t size = PyBytes_Size(bytecode), argument = 0;
    for (intptr_t at = 0; at + 1 < size; at += 2) {
        Role role = callbacks.roles[bytes[at]];
        argument = argument << 8 | bytes[at + 1];
        if (role == EXTENDS) continue;
        argument >>= callbacks.shifts[bytes[at]];
        if (role && argument < PyTuple_Size(names))
            spell(code, PyTuple_GetItem(names, argument), role);
        argument = 0;
    }
}

// NULL with an exception set, if Python could not say.
static Code *learn(Object *object) {
    Code *code = new_code(RUNNER);
    Object *globals = PyEval_GetGlobals(), *token, *bytecode, *names, *others;
    int owner, is_class_body, is_hook;
    Object *answer = PyObject_CallFunction(callbacks.classify, "OIO", object, code->number,
                                           globals ? globals : NONE);
    if (!answer || !PyArg_ParseTuple(answer, "iOppSOO", &owner, &token, &is_class_body, &is_hook,
                                     &bytecode, &names, &others)) {
        Py_DecRef(answer);
        return NULL;
    }
    code->owner = owner, code->token = token, code->globals = globals;
    code->is_class_body = is_class_body, code->is_hook = is_hook;
    read_bytecode(code, bytecode, names);
    for (intptr_t at = PyTuple_Size(others); at-- > 0;)
        spell(code, PyTuple_GetItem(others, at), LOADS_ATTRIBUTE);
    // To hold the code keeps its address its own.
    Py_IncRef(object);
    Py_IncRef(token);
    Py_DecRef(answer);
    map_put(&by_object, (u64)object, code);
    return code;
}

typedef enum { GO_ON, NEVER_AGAIN, RAISE } Answer;

static bool works_for_runner(const Code *code) {
    return code->owner <= LIBRARY ? !is_at_work()
                                  : code->owner == PACKAGE && top_frame() && top_frame()->is_idle;
}

static Answer enter(Object *object) {
    bool on_thread = is_on_thread();
    if (journal.is_busy && !on_thread) return GO_ON;
    Code *code = map_get(&by_object, (u64)object);
    if (!code) {
        journal.is_busy |= !on_thread;
        code = learn(object);
        journal.is_busy &= on_thread;
        if (!code) return settle_callback(NULL) ? GO_ON : RAISE;
    }
    if (code->owner == RUNNER) return NEVER_AGAIN;
    if (on_thread) {
        if (code->ran != journal.epoch) note(CALLED, NULL, code, 0);
        if (!code->is_noted_on_thread) PyList_Append(callbacks.on_threads, code->token);
        code->is_noted_on_thread = true;
        return GO_ON;
    }
    if (code->is_hook) PUSH(journal.frames, (Frame){code, true});
    if (code->is_hook || works_for_runner(code)) return GO_ON;
    Code *caller = top_frame() ? top_frame()->code : NULL;
    if (code->ran != journal.epoch || code->caller != caller) note(CALLED, caller, code, 0);
    if (caller && caller->owner == CACHE && caller->filled_by < code->owner)
        caller->filled_by = code->owner;
    code->caller = caller;
    journal.activity++;
    PUSH(journal.frames, (Frame){code, false});
    return GO_ON;
}

static Answer leave(Object *object) {
    bool on_thread = is_on_thread();
    if (journal.is_busy && !on_thread) return GO_ON;
    Code *code = map_get(&by_object, (u64)object);
    if (!code) return GO_ON;
    if (code->owner == RUNNER) return NEVER_AGAIN;
    if (!on_thread) {
        if (!code->is_hook && works_for_runner(code)) return GO_ON;
        // Greenlets leave frames behind.
        u32 at = journal.frames.count;
        while (at && journal.frames.items[at - 1].code != code) at--;
        if (at) journal.frames.count = at - 1;
    }
    if (!code->is_probed || code->is_hook || code->probes > PROBES) return GO_ON;
    journal.is_busy |= !on_thread;
    int is_last = ++code->probes > PROBES;
    Object *result = PyObject_CallFunction(callbacks.probe, "Ii", code->number, is_last);
    journal.is_busy &= on_thread;
    return settle_callback(result) ? GO_ON : RAISE;
}

static Object *reply(Answer answer, Object *never_again) {
    Object *result = answer == RAISE ? NULL : answer == NEVER_AGAIN ? never_again : NONE;
    Py_IncRef(result);
    return result;
}

#define CALLBACK(name, action, never_again) \
    Object *name(Object *module, Object *const *arguments, intptr_t count) { \
        (void)module; \
        return reply(count ? action(arguments[0]) : GO_ON, never_again); \
    }

CALLBACK(on_start, enter, callbacks.disable)
CALLBACK(on_return, leave, callbacks.disable)
CALLBACK(on_throw, enter, NONE)
CALLBACK(on_unwind, leave, NONE)

int on_profile(Object *own, Object *frame, int event, Object *argument) {
    (void)own, (void)argument;
    if (event != TRACE_CALL && event != TRACE_RETURN) return 0;
    Object *code = PyFrame_GetCode(frame);
    Answer answer = event == TRACE_CALL ? enter(code) : leave(code);
    Py_DecRef(code);
    return answer == RAISE ? -1 : 0;
}
