/* What a kernel's code, with all the functions that it calls, leaves free for probes. */
#pragma once

#include <stddef.h>

#include "gpu/sass/target.h"

struct survey {
    const struct target *target;
    unsigned predicates_written;      /* a mask */
    unsigned predicates_written_late; /* by instructions of variable latency */
    uint64_t uniforms_written;
    uint32_t matrix_registers; /* of the lowest 32, those that the tensor cores may be using at any time */
    unsigned scoreboard_cost[SCOREBOARDS];
    bool repeats;              /* a thread may run an instruction many times */
    bool calls_out;            /* to code that knows nothing of the probes' registers */
    bool reallocates;          /* registers, with setmaxnreg */
    bool slow_math;            /* see SLOW_MATH */
    bool changes_tensor_maps;  /* or may see them change */
    bool may_wait_for_others;  /* it has atomics or volatile accesses, by which blocks and kernels signal */
    bool reads_user_constants; /* __constant__ variables */
};

/* Adds a function to a survey that starts with only its target. */
void survey_add(struct survey *survey, const struct sass *code, size_t count);

/* The scoreboard on which probes will least often have to wait for the program's own loads. */
unsigned survey_scoreboard(const struct survey *survey);

/* The uniform register `from_top` below the last, if the program never writes it, or URZ. */
unsigned survey_free_uniform(const struct survey *survey, unsigned from_top);

/* The compiler leaves the barrier off an instruction whose completion a later one in the same queue implies. This gives
 * every such instruction one, so that waiting on all scoreboards really leaves nothing in flight. */
void survey_complete_barriers(const struct survey *survey, struct sass *code, size_t count);
