// The extension's functions. `evidence/native.pyi` describes them.

#include "calls.h"
#include "hooks.h"
#include "scan.h"

#define DEFINE(name) static Object *name(Object *module __attribute__((unused)), Object *given)
#define PARSE(...) \
    if (!PyArg_ParseTuple(given, __VA_ARGS__)) return NULL
#define TEXT &PyUnicode_Type

static Object *text_of(const Name *name) {
    return name ? name->text : NONE;
}

DEFINE(configure) {
    Object *roles, *shifts, *kinds, *unwatched, *sample;
    Callbacks *it = &callbacks;
    PARSE("(OOOO)SSOOOOOOO", &it->classify, &it->probe, &it->inspect, &it->look, &roles, &shifts,
          &it->disable, &it->foreign_names, &it->on_threads, &graph.owners, &kinds, &unwatched,
          &sample);
    // All of it is used until the process ends.
    Py_IncRef(given);
    it->roles = PyBytes_AsString(roles), it->shifts = PyBytes_AsString(shifts);
    set_kinds(kinds, unwatched, (Type *)sample);
    journal.thread = PyThreadState_Get(), journal.is_busy = true;
    return none();
}

DEFINE(hook) {
    Object *lookups, *looks, *reflection, *cache, *reducer;
    PARSE("OOOOO", &lookups, &looks, &reflection, &cache, &reducer);
    return Py_BuildValue(
        "i", install_hooks(lookups, looks, reflection, (Type *)cache, (MethodDescriptor *)reducer));
}

DEFINE(profile) {
    (void)given;
    PyEval_SetProfile(on_profile, NULL);
    return none();
}

DEFINE(pause) {
    int is_busy, was_busy = journal.is_busy;
    PARSE("p", &is_busy);
    if (!is_on_thread()) journal.is_busy = is_busy;
    return Py_BuildValue("i", was_busy);
}

DEFINE(begin) {
    (void)given;
    begin_scope(graph.scan + 1);
    return none();
}

DEFINE(end) {
    (void)given;
    end_scope();
    return none();
}

DEFINE(take_blindness) {
    (void)given;
    bool was_blind = journal.is_blind;
    journal.is_blind = false;
    return Py_BuildValue("i", was_blind);
}

DEFINE(stack) {
    (void)given;
    Object *numbers = PyList_New(0);
    journal.activity++;
    for (u32 at = journal.level.frames; is_at_work() && at < journal.frames.count; at++)
        append(numbers, Py_BuildValue("I", journal.frames.items[at].code->number));
    return numbers;
}

DEFINE(ran) {
    (void)given;
    Object *tokens = PySet_New(NULL);
    EACH_EVENT(event) {
        Code *code = event->what;
        if (tokens && event->verb == CALLED && code->token != NONE) PySet_Add(tokens, code->token);
    }
    return tokens;
}

DEFINE(calls) {
    (void)given;
    Object *pairs = PyList_New(0);
    EACH_EVENT(event) {
        if (event->verb != CALLED) continue;
        long by = event->by ? (long)event->by->number : -1;
        append(pairs, Py_BuildValue("lI", by, ((Code *)event->what)->number));
    }
    return pairs;
}

DEFINE(lookups) {
    (void)given;
    Object *found = PyList_New(0);
    EACH_EVENT(event) {
        if (event->verb != LOADED && event->verb != STORED) continue;
        long by = event->by ? (long)event->by->number : -1;
        append(found, Py_BuildValue("OliO", text_of(event->what), by, event->verb == STORED,
                                    text_of((Name *)event->key)));
    }
    return found;
}

DEFINE(cache_calls) {
    (void)given;
    Object *found = PyList_New(0);
    EACH_EVENT(event) {
        Code *cache = event->what;
        if ((event->verb == HIT || event->verb == FILLED) &&
            (cache->filled_by || event->verb == FILLED))
            append(found, Py_BuildValue("IKi", cache->number, event->key, event->verb == FILLED));
    }
    return found;
}

static void add_number(Object *set, long value) {
    Object *number = Py_BuildValue("l", value);
    if (set && number) PySet_Add(set, number);
    Py_DecRef(number);
}

