#include "analysis/sparse.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

void *sparse_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        __builtin_trap();
    return memory;
}

static void grow(struct sparse *sparse)
{
    struct sparse old = *sparse;
    sparse->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    sparse->slots = sparse_allocate(sparse->capacity, sizeof *sparse->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].leaf)
            *sparse_slot(sparse, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void *sparse_add(struct sparse *sparse, uint64_t key)
{
    /* At most a quarter full: a second probe is a mispredicted branch on the hottest paths. */
    if (4 * ++sparse->count > sparse->capacity)
        grow(sparse);
    struct sparse_slot *slot = sparse_slot(sparse, key);
    *slot = (struct sparse_slot){key, sparse_allocate(1, sparse->leaf_bytes)};
    return slot->leaf;
}

void sparse_clear(struct sparse *sparse)
{
    for (size_t i = 0; i < sparse->capacity; i++)
        free(sparse->slots[i].leaf);
    free(sparse->slots);
    *sparse = (struct sparse){.leaf_bytes = sparse->leaf_bytes};
}
