#include "graph.h"

// A value with more entries than this is taken to differ from any other.
enum { DIGESTED = 256 };
enum { DEEPEST = 64 };

Graph graph;

typedef VECTOR(Mark) Marks;

static Map nodes, roots_by_dict, large_dicts, listed, expected;
// The nodes whose entries have yet to be found.
static VECTOR(Node *) unread;
static VECTOR(Node *) dirty;
static int watcher = -1;

Node *node_at(Object *object) {
    return map_get(&nodes, (u64)object);
}

bool is_alive(const Node *root) {
    return root->reference && referent(root->reference) == root->object;
}

static void list_under(Name *name, Node *root) {
    if (name && map_put(&listed, mix((u64)name, (u64)root), root))
        PUSH(name->homes, (Home){root, root->entries.count});
}

// For a function that changes, is marked or loses a holder, and for a root that dies.
static void unsettle(Node *node) {
    graph.unsettled += node->is_settled;
    node->is_settled = false;
}

void set_mark(Node *node, Mark mark) {
    if (!node->reference) unsettle(node);
    if (node->reference && !node->is_marked) PUSH(graph.marked, node);
    node->is_marked |= node->reference != NULL;
    EACH(it, node->marks) {
        if (it->key == mark.key && (it->label < 0) == (mark.label < 0)) {
            *it = mark.label ? mark : node->marks.items[--node->marks.count];
            return;
        }
    }
    if (mark.label) PUSH(node->marks, mark);
}

void expect_mark(u64 place, Mark mark) {
    Marks *marks = map_get(&expected, place | 4);
    if (!marks) map_put(&expected, place | 4, marks = allocate(sizeof *marks));
    PUSH(*marks, mark);
}

static void drop_entry(Entry *entry) {
    if (entry->holds_key) Py_DecRef(entry->part.label);
    if (entry->holds_value) Py_DecRef(entry->part.value);
}

static void drop_entries(Node *node) {
    EACH(it, node->entries) drop_entry(it);
    node->entries.count = 0, node->has_leads = false;
}

static bool hold_if_inert(Object *object) {
    Type *type = object->type;
    bool is_inert = is_constant(object) ||
                    (!(type->flags & HAS_GC) && !type->weaklistoffset && kind_of(object) == LEAF);
    if (is_inert) Py_IncRef(object);
    return is_inert;
}

// How many of the first parts are as they were.
static u32 count_same(const Node *node, const Parts *parts) {
    u32 same = 0, both = parts->count < node->entries.count ? parts->count : node->entries.count;
    for (; same < both; same++) {
        const Part *now = &parts->items[same], *then = &node->entries.items[same].part;
        if (now->value != then->value || now->label != then->label || now->number != then->number)
            break;
    }
    return same;
}

static bool is_opaque(const Node *node) {
    return node->kind == OPAQUE || node->kind == HIDDEN_RANDOM;
}

static Node *begin_node(Object *object, Kind kind, Node *parent, Name *name, u64 place) {
    Node *node = node_at(object);
    if (!node) map_put(&nodes, (u64)object, node = allocate(sizeof *node));
    unsettle(node);
    node->is_untouched = false, node->version = 0;
    node->object = object, node->type = object->type, node->kind = kind;
    node->parent = parent, node->name = name, node->place = place;
    node->owner = parent ? parent->owner : node->owner;
    node->title = node->reference = node->dict = node->cache = NULL;
    node->is_doubtful = node->is_runners = false;
    drop_entries(node);
    node->marks.count = node->links.count = 0;
    node->born = node->compared = graph.scan;
    PUSH(unread, node);
    return node;
}

static void add_expected_marks(Node *node) {
    Marks *marks = map_get(&expected, node->place | 4);
    if (marks)
        EACH(it, *marks) set_mark(node, *it);
}

static int on_dict_change(int event, Object *dict, Object *key, Object *value) {
    (void)event, (void)key, (void)value;
    Node *root = map_get(&roots_by_dict, (u64)dict), *large = map_get(&large_dicts, (u64)dict);
    if (large) large->is_untouched = false;
    if (root && !root->is_dirty) PUSH(dirty, root);
    if (root) root->is_dirty = true;
    return 0;
}

