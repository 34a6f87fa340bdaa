/* gpu-stalls: what the sampled warps were doing, by instruction. interpret.c gathers this, and the other files show it.
 */
#pragma once

#include "gpu/interpret/listing.h"
#include "gpu/interpret/tally.h"

/* A row of counts has one for each reason that the run has met, and then the number of launches. */
enum { STALLS_MAX_REASONS = 40, STALLS_LAUNCHES = STALLS_MAX_REASONS, STALLS_ROW };

struct stall_module {
    uint64_t checksum;
    const void *image; /* while its stream is open */
    size_t bytes;
    unsigned number; /* from 1 in order of first sample; 0 if it has none */
};

/* One name in one cubin. */
struct stall_function {
    unsigned number; /* from 1 */
    uint32_t symbol_index;
    struct stall_module *module;
    struct gpu_kernel *kernel;
    struct listing *listing; /* NULL if the cubin was not recorded */
    struct tally *counts;    /* by offset */
};

struct stalls {
    const struct recording *recording;
    GPtrArray *metrics;   /* "stalls.barrier", for each reason */
    GPtrArray *functions; /* of struct stall_function */
    struct listings *listings;
    struct tally *tally; /* totals, kernels and ranges */
    uint64_t dropped, outside;
    bool launches_known; /* false if graphs launched kernels unseen */
};

bool gpu_stalls_interpret(const struct recording *recording, struct run *run, struct error *err);

/* "barrier" */
const char *stalls_reason(const struct stalls *stalls, size_t reason);

/* A row's samples, and the reason with the most. */
double stalls_sum(const struct stalls *stalls, const double *counts);
size_t stalls_top(const struct stalls *stalls, const double *counts);

/* The function's sampled offsets and all others in its listing, in order, as uint64_t. The caller frees the array. */
GArray *stalls_offsets(const struct stall_function *function);

/* ---- items.c */

void stalls_store_counts(const struct stalls *stalls, struct run *run, item_id item, const double *counts);
void stalls_write_items(const struct stalls *stalls, struct run *run);

/* ---- files.c: what --sass and --cubins ask for. A failure is printed, and does not cost the run. */

void stalls_write_sass(const struct stalls *stalls, const char *path);
void stalls_write_cubin(const struct stall_module *module, const char *path);
