#include "scan.h"

typedef struct {
    Node *node;
    // The name that led here, and the one whose keys limit the visit, if any.
    Name *name, *gate;
} Step;

typedef VECTOR(Step) Steps;

static Map gates;
static Object *labels;
static u32 labels_seen;
static bool is_following_all;
static Code *current_cache;

void open_gate(Name *name, u64 key, bool passes_wrappers) {
    name->keyed = graph.scan + 1, name->passes_wrappers = passes_wrappers;
    map_put(&gates, mix(name->key, key), name);
    map_put(&gates, mix(name->key, key & STORED_KEY), name);
}

static bool is_loaded(const Name *name) {
    return name && name->loaded == journal.epoch;
}

static bool passes(Name *gate, u64 key) {
    return !gate || key & VAGUE || map_get(&gates, mix(gate->key, key));
}

// `object.__getstate__` hands out all attributes too. A hook on it would change what pickles.
static bool may_give_state(const Node *node) {
    static Name *method;
    if (!method) method = name_of(PyUnicode_InternFromString("__getstate__"));
    return node->kind == INSTANCE && node->owner == PROJECT && is_loaded(method);
}

static bool is_open(const Node *node) {
    if (node->is_runners) return false;
    return is_following_all || may_give_state(node) || has_happened(OPENED, NULL, node->object, 0);
}

static void see_marks(Step step, bool open) {
    Node *node = step.node;
    EACH(mark, node->marks) {
        Name *name = mark->is_item || mark->key == ELEMENTS ? NULL : name_by_key(mark->key);
        bool is_seen = mark->is_item ? passes(step.gate, mark->key) : open || mark->key == ELEMENTS;
        if (name && !is_seen) {
            Name *global = node->kind == MODULE ? global_name(name, node->dict) : NULL;
            // The interpreter itself uses special names, and falls back on the built-in ones.
            is_seen = is_loaded(name) || is_loaded(global) || name->is_special || node->is_fallback;
        }
        if (!is_seen) continue;
        name = name ? name : step.name;
        Object *pair = Py_BuildValue("lO", mark->label, name ? name->text : NONE);
        if (pair) PySet_Add(labels, pair);
        Py_DecRef(pair);
        labels_seen++;
    }
}

static bool is_mapping(const Node *node) {
    return node->kind == DICT || node->kind == SET;
}

static void follow(Steps *steps, Step from, const Entry *entry, bool open) {
    Node *node = from.node, *child = entry->child;
    if (!child || (node->is_runners && !is_guest(entry->name))) return;
    Step step = {child, entry->name ? entry->name : from.name, NULL};
    if (entry->is_item && !passes(from.gate, entry->key)) return;
    if (entry->name) {
        bool is_implied = entry->name->is_special && child->kind == FUNCTION &&
                          node->kind == CLASS && node->owner == PROJECT;
        if (!open && !is_implied && !is_loaded(entry->name) && !is_loaded(entry->global)) return;
        step.gate = entry->name->keyed == graph.scan && !open ? entry->name : NULL;
    }
    // A mapping that is written in Python keeps its items in a dictionary.
    if (from.gate && from.gate->passes_wrappers && node->kind == INSTANCE && is_mapping(child))
        step = (Step){child, from.name, from.gate};
    if (from.gate && node->type == &PyCell_Type) step.gate = from.gate;
    PUSH(*steps, step);
}

static void follow_all(Steps *steps, Step from, bool open) {
    Node *node = from.node;
    if (node->entries.count < LARGE) {
        EACH(entry, node->entries) follow(steps, from, entry, open);
        return;
    }
    if (!node->has_leads) node->leads.count = 0;
    for (u32 at = 0; !node->has_leads && at < node->entries.count; at++)
        if (node->entries.items[at].child) PUSH(node->leads, at);
    node->has_leads = true;
    EACH(at, node->leads) follow(steps, from, &node->entries.items[*at], open);
}

// A walk through what has been let go touches no object.
static void walk(Steps *steps, bool is_live) {
    static Map gone;
    if (!is_live) map_clear(&gone);
    while (steps->count) {
        Step step = steps->items[--steps->count];
        Node *node = step.node;
        if (!is_live && !map_put(&gone, (u64)node, node)) continue;
        if (is_live) {
            if (node->visited == graph.scan && (!node->gate || node->gate == step.gate)) continue;
            step.gate = node->visited == graph.scan ? NULL : step.gate;
            node->visited = graph.scan, node->gate = step.gate;
            if (!node->reference) compare(node);
        }
        bool open = is_open(node);
        see_marks(step, open);
        // A test that lists a module does not thereby use all that lies behind its names.
        open &= is_following_all || !node->reference || node->owner == PROJECT;
        follow_all(steps, step, open);
    }
}

static bool on_drop(Node *holder, Entry *entry) {
    static Steps steps;
    u32 before = labels_seen;
    follow(&steps, (Step){holder, holder->name, holder->gate}, entry, is_open(holder));
    walk(&steps, false);
    return labels_seen != before;
}

static bool is_result(Node *cache, Object *value) {
    (void)cache;
    return has_happened(MADE, current_cache, value, 0) ||
           has_happened(GAVE, current_cache, value, 0);
}

