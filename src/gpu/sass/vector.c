#include "gpu/sass/vector.h"

#include <stdlib.h>
#include <string.h>

void *vector_append(struct vector *vector, const void *data, size_t size)
{
    if (!vector->failed && (!vector->bytes || size > vector->capacity - vector->size)) {
        size_t capacity = vector->size + size + vector->capacity + 1;
        uint8_t *bytes = realloc(vector->bytes, capacity);
        vector->failed = !bytes;
        if (bytes)
            *vector = (struct vector){bytes, vector->size, capacity};
    }
    if (vector->failed)
        return NULL;
    uint8_t *at = vector->bytes + vector->size;
    vector->size += size;
    return data ? memcpy(at, data, size) : memset(at, 0, size);
}

void vector_align(struct vector *vector, size_t alignment)
{
    vector_append(vector, NULL, (alignment - vector->size % alignment) % alignment);
}

bool vector_holds(const struct vector *vector, const void *pointer)
{
    VECTOR_EACH (void *, item, vector)
        if (*item == pointer)
            return true;
    return false;
}

void vector_free(struct vector *vector)
{
    free(vector->bytes);
    *vector = (struct vector){0};
}
