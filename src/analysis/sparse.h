/* A sparse array: zeroed leaves of one size, made on first use and found by a 64-bit key. It needs only the allocator,
 * so it also runs inside the profiled program. Not thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sparse_slot {
    uint64_t key;
    void *leaf; /* NULL in an empty slot; never moves */
};

/* Start with {.leaf_bytes = N}. To visit every leaf, walk the `capacity` slots. */
struct sparse {
    size_t leaf_bytes;
    struct sparse_slot *slots;
    size_t capacity, count;
};

/* The slot that has the key, or the empty one where it belongs. The capacity must not be 0. */
static inline struct sparse_slot *sparse_slot(const struct sparse *sparse, uint64_t key)
{
    size_t index = (key * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
    for (;; index++) {
        struct sparse_slot *slot = &sparse->slots[index & (sparse->capacity - 1)];
        if (slot->key == key || !slot->leaf)
            return slot;
    }
}

/* NULL if the key has no leaf yet. */
static inline void *sparse_find(const struct sparse *sparse, uint64_t key)
{
    return sparse->capacity ? sparse_slot(sparse, key)->leaf : NULL;
}

void *sparse_add(struct sparse *sparse, uint64_t key);

static inline void *sparse_leaf(struct sparse *sparse, uint64_t key)
{
    void *leaf = sparse_find(sparse, key);
    return __builtin_expect(leaf != NULL, 1) ? leaf : sparse_add(sparse, key);
}

/* Frees the leaves and leaves it empty. */
void sparse_clear(struct sparse *sparse);

/* calloc that traps when memory runs out, as GLib's allocators do. */
void *sparse_allocate(size_t count, size_t size);