Node *results_of(Code *cache) {
    Node *node = referent(cache->cache) == NONE ? NULL : node_at(referent(cache->cache));
    return node && node->kind == RESULTS && !node->is_doubtful ? node : NULL;
}

static void add_results(Steps *steps, Code *cache) {
    static Object *title;
    Object *object = referent(cache->cache);
    if (object == NONE || cache->scanned == graph.scan) return;
    if (!title) title = PyUnicode_InternFromString("(a cached result)");
    current_cache = cache;
    Node *node = node_at(object);
    if (node && !cache->scanned) let_go(node);
    cache->scanned = graph.scan;
    node = pin(object, RESULTS, title, cache->filled_by);
    node->cache = cache->cache;
    compare(node);
    EACH(entry, node->entries) {
        Node *child = entry->child;
        if (!child || !is_result(node, child->object)) continue;
        // A new result may have the address of one that was thrown out.
        bool is_new = has_happened(MADE, cache, child->object, 0) && child->parent == node;
        if (is_new && child->born < journal.level.scan) renew(child);
        PUSH(*steps, (Step){child, node->name, NULL});
    }
}

static void add_root_step(Steps *steps, Node *root) {
    if (root->visited != graph.scan && is_alive(root)) PUSH(*steps, (Step){root, NULL, NULL});
}

static bool has_name(const Node *root, u32 position, const Name *name) {
    if (position >= root->entries.count) return false;
    return root->entries.items[position].name == name ||
           root->entries.items[position].global == name;
}

static const Entry *entry_at(Home *home, const Name *name) {
    Node *root = home->root;
    if (!has_name(root, home->position, name))
        for (home->position = root->entries.count; home->position--;)
            if (has_name(root, home->position, name)) break;
    bool is_there = has_name(root, home->position, name) && is_alive(root);
    return is_there ? &root->entries.items[home->position] : NULL;
}

static void add_home(Steps *steps, Name *name, u32 number) {
    Home *home = &name->homes.items[number];
    const Entry *entry = entry_at(home, name);
    if (entry) follow(steps, (Step){home->root, NULL, NULL}, entry, false);
}

static bool has_attributes(Object *function) {
    const Dict *attributes = (Dict *)*_PyObject_GetDictPtr(function);
    return (attributes && attributes->used) || PyFunction_GetKwDefaults(function);
}

// Whether a visit to it would find nothing.
static bool is_plain(Node *node) {
    if (!node || node->kind != FUNCTION || node->marks.count || node->is_doubtful) return false;
    EACH(it, node->entries)
        if (it->child) return false;
    return node->object->type == &PyFunction_Type && !has_attributes(node->object) &&
           has_same_parts(node);
}

static void divide_homes(Name *name) {
    if (name->divided_at != graph.unsettled)
        name->plain_homes.count = name->other_homes.count = 0;
    name->divided_at = graph.unsettled;
    for (u32 at = name->plain_homes.count + name->other_homes.count; at < name->homes.count; at++) {
        const Entry *entry = entry_at(&name->homes.items[at], name);
        Object *it = entry && is_plain(entry->child) ? entry->child->object : NULL;
        if (it) {
            entry->child->is_settled = name->homes.items[at].root->is_settled = true;
            PUSH(name->plain_homes, (Plain){it, PyFunction_GetCode(it), PyFunction_GetDefaults(it), at});
        } else {
            PUSH(name->other_homes, at);
        }
    }
}

// Thousands of modules or classes may have a function of one name. A glance at each has to do.
static void add_homes(Steps *steps, Name *name) {
    divide_homes(name);
    EACH(it, name->other_homes) add_home(steps, name, *it);
    EACH(it, name->plain_homes) {
        // Another object may have come to have its address in the same slot.
        bool is_same = it->function->type == &PyFunction_Type && !has_attributes(it->function) &&
                       PyFunction_GetCode(it->function) == it->code &&
                       PyFunction_GetDefaults(it->function) == it->defaults;
        if (!is_same) add_home(steps, name, it->home);
    }
}

Object *scan(Object *pinned, bool follows_all) {
    static Steps steps;
    if (!(labels = PySet_New(NULL))) return NULL;
    graph.scan++, graph.changes.count = 0;
    graph.on_drop = on_drop, graph.is_result = is_result, is_following_all = follows_all;
    compare_roots();
    EACH(name, journal.loaded) add_homes(&steps, *name);
    EACH(name, graph.implied) add_homes(&steps, *name);
    EACH(root, graph.marked)
        if (is_alive(*root)) see_marks((Step){*root, NULL, NULL}, false);
    if (follows_all)
        EACH(root, graph.roots) add_root_step(&steps, *root);
    EACH_EVENT(event) {
        Node *node = event->verb == OPENED ? node_at(event->what) : NULL;
        if (node) add_root_step(&steps, node);
        if (event->verb == MADE || event->verb == GAVE) add_results(&steps, event->by);
    }
    for (intptr_t at = PyTuple_Size(pinned); at-- > 0;) {
        Object *object = PyTuple_GetItem(pinned, at);
        Node *node = node_at(object);
        if (node && node->title && node->type == object->type)
            PUSH(steps, (Step){node, node->name, NULL});
    }
    walk(&steps, true);
    map_clear(&gates);
    return labels;
}
