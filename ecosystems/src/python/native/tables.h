// A hash map and a vector. They take their memory from the C library, so `tracemalloc` sees none.
#pragma once

#include "python.h"

typedef uint64_t u64;
typedef uint32_t u32;

typedef struct {
    u64 key;
    void *value;
} Pair;

// No key is 0.
typedef struct {
    Pair *pairs;
    size_t mask, count;
} Map;

static inline u64 mix(u64 one, u64 other) {
    u64 mixed = (one ^ one >> 29) * 0x9e3779b97f4a7c15 + other;
    mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
    return (mixed ^ mixed >> 32) | 4;
}

static inline Pair *map_place(const Map *map, u64 key) {
    size_t at = key * 0x9e3779b97f4a7c15 >> 32;
    while (map->pairs[at & map->mask].key && map->pairs[at & map->mask].key != key) at++;
    return &map->pairs[at & map->mask];
}

static inline void *map_get(const Map *map, u64 key) {
    return map->count ? map_place(map, key)->value : NULL;
}

// Returns whether the key is new.
bool map_put(Map *map, u64 key, void *value);
void map_clear(Map *map);

u64 hash_bytes(const void *bytes, size_t length);
void *allocate(size_t size);
void *enlarge(void *items, u32 *capacity, size_t size);

#define VECTOR(item) \
    struct { \
        item *items; \
        u32 count, capacity; \
    }

#define PUSH(vector, ...) \
    do { \
        if ((vector).count == (vector).capacity) \
            (vector).items = enlarge((vector).items, &(vector).capacity, sizeof *(vector).items); \
        (vector).items[(vector).count++] = (__VA_ARGS__); \
    } while (0)

#define EACH(item, vector) \
    for (__typeof__((vector).items + 0) item = (vector).items; \
         item < (vector).items + (vector).count; item++)
