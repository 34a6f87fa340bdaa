/* A growing array of bytes. It never aborts, as it runs inside the profiled program: once memory runs out it stops
 * growing and stays `failed`. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct vector {
    uint8_t *bytes;
    size_t size, capacity;
    bool failed;
};

/* Appends a copy of `data`, or zeros if it is NULL. Returns where, or NULL. */
void *vector_append(struct vector *vector, const void *data, size_t size);
void vector_align(struct vector *vector, size_t alignment);

/* For a vector of pointers. */
bool vector_holds(const struct vector *vector, const void *pointer);
void vector_free(struct vector *vector);

#define VECTOR_ITEMS(vector, type) ((type *)(vector)->bytes)
#define VECTOR_COUNT(vector, type) ((vector)->size / sizeof(type))
/* NOLINTBEGIN(bugprone-macro-parentheses): a type and a new name */
#define VECTOR_EACH(type, item, vector)           \
    for (type *item = VECTOR_ITEMS(vector, type); \
         item && item < VECTOR_ITEMS(vector, type) + VECTOR_COUNT(vector, type); item++)
/* NOLINTEND(bugprone-macro-parentheses) */
#define VECTOR_PUSH(vector, type, ...) ((type *)vector_append(vector, &(type){__VA_ARGS__}, sizeof(type)))
