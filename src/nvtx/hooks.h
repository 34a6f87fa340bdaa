/*
 * How profilers learn which NVTX range a thread is in. Needs libc only, so guests include it too.
 *
 * The injector (src/nvtx/guest) gives every distinct nesting of range names a small number, a *path*. A profiler keeps
 * its numbers by path, and when interpreting adds them to each range on the path (record/ranges.h).
 *
 * A thread is in the ranges that it began and that are still open, whichever thread will end them. A thread that has
 * never begun a range, such as an OpenMP worker, follows the *ambient* path, which is the main thread's.
 */
#pragma once

#include <stdint.h>

/* The patterns of --range. Unset, everything is recorded. */
#define NVTX_RANGE_VARIABLE "MEMLENS_RANGE"
#define NVTX_RANGE_SEPARATOR "\n"

#define NVTX_INJECTION_VARIABLE "NVTX_INJECTION64_PATH"

enum { NVTX_PATH_NONE = 0 };

/* Set in a path that lies inside a range named by --range. It is part of the number: pass paths on unchanged. */
#define NVTX_PATH_SELECTED 0x80000000U

static inline bool nvtx_path_selected(uint32_t path)
{
    return (path & NVTX_PATH_SELECTED) != 0;
}

/* For a collector in the same process: the injector exports this, and it returns the calling thread's path. */
#define NVTX_CURRENT_PATH_SYMBOL "memlens_nvtx_current_path"
typedef uint32_t nvtx_current_path_function(void);

/* And this, which gives a small number for each range on a path, innermost first, up to `limit`. Returns how many. */
#define NVTX_PATH_NAMES_SYMBOL "memlens_nvtx_path_names"
typedef uint32_t nvtx_path_names_function(uint32_t path, uint32_t *names, uint32_t limit);

/*
 * For a binary translator: the injector executes the seven-byte `nopl MARKER(%rax)` (0F 1F 80, then the marker as 32
 * bits), which does nothing natively.
 */
enum nvtx_marker {
    NVTX_MARKER_ENTER = 0x4d4c4e01,  /* what this thread does from here on is memlens's work, not the program's */
    NVTX_MARKER_LEAVE = 0x4d4c4e02,  /* back in the program; ENTER and LEAVE do not nest */
    NVTX_MARKER_SWITCH = 0x4d4c4e03, /* between the two: thread id %edi (0: the ambient path) is now on path %esi */
};
