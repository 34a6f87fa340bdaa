/* Runs a thread's blocks on a core: keeps one machine's blocks and their compiled code, and enters that code. */
#pragma once

#include "sim/model/compiler.h"

struct runner {
    const struct sim_parameters *parameters;
    const struct stream_block *sources;
    struct block **blocks; /* by id; NULL for one that has not run */
    uint64_t capacity;
    struct compiler (*compilers)[2]; /* by core, without and with timing */
    unsigned *twins;                 /* for each core, the first with the same parameters, whose code it uses */
};

/* How far to run, and on return how far it got. */
struct runner_slice {
    const uint64_t *next, *end;
    int64_t instructions; /* it stops after the block that uses them up */
    uint64_t until_fs;
    bool timed; /* if not, only the caches work, and the clock counts a cycle for each instruction */
};

struct runner *runner_new(const struct sim_parameters *parameters, const struct stream_block *sources);
void runner_free(struct runner *runner);

/* Runs the block at `next`, and perhaps more: at most until the slice ends or an event comes. */
void runner_run(struct runner *runner, struct core *core, struct runner_slice *slice);