DEFINE(spellers) {
    Object *text;
    int is_store;
    PARSE("O!p", TEXT, &text, &is_store);
    Object *numbers = PySet_New(NULL);
    Name *name = name_of(text);
    EACH(it, name->spellers[is_store])
        if ((*it)->ran == journal.epoch) add_number(numbers, (*it)->number);
    if (name->looked_up != journal.epoch) return numbers;
    EACH_EVENT(event)
        if (event->verb == (is_store ? STORED : LOADED) && event->what == name)
            add_number(numbers, event->by ? (long)event->by->number : -1);
    return numbers;
}

DEFINE(which_ran) {
    Object *numbers;
    PARSE("O!", &PyList_Type, &numbers);
    Object *found = PyList_New(0);
    for (intptr_t at = PyList_Size(numbers); found && at--;) {
        Object *number = PyList_GetItem(numbers, at);
        Code *code = code_by_number(PyLong_AsLong(number));
        if (code && code->ran == journal.epoch) PyList_Append(found, number);
    }
    return found;
}

DEFINE(openers) {
    u64 node;
    PARSE("K", &node);
    Object *numbers = PyList_New(0);
    EACH_EVENT(event)
        if (event->verb == OPENED && event->by && event->what == ((Node *)node)->object)
            append(numbers, Py_BuildValue("I", event->by->number));
    return numbers;
}

DEFINE(address) {
    u64 node;
    PARSE("K", &node);
    return Py_BuildValue("K", (u64)((Node *)node)->object);
}

DEFINE(probe_loaders) {
    Object *text;
    PARSE("O!", TEXT, &text);
    name_of(text)->is_probed = true;
    EACH(it, name_of(text)->spellers[false]) (*it)->is_probed = true;
    return none();
}

DEFINE(stop_probing) {
    u64 number;
    PARSE("K", &number);
    if (code_by_number(number)) code_by_number(number)->is_probed = false;
    return none();
}

DEFINE(key) {
    Object *object;
    PARSE("O", &object);
    return Py_BuildValue("K", key_of(object));
}

DEFINE(gate) {
    Object *text;
    u64 item;
    int passes_wrappers;
    PARSE("O!Kp", TEXT, &text, &item, &passes_wrappers);
    open_gate(name_of(text), item, passes_wrappers);
    return none();
}

DEFINE(add_module) {
    Object *object, *title;
    int owner, is_fallback;
    PARSE("O!O!ip", &PyModule_Type, &object, TEXT, &title, &owner, &is_fallback);
    graph.is_importing = true;
    add_root(object, MODULE, title, owner)->is_fallback = is_fallback;
    return none();
}

DEFINE(hold) {
    Object *object, *title;
    int owner;
    PARSE("OO!i", &object, TEXT, &title, &owner);
    Kind kind = owner == RUNNER ? INSTANCE : kind_of(object);
    graph.is_importing = false;
    return Py_BuildValue("i", kind != LEAF && pin(object, kind, title, owner));
}

DEFINE(release) {
    Object *object;
    PARSE("O", &object);
    Node *node = node_at(object);
    if (node && !node->reference && !node->parent) let_go(node);
    return none();
}

static long label_of(const Node *node, u64 slot) {
    EACH(mark, node->marks)
        if (mark->key == slot && mark->label > 0) return mark->label;
    return 0;
}

// The name of a mapping that is written in Python, for the objects that it keeps its items in.
static Name *name_of_wrapper(const Node *node) {
    const Node *wrapper = node->kind == INSTANCE ? node : node->parent;
    const Node *holder = wrapper && wrapper->kind == INSTANCE ? wrapper->parent : NULL;
    bool is_named =
        holder && (holder->reference || holder->kind == INSTANCE || holder->type == &PyCell_Type);
    return is_named ? wrapper->name : NULL;
}

static Object *title_of(const Node *node) {
    for (int steps = 64; node->parent && !node->title && steps--;) node = node->parent;
    return node->title ? node->title : NONE;
}

DEFINE(changes) {
    Object *pinned;
    int follows_all, is_importing;
    PARSE("O!pp", &PyTuple_Type, &pinned, &follows_all, &is_importing);
    graph.is_importing = is_importing;
    Object *labels = scan(pinned, follows_all), *found = PyList_New(0);
    EACH(it, graph.changes) {
        Node *node = it->node;
        append(found, Py_BuildValue("KKOOOilKKKK", (u64)node, it->key, text_of(it->name),
                                    text_of(name_of_wrapper(node)), title_of(node), it->flags,
                                    label_of(node, it->key), node->place, it->before.exact,
                                    it->after.exact, it->after.stable));
    }
    return Py_BuildValue("NN", found, labels);
}

