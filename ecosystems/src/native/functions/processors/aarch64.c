// A breakpoint is a branch written over a function's first instruction. A call would lose the way back,
// which is in a register, so each site has a stub of its own that makes the call.

#include "../objects.h"

#define RETURN 0xd65f03c0
#define BRANCH 0x14000000
#define CALL 0x94000000
#define DISTANCE 0x03ffffff
// How far a branch goes.
#define REACH (1l << 27)
// The steps in which a place for the stubs is sought.
#define STRIDE (1l << 20)
// `PR_SVE_GET_VL`, which fails where there are no scalable vectors.
#define VECTOR_LENGTH 51

typedef struct {
    uint32_t save, call, restore, leave;
} Stub;

// This library may be too far away for a call, so the stubs start with a jump to it.
typedef struct {
    uint32_t jump[4];
    uint64_t to, padding;
    Stub stubs[];
} Stubs;

__attribute__((used)) static volatile bool has_scalable_vectors;

static uint32_t distance(const void *from, uintptr_t to) { return (uint32_t)((to - (uintptr_t)from) / 4) & DISTANCE; }

// Instructions are fetched through a cache of their own. No line of it is shorter than a stub.
static void publish(uintptr_t start, uintptr_t end) {
    for (uintptr_t at = start; at < end; at += sizeof(Stub)) __asm__ volatile("dc cvau, %0" ::"r"(at) : "memory");
    __asm__ volatile("dsb ish" ::: "memory");
    for (uintptr_t at = start; at < end; at += sizeof(Stub)) __asm__ volatile("ic ivau, %0" ::"r"(at) : "memory");
    __asm__ volatile("dsb ish\n isb" ::: "memory");
}

