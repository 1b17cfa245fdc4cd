// Hashes each variable of the watched programs, with the blocks of the heap that it leads to.
//
// Any word may be a pointer. One that leads to other memory, such as another thread's or another
// allocator's, makes its variable unseen.

#include "objects.h"

#define MOST_BLOCKS (1 << 21)
// For one variable, and for all of them.
#define MOST_WORDS (1 << 19)
#define MOST_WORDS_IN_ALL (1 << 23)
// glibc puts two words before each block, of which the second is its size.
#define HEAD_BYTES 16
#define PREVIOUS_IN_USE 1

typedef struct {
    uint64_t start, end, visit;
} Block;

typedef struct {
    uintptr_t start, end;
} Range;

static Block *blocks;
static Range *pending, loaded[OBJECTS];
static size_t block_count, pending_count, loaded_count, words_left;
static enum { NOT_WALKED, WALKED, UNKNOWN } heap;
static uintptr_t heap_end;
static uint64_t visit;

static void *allocate(size_t bytes) {
    long at = kernel(SYS_mmap, 0, (long)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    return at < 0 ? NULL : (void *)at;
}

static bool walk_heap(void) {
    block_count = 0;
    for (uintptr_t at = (heap_start + 15) & -16ul; at + HEAD_BYTES <= heap_end && block_count < MOST_BLOCKS;) {
        uint64_t size = ((uint64_t *)at)[1] & -8ul;
        if (size == heap_end - at) return true;
        if (size < 32 || size % 16 || size > heap_end - at - HEAD_BYTES) break;
        if (((uint64_t *)(at + size))[1] & PREVIOUS_IN_USE) {
            blocks[block_count++] = (Block){at + HEAD_BYTES, at + size + 8, 0};
        }
        at += size;
    }
    return false;
}

static void find_loaded(void) {
    loaded_count = 0;
    for (const struct link_map *map = _r_debug.r_map; map && loaded_count < OBJECTS; map = map->l_next) {
        const Elf64_Ehdr *head = (const Elf64_Ehdr *)map->l_addr;
        unsigned char is_resident;
        Range range = {map->l_addr, head ? map->l_addr : heap_start};
        if (head && KERNEL(mincore, head, 1, &is_resident) == 0 && starts_with((const char *)head, ELFMAG)) {
            const Elf64_Phdr *segments = (const Elf64_Phdr *)(map->l_addr + head->e_phoff);
            for (const Elf64_Phdr *it = segments; it < segments + head->e_phnum; it++) {
                if (it->p_type == PT_LOAD) range.end = map->l_addr + it->p_vaddr + it->p_memsz;
            }
        }
        loaded[loaded_count++] = range;
    }
}

static bool add(uint64_t *last_visit, uintptr_t start, uintptr_t end) {
    if (*last_visit != visit) pending[pending_count++] = (Range){start, end};
    *last_visit = visit;
    return true;
}

// Returns false if the word may lead to memory that cannot be seen into.
static bool follow(uintptr_t word) {
    word = ADDRESS_IN(word);
    if (word < page || word >> ADDRESS_BITS) return true;
    if (word >= heap_start && word < heap_end) {
        if (heap == NOT_WALKED) heap = walk_heap() ? WALKED : UNKNOWN;
        if (heap == UNKNOWN) return false;
        Block *block = last_before(blocks, block_count, sizeof *block, word);
        return !block || word >= block->end || add(&block->visit, block->start, block->end);
    }
    if (word < heap_start && word < (1ul << 32) && loaded[0].start) return true;
    for (Object *object = objects; object < objects + object_count; object++) {
        Table *table = object->table;
        uintptr_t base = object->base;
        Holder *it = table ? last_before(holders_of(table), table->holder_count, sizeof *it, word - base) : NULL;
        if (it && word - base < it->end) return add(&it->visit, base + it->start, base + it->end);
    }
    for (Range *it = loaded; it < loaded + loaded_count; it++) {
        if (word >= it->start && word < it->end) return true;
    }
    // A question to the kernel costs as much as many words.
    words_left -= words_left < 64 ? words_left : 64;
    unsigned char is_resident;
    return KERNEL(mincore, word & -page, 1, &is_resident) != 0;
}

// Returns whether it has seen all.
static bool hash_of(const Object *object, Holder *holder, uint64_t *hash) {
    bool is_seen = true;
    size_t words = 0;
    visit++, pending_count = 0;
    add(&holder->visit, object->base + holder->start, object->base + holder->end);
    while (pending_count) {
        Range range = pending[--pending_count];
        size_t count = (range.end - range.start) / 8 + 1;
        words += count;
        if (words > MOST_WORDS || count > words_left) return false;
        words_left -= count;
        for (uintptr_t at = range.start; at < range.end;) {
            bool is_word = at % 8 == 0 && at + 8 <= range.end;
            uint64_t word = is_word ? *(uint64_t *)at : *(uint8_t *)at;
            *hash = mix(*hash, word);
            is_seen &= follow(word);
            at += is_word ? 8 : 1;
        }
    }
    return is_seen;
}

void scan_memory(void (*report)(const Object *, Holder *, bool has_changed)) {
    if (!blocks) blocks = allocate(MOST_BLOCKS * sizeof *blocks);
    if (!pending) pending = allocate((MOST_WORDS + 1) * sizeof *pending);
    heap = NOT_WALKED, heap_end = (uintptr_t)KERNEL(brk, 0, 0, 0), words_left = MOST_WORDS_IN_ALL;
    find_loaded();
    for (Object *object = objects; object < objects + object_count; object++) {
        for (size_t number = 0; object->table && number < object->table->holder_count; number++) {
            Holder *holder = &holders_of(object->table)[number];
            uint64_t hash = 1;
            bool is_seen = blocks && pending && hash_of(object, holder, &hash);
            if (report && (hash != holder->hash || !is_seen)) report(object, holder, hash != holder->hash);
            holder->hash = hash;
        }
    }
}