static void make_root(Node *node, Object *title, Owner owner) {
    Object *object = node->object;
    node->reference = PyWeakref_NewRef(object, NULL);
    if (!node->reference) return PyErr_Clear();
    node->dict = node->kind == MODULE ? PyModule_GetDict(object) : ((Type *)object)->dict;
    node->title = title, node->owner = owner, node->parent = NULL, node->name = NULL;
    Py_IncRef(title);
    map_put(&roots_by_dict, (u64)node->dict, node);
    if (PyDict_AddWatcher && watcher == -1) watcher = PyDict_AddWatcher(on_dict_change);
    if (PyDict_AddWatcher && (watcher < 0 || PyDict_Watch(watcher, node->dict))) {
        // Other tools have taken every watcher, so each root is compared in each scan.
        PyErr_Clear();
        watcher = -2;
    }
    PUSH(graph.roots, node);
}

static void make_class_a_root(Node *node) {
    Type *class = (Type *)node->object;
    const char *module = module_of(class);
    Object *owner = module ? PyDict_GetItemString(graph.owners, module) : NULL;
    Object *title = PyUnicode_InternFromString(class->name);
    if (!title) return PyErr_Clear();
    node->place = mix(key_of(title), module ? hash_bytes(module, __builtin_strlen(module)) : 0);
    make_root(node, title, owner ? (Owner)PyLong_AsLong(owner) : node->owner);
    Py_DecRef(title);
}

bool has_same_parts(Node *node) {
    static Parts parts;
    find_parts(node->object, node->kind, &parts, false);
    return parts.count == node->entries.count && count_same(node, &parts) == parts.count;
}

// Whether the way by which a node was found still leads to it. If not, its object may have died
// in a holder that no scan has visited since.
static bool is_still_held(const Node *node, int depth) {
    static Parts parts;
    const Node *holder = node->parent;
    if (node->reference) return is_alive(node);
    if (node->is_doubtful || !depth) return false;
    if (!holder)
        return node->kind != RESULTS || (node->cache && referent(node->cache) == node->object);
    if (!is_still_held(holder, depth - 1) || holder->type != holder->object->type) return false;
    find_parts(holder->object, holder->kind, &parts, false);
    EACH(it, parts)
        if (it->value == node->object) return true;
    return false;
}

static void link_to(Node *child, Node *holder, Name *name) {
    EACH(it, child->links)
        if (it->holder == holder && it->name == name) return;
    if (child->links.count < MANY_LINKS) PUSH(child->links, (Link){holder, name});
}

// NULL for a leaf, and for a root, which is reached by its names alone.
static Node *child_for(Node *holder, const Entry *entry, Object *value) {
    Kind kind = value ? kind_of(value) : LEAF;
    Node *root = kind == DICT ? map_get(&roots_by_dict, (u64)value) : NULL;
    if (kind == LEAF || (root && is_alive(root) && root->dict == value)) return NULL;
    Node *child = node_at(value);
    if (child && is_alive(child)) return NULL;
    bool is_known = child && !child->reference && child->type == value->type && child->kind == kind;
    Name *name = entry->name ? entry->name : holder->name;
    bool is_checked = is_known && child->compared == graph.scan && !child->is_doubtful;
    if (!is_known || !(is_checked || has_same_parts(child) || is_still_held(child, DEEPEST))) {
        u64 place = mix(holder->place, entry->key & PRIVATE ? PRIVATE : entry->key & STORED_KEY);
        child = begin_node(value, kind, holder, name, place);
        if (kind == CLASS && graph.is_importing) make_class_a_root(child);
        add_expected_marks(child);
    } else if (child->is_doubtful) {
        // Its entries are read anew, since their addresses are in doubt too.
        child->is_doubtful = false, child->parent = holder, child->name = name;
        drop_entries(child);
        child->compared = graph.scan;
        PUSH(unread, child);
    }
    if (child->reference) return NULL;
    link_to(child, holder, entry->name);
    return child;
}

// Most functions of installed packages are such, and to look at them all would be slow.
static bool is_bare_function(Object *value) {
    if (value->type != &PyFunction_Type) return false;
    Object *defaults = PyFunction_GetDefaults(value), **dict = _PyObject_GetDictPtr(value);
    Object *closure = PyFunction_GetClosure(value);
    for (intptr_t at = closure ? PyTuple_Size(closure) : 0; at--;) {
        Object *content = ((Cell *)PyTuple_GetItem(closure, at))->content;
        if (!content || !(content->type->flags & IS_TYPE)) return false;
    }
    return (!dict || !*dict) && (!defaults || is_constant(defaults));
}