DEFINE(mark) {
    u64 node, slot;
    long label;
    int is_item;
    PARSE("KKlp", &node, &slot, &label, &is_item);
    set_mark((Node *)node, (Mark){slot, label, is_item});
    return none();
}

DEFINE(expect) {
    u64 place, slot;
    long label;
    int is_item;
    PARSE("KKlp", &place, &slot, &label, &is_item);
    expect_mark(place, (Mark){slot, label, is_item});
    return none();
}

DEFINE(ways_in) {
    u64 start;
    Object *own;
    PARSE("KO", &start, &own);
    static Map seen;
    static VECTOR(Link) pending;
    Object *found = PyList_New(0);
    map_clear(&seen);
    PUSH(pending, (Link){(Node *)start, own->type == TEXT ? name_of(own) : NULL});
    while (pending.count) {
        Link link = pending.items[--pending.count];
        Node *node = link.holder;
        bool is_unknown = node->links.count == MANY_LINKS || node->kind == RESULTS;
        Object *name = is_unknown ? NONE : node->reference ? text_of(link.name) : node->title;
        if (name) append(found, Py_BuildValue("Oii", name, node->owner, node->kind == CLASS));
        if (map_put(&seen, (u64)node, node))
            EACH(it, node->links)
                if (!it->holder->is_doubtful) PUSH(pending, *it);
    }
    return found;
}

DEFINE(attributes_within) {
    u64 start, slot;
    int is_cache;
    PARSE("KKp", &start, &slot, &is_cache);
    static Map seen;
    static VECTOR(Entry *) pending;
    Code *cache = is_cache ? code_by_number(start) : NULL;
    Node *node = cache ? results_of(cache) : (Node *)start;
    Object *found = PySet_New(NULL);
    map_clear(&seen);
    if (node)
        EACH(it, node->entries)
            if (cache || it->key == slot) PUSH(pending, it);
    for (u32 first = pending.count; pending.count;) {
        Entry *entry = pending.items[--pending.count];
        bool is_top = pending.count < first;
        first -= is_top;
        Node *child =
            entry->child && entry->child->born >= journal.level.scan ? entry->child : NULL;
        bool is_container = child && child->kind != INSTANCE && child->kind != FUNCTION &&
                            child->kind != CLASS && !(child->type->flags & IS_TUPLE);
        bool is_told = is_top ? is_container : entry->name != NULL;
        Object *pair =
            is_told ? Py_BuildValue("Oi", is_top ? NONE : entry->name->text, is_container) : NULL;
        if (found && pair) PySet_Add(found, pair);
        Py_DecRef(pair);
        if (child && map_put(&seen, (u64)child, child))
            EACH(it, child->entries) PUSH(pending, it);
    }
    return found;
}

#define PLAIN(name) {#name, name, VARARGS, NULL}
#define FAST(name) {#name, name, FASTCALL, NULL}

static Method methods[] = {
    PLAIN(configure),
    PLAIN(hook),
    PLAIN(profile),
    PLAIN(pause),
    PLAIN(begin),
    PLAIN(end),
    PLAIN(take_blindness),
    PLAIN(stack),
    PLAIN(ran),
    PLAIN(calls),
    PLAIN(lookups),
    PLAIN(cache_calls),
    PLAIN(spellers),
    PLAIN(probe_loaders),
    PLAIN(stop_probing),
    PLAIN(key),
    PLAIN(gate),
    PLAIN(add_module),
    PLAIN(hold),
    PLAIN(release),
    PLAIN(changes),
    PLAIN(mark),
    PLAIN(expect),
    PLAIN(ways_in),
    PLAIN(attributes_within),
    PLAIN(which_ran),
    PLAIN(openers),
    PLAIN(address),
    FAST(on_start),
    FAST(on_return),
    FAST(on_throw),
    FAST(on_unwind),
    {NULL, NULL, 0, NULL},
};

static ModuleDefinition definition = {
    .head = {1, NULL}, .name = "native", .size = -1, .methods = methods};

__attribute__((visibility("default"))) Object *PyInit_native(void) {
    enum { STABLE_ABI = 3 };
    return PyModule_Create2(&definition, STABLE_ABI);
}
