/* The kernels that run around each probed launch, and the device memory that only they use. Valid C and CUDA.
 *
 * The fold empties a lane after its launch. It counts the launch's sectors, adds them to the working sets of the run,
 * the kernel and the ranges, sums the counters, and writes one result to the lane's ring in host memory. So nothing
 * ever waits for the host, and the host never waits for the GPU.
 *
 * The exception is a graph with conditional nodes, of which the host cannot know which kernels will run how often. Its
 * lanes are *open*: each result is tagged with its kernel and its *round*, the launch of the graph that it belongs to,
 * and a fold waits for room in the ring.
 *
 * Those working sets are sparse. A hash table gives a *node* for each set and 64 MiB of addresses. A node has an entry
 * for each *tile* of 256 KiB, which is empty, full, or a bitmap. Nodes and bitmaps are *cells* from one pool. */
#pragma once

#include "gpu/collect/memory/ledger_layout.h"
#include "gpu/memory_records.h"

enum {
    FOLD_THREADS = 512,
    FOLD_BLOCKS_PER_SM = 1,
    CELL_WORDS = 256,
    FIRST_CELL = 2, /* a tile's entry is 0 while it is empty, and 1 if it is full */
    NODE_TABLE_SIZE = 1 << 20,
};

/* The words of a result, which the counters follow. None is ever RESULT_PENDING, so the host can tell that one has
 * arrived whole without the GPU having to order its writes. */
enum result_word {
    RESULT_TAG, /* on an open lane: the round in the high half, and the parameters' `tag` */
    RESULT_LOSSES,
    RESULT_PAGES_TAKEN,
    RESULT_CELLS_TAKEN,
    RESULT_SECTORS,
    RESULT_READ_SECTORS,
    RESULT_WRITTEN_SECTORS,
    RESULT_HEAT,
    RESULT_NEW_SECTORS = RESULT_HEAT + HEAT_WORDS,
    RESULT_COUNTERS = RESULT_NEW_SECTORS + MAX_SETS,
};

constexpr uint64_t RESULT_PENDING = UINT64_MAX;

/* In host memory, after an open lane's ring. */
struct fold_notices {
    uint32_t round;   /* all results of earlier ones are in the ring */
    uint32_t dropped; /* set once a result found no room */
};

/* The parameter of a kernel that holds a place in a graph: see graft.h. */
struct placeholder {
    void *owner;
    uint32_t position;
};

/* One for each context. */
struct fold_nodes {
    uint64_t keys[NODE_TABLE_SIZE];
    uint32_t cells[NODE_TABLE_SIZE];
    uint32_t used;
};

/* The one parameter of the other kernels in fold.cu. */
struct fold_parameters {
    struct probe_parameters probe;
    uint64_t nodes, cells;
    uint64_t ledger;                       /* struct ledger_tables, or 0 */
    uint64_t ring, ring_words;             /* a power of two */
    uint64_t constants_from, constants_to; /* the bank of __constant__ variables: see struct rewritten */
    uint64_t slot_map;                     /* see gpu/collect/sanitizer/patches.h */
    uint32_t constant_bytes;
    uint32_t tag; /* not 0 on an open lane */
    uint32_t slot_count, counter_copies;
    uint32_t set_count, sets[MAX_SETS];
};

/* One for each lane, after its struct probe_lane. */
struct fold_lane {
    uint64_t ring_position;
    uint32_t blocks_done, padding;
    uint64_t result[RESULT_COUNTERS + MAX_SLOTS * COUNTER_COUNT];
    struct fold_parameters handed_over; /* to the sanitizer engine's patches, which take no kernel argument */
};
