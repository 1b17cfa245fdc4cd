// Inside any program of a run: reports the first call of each of the project's functions.
//
// A breakpoint is a `call` written over a function's first five bytes, which puts those back. Unlike
// a trap it needs no signal and no tracer, so handlers, debuggers and sanitizers notice nothing.
//
// It can run between any two functions of the program. So it calls no library, and is compiled to use
// no vector registers.

#include "objects.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define CALL_BYTES 5
#define CALL_MASK ((1ul << 8 * CALL_BYTES) - 1)
#define JUMP_BYTES 14
#define ANY_USE (PROT_READ | PROT_WRITE | PROT_EXEC)

Object objects[OBJECTS];
size_t object_count;
bool in_test;
char folder[PATH_BYTES];
uintptr_t heap_start;
// The libraries that come from now on are opened by name.
static bool has_started;

static bool unprotect(uintptr_t start, uintptr_t end) {
    return KERNEL(mprotect, start & -PAGE, end - (start & -PAGE), ANY_USE) == 0;
}

// One store within one cache line, so that another thread sees either all five bytes or none.
static bool replace(uintptr_t at, uint64_t old, uint64_t new) {
    unsigned shift = at % 64 > 56 ? at % 64 - 56 : 0;
    uint64_t *word = (uint64_t *)(at - shift), seen = *word, mask = CALL_MASK << 8 * shift;
    while ((seen & mask) == old << 8 * shift) {
        uint64_t wanted = (seen & ~mask) | new << 8 * shift;
        if (__atomic_compare_exchange_n(word, &seen, wanted, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            return true;
        }
    }
    return false;
}

static uint64_t breakpoint(const Table *table, const Site *site) {
    return 0xe8 | (uint64_t)(uint32_t)(table->springboard - site->at - CALL_BYTES) << 8;
}

bool arm(const Object *object, Site *site) {
    uintptr_t at = object->base + site->at;
    bool is_armed = unprotect(at, at + CALL_BYTES) && replace(at, site->original, breakpoint(object->table, site));
    site->state = is_armed ? ARMED : HIT;
    return is_armed;
}

void report_call(const Object *object, const Site *site) {
    char marker[96], *end = put_number(put(marker, MARKER "called/object="), (uint64_t)(object - objects));
    put_number(put(end, "/at="), site->at);
    send(marker);
}

__attribute__((used)) static void on_call(uintptr_t *way_back) {
    uintptr_t at = *way_back -= CALL_BYTES;
    for (size_t number = 0; number < object_count; number++) {
        Table *table = objects[number].table;
        uintptr_t base = objects[number].base;
        Site *site = table ? last_before(table->sites, table->count, sizeof *site, at - base) : NULL;
        if (!site || site->at != at - base) continue;
        report_call(&objects[number], site);
        site->state = in_test ? HIT_IN_TEST : HIT;
        // A program that patches its own code may have protected the page again.
        unprotect(at, at + CALL_BYTES);
        replace(at, breakpoint(table, site), site->original);
    }
}

// A way into C that keeps every register, whatever the alignment of the stack.
#define WAY_IN(name, function)                                                                   \
    extern const char name[] __attribute__((visibility("hidden")));                              \
    __asm__(".text\n" #name ": pushf\n"                                                          \
            ".irp r,rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11,rbx\n push %\\r\n .endr\n"                 \
            "mov %rsp, %rbx\n and $-16, %rsp\n lea 88(%rbx), %rdi\n call " #function "\n"        \
            "mov %rbx, %rsp\n"                                                                   \
            ".irp r,rbx,r11,r10,r9,r8,rdi,rsi,rdx,rcx,rax\n pop %\\r\n .endr\n popf\n ret\n")
WAY_IN(from_breakpoint, on_call);
WAY_IN(from_loader, find_objects);

static void write_jump(uintptr_t at, const char *to) {
    *(volatile uint64_t *)(at + 6) = (uintptr_t)to;
    *(volatile uint32_t *)(at + 2) = 0;
    *(volatile uint16_t *)at = 0x25ff;
}

// The child in between ends with no signal, so the program gets no SIGCHLD.
static void make_table(char *object, char *table) {
    static char helper[PATH_BYTES + 32];
    put(put(helper, folder), "/rtrace-wraps-functions");
    send(MARKER "helper");
    long child = KERNEL(clone, 0, 0, 0);
    if (child == 0) {
        uint64_t all = ~0ul;
        kernel(SYS_rt_sigprocmask, SIG_BLOCK, (long)&all, 0, sizeof all, 0);
        if (KERNEL(fork, 0, 0, 0) == 0) KERNEL(execve, helper, ((char *[]){helper, object, table, NULL}), NULL);
        KERNEL(wait4, -1, NULL, __WALL);
        KERNEL(exit_group, 0, 0, 0);
    }
    const long interrupted = -4;
    while (child > 0 && KERNEL(wait4, child, NULL, __WALL) == interrupted) {
    }
}

static Table *read_table(char *path, size_t *bytes) {
    static char name[PATH_BYTES + 128];
    static struct stat found;
    if (KERNEL(stat, path, &found, 0) != 0) return NULL;
    char *end = put(name, folder);
    const uint64_t key[] = {found.st_dev, found.st_ino, found.st_ctim.tv_sec, found.st_ctim.tv_nsec};
    for (size_t at = 0; at < 4; at++) end = put_number(put(end, at ? "-" : "/"), key[at]);
    if (KERNEL(access, name, 0, 0) != 0) make_table(path, name);
    long file = KERNEL(open, name, O_RDONLY | O_CLOEXEC, 0);
    if (file < 0) return NULL;
    *bytes = KERNEL(lseek, file, 0, SEEK_END);
    long table = kernel(SYS_mmap, 0, *bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, file);
    KERNEL(close, file, 0, 0);
    return table > 0 ? (Table *)table : NULL;
}

static bool locate(const struct link_map *map, char *path) {
    const char *name = map->l_name;
    if (!*name) {
        long count = KERNEL(readlink, "/proc/self/exe", path, PATH_BYTES);
        if (count <= 0 || count >= PATH_BYTES) return false;
        path[count] = '\0';
    } else {
        *path = '\0';
        if (*name != '/' && KERNEL(getcwd, path, PATH_BYTES, 0) <= 0) return false;
        if (length(path) + length(name) + 2 > PATH_BYTES) return false;
        put(put(path + length(path), *path ? "/" : ""), name);
    }
    return !starts_with(path, "/usr/") && !starts_with(path, "/lib") && !starts_with(path, folder) &&
           !starts_with(name, "linux-vdso");
}

static void announce(size_t number, const char *path) {
    static char marker[3 * PATH_BYTES + 96];
    char *end = put(put_number(put(marker, MARKER "program/object="), number), "/file=");
    for (; *path; path++) end = put(end, *path == '%' ? "%25" : *path == '/' ? "%2F" : (char[]){*path, '\0'});
    put(end, has_started ? "/opened=1" : "");
    send(marker);
}

static void watch(Object *object) {
    static char path[PATH_BYTES];
    Table *table = locate(object->map, path) ? read_table(path, &object->table_bytes) : NULL;
    if (!table) return;
    uintptr_t base = object->base, springboard = base + table->springboard;
    const Site *first = table->sites, *end = first + table->count;
    // This fails for another file than the one that is mapped, and where a debugger has been.
    bool fits = unprotect(table->count ? base + first->at : springboard, springboard + JUMP_BYTES);
    for (const Site *site = first; fits && site < end; site++) {
        fits = (*(const uint64_t *)(base + site->at) & CALL_MASK) == site->original;
    }
    if (!fits) return (void)KERNEL(munmap, table, object->table_bytes, 0);
    announce(object - objects, path);
    write_jump(springboard, from_breakpoint);
    object->table = table;
    for (const Site *site = first; site < end; site++) {
        replace(base + site->at, site->original, breakpoint(table, site));
    }
}

// The loader calls this under its lock, before any code of a new library runs.
__attribute__((used)) void find_objects(void) {
    if (_r_debug.r_state != RT_CONSISTENT) return;
    for (Object *object = objects; object < objects + object_count; object++) {
        const struct link_map *map = _r_debug.r_map;
        while (map && (map != object->map || map->l_addr != object->base)) map = map->l_next;
        // Its table stays mapped, since another thread may be searching it.
        if (!map) object->map = NULL, object->table = NULL;
    }
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        Object *place = objects + object_count, *known = objects;
        for (; known < objects + object_count && known->map != map; known++) {
            if (!known->map) place = known;
        }
        if (known < objects + object_count || place == objects + OBJECTS) continue;
        place->map = map, place->base = map->l_addr;
        object_count += place == objects + object_count;
        watch(place);
    }
}

