// Inside any program of a run: reports the first call of each of the project's functions.
//
// A breakpoint is a way into this library, written over the start of a function, which puts that back.
// Unlike a trap it needs no signal and no tracer, so handlers, debuggers and sanitizers notice nothing.
//
// It can run between any two functions of the program. So it calls no library, and is compiled to use
// no vector registers.

#include "objects.h"

#include <sys/stat.h>
#include <sys/wait.h>

Object objects[OBJECTS];
size_t object_count;
bool in_test;
char folder[PATH_BYTES];
uintptr_t heap_start;
uintptr_t page = 4096;
// The libraries that come from now on are opened by name.
static bool has_started;

bool unprotect(uintptr_t start, uintptr_t end) {
    return KERNEL(mprotect, start & -page, end - (start & -page), ANY_USE) == 0;
}

// A program that patches its own code may have protected the page again.
static bool unprotect_site(const Object *object, const Site *site) {
    return unprotect(object->base + site->at, object->base + site->at + SITE_BYTES);
}

bool arm(const Object *object, Site *site) {
    bool is_armed = unprotect_site(object, site) && set_breakpoint(object, site, true);
    site->state = is_armed ? ARMED : HIT;
    return is_armed;
}

void report_call(const Object *object, const Site *site) {
    char marker[96], *end = put_number(put(marker, MARKER "called/object="), (uint64_t)(object - objects));
    put_number(put(end, "/at="), site->at);
    send(marker);
}

void on_breakpoint(uintptr_t at) {
    for (size_t number = 0; number < object_count; number++) {
        Table *table = objects[number].table;
        uintptr_t base = objects[number].base;
        Site *site = table ? last_before(table->sites, table->count, sizeof *site, at - base) : NULL;
        if (!site || site->at != at - base) continue;
        report_call(&objects[number], site);
        site->state = in_test ? HIT_IN_TEST : HIT;
        unprotect_site(&objects[number], site);
        set_breakpoint(&objects[number], site, false);
    }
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
        if (KERNEL(clone, SIGCHLD, 0, 0) == 0) KERNEL(execve, helper, ((char *[]){helper, object, table, NULL}), NULL);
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
    if (KERNEL(newfstatat, AT_FDCWD, path, &found) != 0) return NULL;
    char *end = put(name, folder);
    const uint64_t key[] = {found.st_dev, found.st_ino, found.st_ctim.tv_sec, found.st_ctim.tv_nsec};
    for (size_t at = 0; at < 4; at++) end = put_number(put(end, at ? "-" : "/"), key[at]);
    if (!exists(name)) make_table(path, name);
    long file = open_file(name, O_RDONLY);
    if (file < 0) return NULL;
    *bytes = KERNEL(lseek, file, 0, SEEK_END);
    long table = kernel(SYS_mmap, 0, *bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, file);
    KERNEL(close, file, 0, 0);
    return table > 0 ? (Table *)table : NULL;
}

static bool locate(const struct link_map *map, char *path) {
    const char *name = map->l_name;
    if (!*name) {
        long count = kernel(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)path, PATH_BYTES, 0);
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
    if (!prepare(object, table)) return (void)KERNEL(munmap, table, object->table_bytes, 0);
    announce(object - objects, path);
    object->table = table;
    for (const Site *site = table->sites; site < table->sites + table->count; site++) set_breakpoint(object, site, true);
}

// The loader calls this under its lock, before any code of a new library runs.
void find_objects(void) {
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
    // The C library has not started, so it cannot say. Only the start of a page is accepted here.
    while (page < (64 << 10) && KERNEL(mprotect, page, 0, 0) != 0) page *= 4;
    find_objects();
    follow_loader(_r_debug.r_brk);
    has_started = true;
}