static bool replace(uint32_t *at, uint32_t old, uint32_t new) {
    bool is_done = __atomic_compare_exchange_n(at, &old, new, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    publish((uintptr_t)at, (uintptr_t)(at + 1));
    return is_done;
}

bool set_breakpoint(const Object *object, const Site *site, bool is_wanted) {
    uint32_t *at = (uint32_t *)(object->base + site->at), original = site->original;
    const Stub *stub = &((Stubs *)object->stubs)->stubs[site - object->table->sites];
    uint32_t branch = BRANCH | distance(at, (uintptr_t)stub);
    return replace(at, is_wanted ? original : branch, is_wanted ? branch : original);
}

// The stub ends in a branch to its site.
__attribute__((used)) static void on_call(const uint32_t *restore) {
    on_breakpoint((uintptr_t)(restore + 1 + ((int32_t)(restore[1] << 6) >> 6)));
}

// A way into C that keeps every register. The jump that leads here has saved x16 and x17.
#define PAIRS(each)                                                                                \
    each " x0, x1, [sp]\n" each " x2, x3, [sp, 16]\n" each " x4, x5, [sp, 32]\n"                   \
    each " x6, x7, [sp, 48]\n" each " x8, x9, [sp, 64]\n" each " x10, x11, [sp, 80]\n"             \
    each " x12, x13, [sp, 96]\n" each " x14, x15, [sp, 112]\n" each " x18, x30, [sp, 128]\n"
// A syscall wipes the scalable vectors and their predicates.
#define SCALABLE(each)                                                                             \
    ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" each " p\\n, [sp, #\\n, mul vl]\n"            \
    each " z\\n, [sp, #3 + \\n, mul vl]\n .endr\n"                                                 \
    ".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"                                     \
    each " z\\n, [sp, #3 + \\n, mul vl]\n .endr\n"
#define IF_SCALABLE(code)                                                                          \
    "adrp x0, has_scalable_vectors\n ldrb w0, [x0, :lo12:has_scalable_vectors]\n cbz w0, 1f\n" code "1:\n"
#define WAY_IN(name, function)                                                                     \
    extern const char name[] __attribute__((visibility("hidden")));                                \
    __asm__(".text\n .arch_extension sve\n .balign 4\n" #name ": sub sp, sp, 160\n" PAIRS("stp")   \
            "mrs x0, nzcv\n str x0, [sp, 144]\n"                                                   \
            IF_SCALABLE("addvl sp, sp, -32\n addvl sp, sp, -3\n" SCALABLE("str")                   \
                        "rdffr p0.b\n str p0, [sp, #16, mul vl]\n")                                \
            "mov x0, x30\n bl " #function "\n"                                                     \
            IF_SCALABLE("ldr p0, [sp, #16, mul vl]\n wrffr p0.b\n" SCALABLE("ldr")                 \
                        "addvl sp, sp, 31\n addvl sp, sp, 4\n")                                    \
            "ldr x0, [sp, 144]\n msr nzcv, x0\n" PAIRS("ldp")                                      \
            "add sp, sp, 160\n ldp x16, x17, [sp], 16\n ret\n")
WAY_IN(from_breakpoint, on_call);
WAY_IN(from_loader, find_objects);

// Maps stubs within the reach of all the code from `start` to `end`. The heap grows upwards, so they go below.
static Stubs *map_stubs(uintptr_t start, uintptr_t end, size_t bytes, const char *to) {
    has_scalable_vectors = KERNEL(prctl, VECTOR_LENGTH, 0, 0) >= 0;
    for (long gap = STRIDE; gap < REACH; gap += STRIDE) {
        long wish = ((long)start - (long)bytes - gap) & -(long)page;
        long at = kernel(SYS_mmap, wish > 0 ? wish : 0, (long)bytes, ANY_USE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        if (at < 0) break;
        if ((long)end - at < REACH && at + (long)bytes - (long)start < REACH) {
            Stubs *made = (Stubs *)at;
            // stp x16, x17, [sp, -16]!; ldr x16, to; br x16
            made->jump[0] = 0xa9bf47f0, made->jump[1] = 0x58000070, made->jump[2] = 0xd61f0200;
            made->to = (uintptr_t)to;
            return made;
        }
        KERNEL(munmap, at, bytes, 0);
    }
    return NULL;
}

static void write_stub(Stubs *all, Stub *stub, uint32_t leave) {
    // str x30, [sp, -16]!; bl jump; ldr x30, [sp], 16
    stub->save = 0xf81f0ffe, stub->call = CALL | distance(&stub->call, (uintptr_t)all);
    stub->restore = 0xf84107fe, stub->leave = leave;
}

bool prepare(Object *object, const Table *table) {
    if (!table->count) return true;
    uintptr_t base = object->base, start = base + table->sites->at, end = base + table->end_of_code;
    if (!unprotect(start, end)) return false;
    for (const Site *site = table->sites; site < table->sites + table->count; site++) {
        if (*(const uint32_t *)(base + site->at) != site->original) return false;
    }
    size_t bytes = sizeof(Stubs) + table->count * sizeof(Stub);
    Stubs *all = object->stubs = map_stubs(start, end, bytes, from_breakpoint);
    if (!all) return false;
    for (size_t number = 0; number < table->count; number++) {
        Stub *stub = &all->stubs[number];
        write_stub(all, stub, BRANCH | distance(&stub->leave, base + table->sites[number].at));
    }
    publish((uintptr_t)all, (uintptr_t)all + bytes);
    return true;
}

void follow_loader(uintptr_t empty) {
    uint32_t *code = (uint32_t *)empty;
    // Hints such as `bti c` may come first, and a frame that it makes and leaves.
    while ((*code & 0xfffff01f) == 0xd503201f || *code == 0xa9bf7bfd || *code == 0x910003fd || *code == 0xa8c17bfd) code++;
    uintptr_t start = (uintptr_t)code, end = (uintptr_t)(code + 1);
    size_t bytes = sizeof(Stubs) + sizeof(Stub);
    Stubs *all = *code == RETURN ? map_stubs(start, end, bytes, from_loader) : NULL;
    if (!all || !unprotect(start, end)) return;
    write_stub(all, all->stubs, RETURN);
    publish((uintptr_t)all, (uintptr_t)all + bytes);
    replace(code, RETURN, BRANCH | distance(code, (uintptr_t)all->stubs));
}