static Entry entry_for(Node *holder, const Part *part) {
    Object *value = part->value;
    Entry entry = {*part, .identity = identity_of(part), .signature = signature_of_part(part)};
    entry.name = name_of_part(part);
    entry.is_item = part->kind == ITEM;
    entry.key = entry.name ? entry.name->key : entry.is_item ? key_of(part->label) : ELEMENTS;
    if (entry.name && holder->kind == MODULE) entry.global = global_name(entry.name, holder->dict);
    if (!value) {
        static Parts stable;
        find_parts(holder->object, holder->kind, &stable, true);
        entry.stable = stable.count ? stable.items[stable.count - 1].number : 0;
        return entry;
    }
    entry.holds_key = (entry.is_item || part->kind == ATTRIBUTE) && hold_if_inert(part->label);
    entry.holds_value = hold_if_inert(value);
    const char *type = value->type->name;
    entry.stable = is_constant(value) ? key_of(value) : hash_bytes(type, __builtin_strlen(type));
    entry.is_none = value == NONE;
    entry.is_number = value->type == &PyLong_Type || value->type == &PyFloat_Type;
    entry.is_runners = part->kind == ELEMENT && is_runners(value);
    entry.is_module = PyType_IsSubtype(value->type, &PyModule_Type);
    // A cache also shows its keys, its function and its own dictionary.
    bool is_wanted = holder->kind != RESULTS || graph.is_result(holder, value);
    entry.child = is_wanted ? child_for(holder, &entry, value) : NULL;
    if (holder->reference && entry.child &&
        (holder->owner == PROJECT || !is_bare_function(value))) {
        list_under(entry.name, holder);
        list_under(entry.global, holder);
        bool is_implied = entry.name && entry.name->is_special && holder->owner == PROJECT &&
                          value->type == &PyFunction_Type && !is_bare_function(value);
        if (is_implied && map_put(&listed, (u64)entry.name, holder))
            PUSH(graph.implied, entry.name);
    }
    return entry;
}

static void read_new_nodes(void) {
    static Parts parts;
    while (unread.count) {
        Node *node = unread.items[--unread.count];
        if (node->entries.count) continue;
        if (node->reference) node->version = ((Dict *)node->dict)->version;
        find_parts(node->object, node->kind, &parts, false);
        EACH(part, parts) {
            Entry entry = entry_for(node, part);
            PUSH(node->entries, entry);
        }
    }
}

void renew(Node *node) {
    drop_entries(node);
    node->marks.count = 0;
    node->born = node->compared = graph.scan;
    PUSH(unread, node);
    read_new_nodes();
}

Node *add_root(Object *object, Kind kind, Object *title, Owner owner) {
    Node *node = node_at(object);
    if (node && is_alive(node)) return node;
    node = begin_node(object, kind, NULL, NULL, key_of(title));
    make_root(node, title, owner);
    add_expected_marks(node);
    read_new_nodes();
    return node;
}

Node *pin(Object *object, Kind kind, Object *title, Owner owner) {
    Node *node = node_at(object);
    if (node && is_alive(node)) return node;
    if (!node || node->reference || node->is_doubtful || node->type != object->type ||
        node->kind != kind) {
        node = begin_node(object, kind, NULL, name_of(title), key_of(title));
        node->owner = owner, node->is_runners = owner == RUNNER;
        add_expected_marks(node);
    }
    if (!node->title) Py_IncRef(node->title = title);
    read_new_nodes();
    return node;
}

void let_go(Node *node) {
    static VECTOR(Node *) pending;
    PUSH(pending, node);
    while (pending.count) {
        node = pending.items[--pending.count];
        node->is_doubtful = true;
        unsettle(node);
        EACH(it, node->entries)
            if (it->child && it->child->parent == node && !it->child->is_doubtful &&
                !it->child->title)
                PUSH(pending, it->child);
    }
}

static void digest_entry(const Entry *entry, Digest *digest, int *budget) {
    // Such as the handlers that it adds to a logger around each test.
    if (entry->is_runners) return;
    digest->exact = mix(digest->exact, entry->key == ELEMENTS ? 0 : entry->identity);
    digest->stable = mix(digest->stable + entry->stable, entry->key & PRIVATE ? 0 : entry->key);
    if (!entry->child || is_opaque(entry->child) || --*budget < 0) {
        digest->exact = mix(digest->exact, entry->signature);
        digest->is_vague |= entry->child != NULL;
        return;
    }
    digest->exact = mix(digest->exact, (u64)entry->child->type);
    *budget -= entry->child->entries.count;
    if (*budget < 0) digest->exact = mix(digest->exact, entry->signature);
    EACH(it, entry->child->entries)
        if (*budget >= 0) digest_entry(it, digest, budget);
    digest->is_vague |= *budget < 0;
}

