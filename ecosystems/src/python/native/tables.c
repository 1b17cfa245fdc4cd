#include "tables.h"

static void *or_abort(void *memory) {
    if (!memory) __builtin_abort();
    return memory;
}

void *allocate(size_t size) {
    return or_abort(__builtin_calloc(1, size));
}

void *enlarge(void *items, u32 *capacity, size_t size) {
    *capacity = *capacity ? 2 * *capacity : 2;
    return or_abort(__builtin_realloc(items, *capacity * size));
}

bool map_put(Map *map, u64 key, void *value) {
    if (2 * map->count >= map->mask) {
        Map old = *map;
        map->mask = old.mask ? 2 * old.mask + 1 : 63;
        map->pairs = allocate((map->mask + 1) * sizeof(Pair));
        for (size_t at = 0; old.pairs && at <= old.mask; at++)
            if (old.pairs[at].key) *map_place(map, old.pairs[at].key) = old.pairs[at];
        __builtin_free(old.pairs);
    }
    Pair *pair = map_place(map, key);
    bool is_new = !pair->key;
    map->count += is_new;
    *pair = (Pair){key, value};
    return is_new;
}

void map_clear(Map *map) {
    // One large use must not make every later clearing slow.
    if (map->mask > 16 * map->count + 1024) {
        __builtin_free(map->pairs);
        *map = (Map){0};
    } else if (map->count) {
        __builtin_memset(map->pairs, 0, (map->mask + 1) * sizeof(Pair));
        map->count = 0;
    }
}

u64 hash_bytes(const void *bytes, size_t length) {
    u64 hash = length, word;
    for (; length >= 8; length -= 8, bytes += 8) {
        __builtin_memcpy(&word, bytes, 8);
        hash = mix(hash, word);
    }
    for (word = 0; length; length--) word = word << 8 | ((const uint8_t *)bytes)[length - 1];
    return mix(hash, word);
}
