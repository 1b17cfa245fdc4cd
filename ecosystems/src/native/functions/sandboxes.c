// Takes the library out of the environment of a process that changes its view of the files. The loader
// of its children might not find the library, and would say so.

#include "objects.h"

extern char **environ __attribute__((weak, visibility("default")));
extern int *__errno_location(void) __attribute__((weak, visibility("default")));

// Its entry is the one that ends in the name of the library.
static void withdraw(void) {
    for (char **entry = &environ ? environ : NULL; entry && *entry; entry++) {
        if (!starts_with(*entry, "LD_PRELOAD=")) continue;
        char *first = *entry + length("LD_PRELOAD="), *start = first;
        for (char *at = first; *at; at++) {
            if (*at == ':' || *at == ' ') start = at + 1;
            if (!starts_with(at, "/functions-not-libasan.so")) continue;
            while (*at && *at != ':' && *at != ' ') at++;
            put(start - (start > first), at + (start == first && *at));
            break;
        }
    }
}

static int finish(long result) {
    if (result >= 0) withdraw();
    if (result < 0 && __errno_location) *__errno_location() = (int)-result;
    return result < 0 ? -1 : (int)result;
}

EXPORTED int chroot(const char *path) { return finish(KERNEL(chroot, path, 0, 0)); }

EXPORTED int setns(int namespace, int kind) { return finish(KERNEL(setns, namespace, kind, 0)); }

EXPORTED int mount(const char *source, const char *target, const char *type, unsigned long flags, const void *data) {
    return finish(kernel(SYS_mount, (long)source, (long)target, (long)type, (long)flags, (long)data));
}
