/* Comparisons for qsort and GLib's containers. */
#pragma once

#include <stdint.h>

/* For elements that are, or begin with, a uint64_t. */
static inline int order_by_uint64(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* For a tree whose keys are numbers stored in the pointers. */
static inline int order_by_key(const void *a, const void *b, void *unused)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}
