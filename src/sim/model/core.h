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
#include "sim/model/buffers.h"
#include "sim/model/hierarchy.h"
#include "sim/model/predictor.h"

enum { CORE_RECENT_STORES = 512 };

struct core {
    struct hierarchy_port *port;
    const struct sim_core_config *config;
    unsigned line_shift;
    bool writes_through;
    uint64_t step_fs; /* between two dispatches */
    uint64_t dispatch_fs, retire_fs;
    uint64_t *window, *oldest; /* a ring of the times at which the last operations retired */
    struct block *last_block;  /* NULL at the start of a thread's turn */
    uint64_t last_done_fs;     /* of its last operation */
    struct buffers miss_buffers;
    struct cache *tlbs[SIM_TLB_COUNT]; /* NULL where there is none */
    uint64_t registers[BLOCK_REG_COUNT];
    struct {
        uint64_t word, ready_fs;
    } stores[CORE_RECENT_STORES];
    struct predictor predictor;
};

/* The blocks that have run, by id. */
struct core_blocks {
    struct block **by_id;
    uint64_t capacity;
};

/* How far to run, and on return how far it got. */
struct core_slice {
    const uint64_t *next, *end;
    int64_t instructions; /* it stops after the block that uses them up */
    uint64_t until_fs;
    bool timed; /* if not, only the caches work, and the clock counts a cycle for each instruction */
};

struct core *core_new(struct hierarchy *hierarchy, const struct sim_parameters *parameters, unsigned index);
void core_free(struct core *core);

/* Runs blocks until the slice ends, or until a word that is an event or a block not yet in `blocks`. */
void core_run(struct core *core, struct core_blocks blocks, struct core_slice *slice);

/* The elements of the string, gather or masked instruction that ended `block`. */
void core_run_elements(struct core *core, struct block *block, const struct stream_run *run, bool timed);

void core_idle_until(struct core *core, uint64_t time_fs);

/* The core's counts, with its time measured from `origin_fs`. */
struct sim_core_counts core_counts(const struct core *core, uint64_t origin_fs);

/* ---- For the inner loops: what they do when a hint does not settle an access. ---- */

/* Returns when the data is there. Expects and updates the core's `retire_fs`. */
uint64_t core_access(struct core *core, struct block *block, struct block_access access, uint64_t address,
                     uint64_t issue_fs);
void core_access_untimed(struct core *core, struct block *block, struct block_access access, uint64_t address);

/* Expects and updates the core's `dispatch_fs` and `retire_fs`. */
void core_fetch(struct core *core, struct block *block, uint64_t line, bool timed);

static inline void core_stall(struct core *core, unsigned cause, uint64_t from_fs, uint64_t until_fs,
                              struct sim_site_counts *site)
{
    from_fs = sim_max(from_fs, core->retire_fs);
    if (until_fs <= from_fs)
        return;
    core->port->counts.stall_fs[cause] += until_fs - from_fs;
    core->retire_fs = until_fs;
    if (site)
        site->stall_fs += until_fs - from_fs;
}