// Of the entries that have this key.
static Digest digest_of(const Entry *entries, u32 count, u64 key) {
    Digest digest = {0};
    for (u32 at = 0; at < count; at++) {
        int budget = DIGESTED;
        if (entries[at].key == key) digest_entry(&entries[at], &digest, &budget);
    }
    return digest;
}

static bool is_spelled(const Entry *entry) {
    u32 epoch = journal.epoch;
    return entry->name->loaded == epoch || entry->name->stored == epoch ||
           (entry->global && (entry->global->loaded == epoch || entry->global->stored == epoch));
}

// One of the entries may be missing. `led_to_marks` speaks of the old one.
static void note_change(Node *node, const Entry *old, const Entry *new, Digest before, Digest after,
                        bool led_to_marks) {
    const Entry *entry = new ? new : old;
    if (node->kind == RESULTS || (before.exact == after.exact && !led_to_marks)) return;
    if (node->owner == QUIET && !node->reference) return;
    if (node->is_runners && !is_guest(entry->name)) return;
    int flags = entry->name ? IS_ATTRIBUTE : entry->is_item ? IS_ITEM : 0;
    bool is_slot = entry->key != ELEMENTS || node->type == &PyCell_Type || node->kind == VARIABLE;
    flags |= is_slot && (!old || old->is_none) ? WAS_EMPTY : 0;
    flags |= is_slot && (!new || new->is_none) ? IS_EMPTY : 0;
    flags |= old && new && old->is_number && new->is_number ? IS_NUMBER : 0;
    flags |= node->kind == BYTES && !entry->name ? IS_NUMBER : 0;
    flags |= node->kind == RANDOM ? IS_RANDOM : 0;
    flags |= new && new->child && !new->child->entries.count && !is_opaque(new->child)
                 ? IS_HOLLOW
                 : 0;
    flags |= entry->is_module ? IS_MODULE : 0;
    flags |= after.is_vague ? IS_VAGUE : 0;
    flags |= node->owner == PROJECT ? IS_PROJECTS : 0;
    flags |= node->reference ? IS_IN_ROOT : 0;
    flags |= entry->name && !is_spelled(entry) && !has_happened(OPENED, NULL, node->object, 0)
                 ? IS_UNSPELLED
                 : 0;
    Name *name = entry->name ? entry->name : node->name;
    PUSH(graph.changes, (Change){node, entry->key, name, flags, before, after});
}

// An entry that is gone or has been replaced.
typedef struct {
    Entry entry;
    Digest digest;
    bool is_kept, is_taken, is_replaced, led_to_marks;
} Old;

static bool is_new_object(Object *key) {
    Node *node = node_at(key);
    return key->type != &PyTuple_Type && key->type != &PyFunction_Type &&
           (!node || node->born == graph.scan || node->is_doubtful);
}

