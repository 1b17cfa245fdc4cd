// What the files of the library share: the programs that it watches, and its way to the kernel.

#define _GNU_SOURCE
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#pragma weak _r_debug

#define MARKER "/dev/null/rtrace/1/"
#define PATH_BYTES 1280
#define OBJECTS 1024
#define PAGE 4096
#define EXPORTED __attribute__((visibility("default")))

enum State { ARMED, HIT, HIT_IN_TEST, ON_A_STACK };

// `table.rs` writes these five. Their addresses count from the program's base.
typedef struct {
    uint64_t at;
    // The five bytes, and above them the state.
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
    // Room for a jump to this library, which may be too far away for a call.
    uint64_t springboard, count, span_count, holder_count, link_count;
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
} Object;

extern Object objects[OBJECTS];
extern size_t object_count;
extern bool in_test;
extern char folder[PATH_BYTES];
// Where the heap began, before anything was in it.
extern uintptr_t heap_start;

// Brings `objects` up to date.
void find_objects(void);
void report_call(const Object *object, const Site *site);
bool arm(const Object *object, Site *site);

// Whether every other thread waits for this one. If so, marks the functions that they are in.
bool are_threads_asleep(bool marks);
// Hashes each holder with all that it leads to, and calls `report` for those that differ from the last
// time, or that lead where nothing can be seen.
void scan_memory(void (*report)(const Object *, Holder *, bool has_changed));

static inline long kernel(long number, long a, long b, long c, long d, long e) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}
#define KERNEL(name, a, b, c) kernel(SYS_##name, (long)(a), (long)(b), (long)(c), 0, 0)

static inline void send(const char *marker) { KERNEL(access, marker, 0, 0); }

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
