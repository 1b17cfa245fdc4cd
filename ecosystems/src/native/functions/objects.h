// What the files of the library share: the programs that it watches, and its way to the kernel.

#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "processors/kernel.h"

#pragma weak _r_debug

#define MARKER "/dev/null/rtrace/1/"
#define PATH_BYTES 1280
#define OBJECTS 1024
#define ANY_USE (PROT_READ | PROT_WRITE | PROT_EXEC)
#define EXPORTED __attribute__((visibility("default")))

enum State { ARMED, HIT, HIT_IN_TEST, ON_A_STACK };

// `table.rs` writes these five. Their addresses count from the program's base.
typedef struct {
    uint64_t at;
    // The bytes that a breakpoint covers, and above them the state.
    uint64_t original : 56, state : 8;
} Site;

typedef struct {
    uint64_t start, end, site;
} Span;

// A variable in which a test may leave something.
typedef struct {
    uint64_t start, end;
    // The offset of the fields of its `wrote` marker among the texts.
    uint64_t text;
    uint64_t hash, visit;
    // What the last test did with it.
    uint8_t has_changed, is_unseen, is_reached;
} Holder;

// A function refers to a variable. Both are numbers within the table.
typedef struct {
    uint64_t site, holder;
} Link;

// After the sites come the spans, the holders, the links and the texts.
typedef struct {
    uint64_t end_of_code, count, span_count, holder_count, link_count;
    Site sites[];
} Table;

static inline Span *spans_of(Table *table) { return (Span *)(table->sites + table->count); }
static inline Holder *holders_of(Table *table) { return (Holder *)(spans_of(table) + table->span_count); }
static inline Link *links_of(Table *table) { return (Link *)(holders_of(table) + table->holder_count); }
static inline char *texts_of(Table *table) { return (char *)(links_of(table) + table->link_count); }

typedef struct {
    const struct link_map *map;
    uintptr_t base;
    // NULL unless it is watched.
    Table *table;
    size_t table_bytes;
    // What `prepare` has mapped, if anything.
    void *stubs;
} Object;

extern Object objects[OBJECTS];
extern size_t object_count;
extern bool in_test;
extern char folder[PATH_BYTES];
// Where the heap began, before anything was in it.
extern uintptr_t heap_start;
extern uintptr_t page;

// Brings `objects` up to date.
void find_objects(void);
void report_call(const Object *object, const Site *site);
bool arm(const Object *object, Site *site);
bool unprotect(uintptr_t start, uintptr_t end);
// Reports the function whose site is at this address, and puts its code back.
void on_breakpoint(uintptr_t at);

// Each file of `processors/` defines these three.

// Makes the code writable, and a way from there to this library. It fails for another file than the one
// that is mapped, and where a debugger has been.
bool prepare(Object *object, const Table *table);
// Returns false if the site holds something else than the opposite.
bool set_breakpoint(const Object *object, const Site *site, bool is_wanted);
// The loader has an empty function for debuggers to stop at. From now on that calls `find_objects`.
void follow_loader(uintptr_t empty);

// Whether every other thread waits for this one. If so, marks the functions that they are in.
bool are_threads_asleep(bool marks);
// Hashes each holder with all that it leads to, and calls `report` for those that differ from the last
// time, or that lead where nothing can be seen.
void scan_memory(void (*report)(const Object *, Holder *, bool has_changed));

#define KERNEL(name, a, b, c) kernel(SYS_##name, (long)(a), (long)(b), (long)(c), 0, 0)

static inline long open_file(const char *path, int flags) { return KERNEL(openat, AT_FDCWD, path, flags | O_CLOEXEC); }
static inline bool exists(const char *path) { return KERNEL(faccessat, AT_FDCWD, path, 0) == 0; }
static inline void send(const char *marker) { exists(marker); }

static inline char *put(char *to, const char *text) {
    while ((*to = *text++)) to++;
    return to;
}

static inline char *put_number(char *to, uint64_t number) {
    if (number >= 10) to = put_number(to, number / 10);
    return put(to, (char[]){(char)('0' + number % 10), '\0'});
}

static inline bool starts_with(const char *text, const char *start) {
    while (*start && *text == *start) text++, start++;
    return !*start;
}

static inline size_t length(const char *text) {
    size_t count = 0;
    while (text[count]) count++;
    return count;
}

static inline uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

// The last of some sorted records that starts at or before a number, or NULL. Each has its start first.
static inline void *last_before(void *records, size_t count, size_t size, uint64_t number) {
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (*(uint64_t *)((char *)records + middle * size) <= number) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low ? (char *)records + (low - 1) * size : NULL;
}