// The first `same` parts are as they were.
static void update(Node *node, const Parts *parts, u32 same) {
    static VECTOR(Old) olds;
    static Map by_identity;
    Digest elements = digest_of(node->entries.items, node->entries.count, ELEMENTS);
    if (!node->reference) unsettle(node);
    olds.count = 0;
    map_clear(&by_identity);
    for (u32 at = same; at < node->entries.count; at++)
        PUSH(olds, (Old){.entry = node->entries.items[at]});
    EACH(old, olds) map_put(&by_identity, old->entry.identity, old);
    for (u32 at = same; at < parts->count; at++) {
        Old *old = map_get(&by_identity, identity_of(&parts->items[at]));
        if (!old || old->is_kept) continue;
        const Part *now = &parts->items[at], *then = &old->entry.part;
        old->is_kept =
            now->value == then->value && now->label == then->label && now->number == then->number;
        old->is_replaced = !old->is_kept;
    }
    bool elements_led_to_marks = false;
    const Entry *old_element = NULL;
    EACH(old, olds) {
        if (old->is_kept) continue;
        old->digest = digest_of(&old->entry, 1, old->entry.key);
        old->led_to_marks = graph.on_drop(node, &old->entry);
        Node *child = old->entry.child;
        if (child) unsettle(child);
        if (child && child->parent == node && !child->title) let_go(child);
        if (old->entry.key == ELEMENTS)
            old_element = &old->entry, elements_led_to_marks |= old->led_to_marks;
    }
    node->entries.count = same, node->has_leads = false;
    for (u32 at = same; at < parts->count; at++) {
        Old *old = map_get(&by_identity, identity_of(&parts->items[at]));
        // Two parts may have one identity, and an entry is not to be shared.
        bool is_kept = old && old->is_kept && !old->is_taken &&
                       old->entry.part.value == parts->items[at].value;
        Entry entry = is_kept ? old->entry : entry_for(node, &parts->items[at]);
        if (is_kept) old->is_taken = true;
        PUSH(node->entries, entry);
    }
    read_new_nodes();
    const Entry *new_element = NULL;
    for (u32 at = same; at < parts->count; at++) {
        const Entry *new = &node->entries.items[at];
        Old *old = map_get(&by_identity, new->identity);
        if (old && old->is_kept) continue;
        if (new->key == ELEMENTS) {
            new_element = new;
            continue;
        }
        u32 known = graph.changes.count;
        note_change(node, old ? &old->entry : NULL, new, old ? old->digest : (Digest){0},
                    digest_of(new, 1, new->key), old && old->led_to_marks);
        if (graph.changes.count > known && new->is_item && (new->key & 3) == PRIVATE) {
            Object *key = parts->items[at].label;
            if (is_new_object(key->type->hash == _PyWeakref_RefType.hash ? referent(key) : key))
                graph.changes.items[known].flags |= HAS_NEW_KEY;
        }
    }
    EACH(old, olds)
        if (!old->is_kept && !old->is_replaced && old->entry.key != ELEMENTS)
            note_change(node, &old->entry, NULL, old->digest, (Digest){0}, old->led_to_marks);
    if (old_element || new_element)
        note_change(node, old_element, new_element, elements,
                    digest_of(node->entries.items, node->entries.count, ELEMENTS),
                    elements_led_to_marks);
    EACH(old, olds)
        if (!old->is_taken) drop_entry(&old->entry);
}

// Whether a large dictionary, such as `sys.modules`, is known to be as when this was last asked.
static bool is_untouched(Node *node) {
    bool is_large = node->kind == DICT && node->type == &PyDict_Type && node->entries.count >= LARGE;
    if (!is_large) return false;
    if (!PyDict_AddWatcher) {
        u64 before = node->version;
        node->version = ((Dict *)node->object)->version;
        return before == node->version;
    }
    if (node->is_untouched || watcher < 0) return node->is_untouched;
    map_put(&large_dicts, (u64)node->object, node);
    node->is_untouched = !PyDict_Watch(watcher, node->object);
    return false;
}

void compare(Node *node) {
    static Parts parts;
    if (node->compared == graph.scan) return;
    node->compared = graph.scan, node->is_doubtful = false;
    // Its class has been set, or another object has come to have its address in the same slot.
    if (node->type != node->object->type && !node->reference) node->kind = kind_of(node->object);
    node->type = node->object->type;
    if (is_untouched(node)) return;
    find_parts(node->object, node->kind, &parts, false);
    u32 same = count_same(node, &parts);
    if (same < parts.count || same < node->entries.count) update(node, &parts, same);
    if (node->owner == PROJECT ? is_opaque(node) : node->kind == HIDDEN_RANDOM) {
        int flags = IS_OPAQUE | IS_VAGUE | (node->owner == PROJECT ? IS_PROJECTS : IS_RANDOM);
        Change change = {node, ELEMENTS, node->name, flags, {0}, {.exact = graph.scan}};
        PUSH(graph.changes, change);
    }
}

void compare_roots(void) {
    for (u32 at = 0; watcher < 0 && at < graph.roots.count; at++) {
        Node *root = graph.roots.items[at];
        if (!is_alive(root)) {
            unsettle(root);
        } else if (watcher == -2 || root->version != ((Dict *)root->dict)->version) {
            on_dict_change(0, root->dict, NULL, NULL);
        }
    }
    while (dirty.count) {
        Node *root = dirty.items[--dirty.count];
        root->is_dirty = false;
        if (!is_alive(root)) {
            unsettle(root);
            continue;
        }
        root->version = ((Dict *)root->dict)->version;
        compare(root);
    }
}
