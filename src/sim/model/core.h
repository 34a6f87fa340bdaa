/*
 * A core: runs a thread's blocks against its caches and keeps time.
 *
 * The model follows the intervals of an out-of-order core without stepping through cycles. Operations dispatch in order
 * at the dispatch width, but not before the one a window earlier has retired. Each completes when its registers are
 * ready, plus its latency; so independent misses overlap as far as the window and the miss buffers allow, and dependent
 * ones do not. A mispredicted branch or an instruction miss holds dispatch back. Execution ports are not modelled.
 *
 * The CPI stack charges an event with the time by which it pushes retirement back, so its parts add up to the total.
 */
#pragma once

#include "sim/model/block.h"
#include "sim/model/hierarchy.h"

enum { CORE_STORE_BITS = 9, CORE_WINDOW_SLACK = 1024, CORE_KINDS = (STREAM_READ | STREAM_WRITE) + 1 };

/* Compiled code (compiler.h) works on this. What it uses most comes first, where the offsets are short. */
struct core {
    struct block *last_block; /* the one that is running or ran last; NULL at the start of a thread's turn */
    const uint64_t *end;      /* of the words to run */
    uint64_t until_fs;
    const void *const *entries; /* compiled blocks by id */
    uint64_t entry_count;
    uint64_t code_lines, branches;        /* not yet in the port's counts */
    uint64_t charged_fs;                  /* how much of the time has been charged to blocks */
    struct cache *tlbs[SIM_TLB_COUNT];    /* NULL where there is none */
    uint64_t registers[STREAM_REG_COUNT]; /* when each is ready */

    /* Compiled code holds these in registers. */
    const uint64_t *next;
    int64_t instructions; /* that it may still run */
    uint64_t dispatch_fs, retire_fs;
    uint64_t last_done_fs; /* of the last block's last operation */
    uint64_t *oldest;      /* when each operation of the window retired; it slides along `window` */
    block_tally tally[SIM_DIRECTIONS];
    struct cache *code, *data;
    uint64_t *clock;

    const uint64_t *looked_ahead; /* to where in the stream */
    uint64_t *window;
    struct hierarchy_port *port;
    const struct sim_core_config *config;
    unsigned line_shift;
    uint64_t store_addresses[1 << CORE_STORE_BITS], store_ready_fs[1 << CORE_STORE_BITS];
    struct predictor predictor;
};

struct core *core_new(struct hierarchy *hierarchy, const struct sim_parameters *parameters, unsigned index);
void core_free(struct core *core);

/* The elements of the string, gather or masked instruction that ended `block`. */
void core_run_elements(struct core *core, struct block *block, const struct stream_run *run, bool timed);

void core_idle_until(struct core *core, uint64_t time_fs);

/* The core's counts, with its time measured from `origin_fs`. */
struct sim_core_counts core_counts(const struct core *core, uint64_t origin_fs);

/* What compiled code calls, for `last_block`. All have one shape, and may move `dispatch_fs` and `retire_fs` on. */
typedef uint64_t core_helper(struct core *core, uint64_t packed, uint64_t operand, uint64_t time_fs);

core_helper core_fetch, core_fetch_untimed; /* a line of code */
core_helper core_branch;                    /* the id of the next block */

/* It takes an access from block_pack and an address, and returns when the data is there or a store may retire. */
core_helper *core_access_helper(unsigned kind, bool timed);