// The loader has an empty function for debuggers to stop at, in a slot of 16 bytes.
static void follow_loader(void) {
    const unsigned char *code = (const unsigned char *)_r_debug.r_brk;
    code += starts_with((const char *)code, "\xf3\x0f\x1e\xfa") ? 4 : 0;
    bool is_padded = code[1] == 0x90 || code[1] == 0x66 || code[1] == 0x0f;
    if (_r_debug.r_brk % 16 || *code != 0xc3 || !is_padded) return;
    if (unprotect(_r_debug.r_brk, _r_debug.r_brk + JUMP_BYTES)) write_jump(_r_debug.r_brk, from_loader);
}

// The library is linked to start before all others.
__attribute__((constructor)) static void start(void) {
    if (!&_r_debug || !_r_debug.r_brk) return;
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        const char *last = map->l_name + length(map->l_name);
        while (last > map->l_name && *last != '/') last--;
        // Valgrind does not see code change.
        if (starts_with(last, "/vgpreload")) return;
        if (map->l_ld == _DYNAMIC && length(map->l_name) < PATH_BYTES) {
            put(folder, map->l_name);
            folder[last - map->l_name] = '\0';
        }
    }
    if (!*folder) return;
    heap_start = (uintptr_t)KERNEL(brk, 0, 0, 0);
    find_objects();
    follow_loader();
    has_started = true;
}
