// A copy of the shape of all that outlives a test. It keeps no mutable object alive, so an
// object's address is followed only just after its holder has been seen to hold it.
#pragma once

#include "parts.h"

typedef struct Node Node;

typedef struct {
    // As it was. An object whose life nobody can observe is held, so that its address stays its
    // own.
    Part part;
    bool holds_key, holds_value;
    u64 identity, signature;
    // Which slot of its holder it is. All elements are one slot.
    u64 key;
    // As the signature, and the same in every run.
    u64 stable;
    Name *name;
    // In a module, the name as its own code spells it.
    Name *global;
    Node *child;
    bool is_item, is_none, is_number, is_module, is_runners;
} Entry;

// Says who wrote a slot. A negative label stands for a test that this run leaves out.
typedef struct {
    u64 key;
    long label;
    bool is_item;
} Mark;

typedef struct {
    Node *holder;
    Name *name;
} Link;

struct Node {
    Object *object;
    Type *type;
    Kind kind;
    Owner owner;
    VECTOR(Entry) entries;
    VECTOR(Mark) marks;
    // How it was first found, and every way since.
    Node *parent;
    Name *name;
    VECTOR(Link) links;
    // A hash of the first way, which is the same in every run.
    u64 place;
    // The last scans in which it was new, compared, and visited, and the gate of that visit.
    u32 born, compared, visited;
    Name *gate;
    // Its first holder has let go of it, so its address may be another object's by now.
    bool is_doubtful;
    // For a root or a pinned object, what to call it.
    Object *title;
    // For a module or a class: a weak reference to it, and its dictionary as it was last seen.
    Object *reference, *dict;
    // For the results of a cache, a weak reference to that.
    Object *cache;
    u64 version;
    bool is_dirty;
    // For a large dictionary: it is watched, and has not changed since it was compared.
    bool is_untouched;
    // A name counts it among its plain functions, or their homes.
    bool is_settled;
    // For a large node, the numbers of the entries that have a child.
    VECTOR(u32) leads;
    bool has_leads;
    bool is_marked;
    // It is `builtins`, which any global name may lead to.
    bool is_fallback;
    // Only the attributes that the project stores are followed.
    bool is_runners;
};

enum { ELEMENTS = 4, MANY_LINKS = 32, LARGE = 256 };

enum {
    IS_ATTRIBUTE = 1,
    IS_ITEM = 2,
    WAS_EMPTY = 4,
    IS_EMPTY = 8,
    IS_NUMBER = 16,
    IS_MODULE = 32,
    IS_PROJECTS = 64,
    IS_OPAQUE = 128,
    IS_RANDOM = 256,
    HAS_NEW_KEY = 512,
    IS_IN_ROOT = 1024,
    IS_UNSPELLED = 2048,
    IS_HOLLOW = 4096,
    IS_VAGUE = 8192,
};

typedef struct {
    u64 exact, stable;
    // `stable` lacks a part of the value.
    bool is_vague;
} Digest;

typedef struct {
    Node *node;
    u64 key;
    Name *name;
    int flags;
    Digest before, after;
} Change;

typedef struct {
    u32 scan;
    // How many nodes have ceased to be settled.
    u64 unsettled;
    // Classes that are found now stay for good.
    bool is_importing;
    // Gives the `Owner` for the name of a module.
    Object *owners;
    VECTOR(Node *) roots;
    // The roots that have had marks, and the special methods of the project that have closures.
    VECTOR(Node *) marked;
    VECTOR(Name *) implied;
    VECTOR(Change) changes;
    // Is told of each entry that is about to be replaced, and says whether it led to any mark.
    bool (*on_drop)(Node *holder, Entry *entry);
    // Whether a cache has given this out in the scope.
    bool (*is_result)(Node *cache, Object *value);
} Graph;

extern Graph graph;

Node *node_at(Object *object);
Node *add_root(Object *object, Kind kind, Object *title, Owner owner);
// The node of an object that Python keeps alive while it names it in scans.
Node *pin(Object *object, Kind kind, Object *title, Owner owner);
// Brings a node up to date, once in a scan, and notes its changes.
void compare(Node *node);
void compare_roots(void);
bool has_same_parts(Node *node);
// Takes a node's contents for new.
void renew(Node *node);
// Says that the node's address, and those of all that was found through it, may be reused.
void let_go(Node *node);
bool is_alive(const Node *root);
void set_mark(Node *node, Mark mark);
// Marks a slot of whichever node comes to have this place.
void expect_mark(u64 place, Mark mark);
