/* What a context keeps on the GPU about the program's objects. Valid C and CUDA.
 *
 * The *history* has a bit for each sector that was read, and one for each that was written, since its object was
 * allocated. It is laid out like the probes' pages, so the fold adds a tile to it without asking whose it is, and a
 * copy is a run of bits. A *census* counts an object's bits, and clears them if the object has been freed.
 *
 * To tell which kernels use which objects, the fold scans the *extents* of the live objects. They are unsorted so that
 * the host can change one while folds read the others. A use that is not among the recent ones goes to a log in host
 * memory. */
#pragma once

#include "gpu/object_records.h"
#include "gpu/sass/layout.h"

enum {
    MAX_EXTENTS = 1 << 17,
    EXTENTS_PER_GROUP = 128,
    MAX_GROUPS = MAX_EXTENTS / EXTENTS_PER_GROUP,
    RECENT_USE_BITS = 18,
    USE_LOG_SIZE = 1 << 19,

    /* A use is one word. From the top: the lap of the log plus one, the kernel, the direction and the object. */
    USE_DIRECTION_SHIFT = 32,
    USE_KERNEL_SHIFT = 33,
    USE_LAP_SHIFT = 56,
    USE_LAPS = 255,

    /* A result has a hash table of heat cells, of prime size, and then a count of the sectors that found no place. A
     * cell's word is the address of its middle, which also tells its size, over a count of sectors. */
    HEAT_CELLS = 127,
    MOST_HEAT_ROWS = 112,
    HEAT_WORDS = HEAT_CELLS + 1,
    MIN_HEAT_SHIFT = 18, /* a tile */
    MAX_HEAT_SHIFT = 36,
    HEAT_COUNT_BITS = 32,

    MAX_MARKS = 64,
    LEDGER_THREADS = 256,
};

/* All zeros in a free slot. */
struct ledger_extent {
    uint64_t start, end;
    uint32_t object, padding[3];
};

/* Holds every extent that a group of slots ever had, so that a scan can pass over most groups. */
struct ledger_bounds {
    uint64_t start, end;
};

/* The part that the host rewrites. */
struct ledger_head {
    uint64_t history, use_log;
    uint32_t extent_count, heat_shift;
};

struct ledger_tables {
    struct ledger_head head;
    uint64_t uses_logged;
    struct ledger_extent extents[MAX_EXTENTS];
    struct ledger_bounds bounds[MAX_GROUPS];
    uint64_t recent_uses[1 << RECENT_USE_BITS];
    uint16_t page_of_granule[GRANULES]; /* in the history, plus one */
};

/* The rows of bytes that a copy or memset read or wrote. */
struct ledger_mark {
    uint64_t start, width, pitch, rows;
    uint64_t direction;
};

/* memlens_mark's parameter. */
struct ledger_marks {
    uint64_t tables;
    struct ledger_mark marks[MAX_MARKS];
};

/* The part of an extent in one granule. A block of memlens_census fills in its counts of bytes. */
struct ledger_piece {
    uint64_t start, end;
    uint32_t slot;
    uint32_t touched, read, written;
};
