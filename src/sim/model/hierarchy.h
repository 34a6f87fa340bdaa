/*
 * The caches of one machine and its memory, kept coherent with MESI.
 *
 * Caches form a tree under each last-level cache, and each holds every line of the caches nearer the cores, as in
 * Sniper. That makes coherence local: a cache counts the holders of each line and asks its children only when another
 * child really has it. Last-level caches ask each other. A request is carried out whole when it is made; its timing is
 * worked out on the way, and a line remembers when its data arrives.
 */
#pragma once

#include "sim/model/buffers.h"
#include "sim/model/counts.h"

struct hierarchy;
struct hierarchy_node;

/* One core's way in. */
struct hierarchy_port {
    struct hierarchy *hierarchy;
    struct hierarchy_node *first[SIM_L2]; /* by SIM_L1I and SIM_L1D */
    struct cache
        *caches[SIM_DRAM]; /* by level. In the first, a hit on a line with no flags that matter needs only a stamp */
    struct sim_footprint *footprint;
    uint64_t missed_line, missed_stride; /* of the second level, lately */
    bool is_plain;                       /* see shortcut.h */
    struct buffers miss_buffers;
    uint64_t miss_start_fs; /* when the last data miss got its buffer */
    struct sim_core_counts counts;
};

enum hierarchy_kind { HIERARCHY_READ = 1, HIERARCHY_WRITE = 2, HIERARCHY_FETCH = 4 };

struct hierarchy_result {
    uint64_t done_fs; /* when the data is there */
    uint32_t slot;    /* its offset in the first level, where a prefetch may already have replaced it */
    uint8_t missed;   /* a bit for each level */
    uint8_t source;   /* the level that had the data, or SIM_STALL_OTHER_CORE */
    bool upgraded;    /* it had the line, and missed only for want of the right to write */
};

typedef void hierarchy_tracer(void *context, struct sim_trace_entry entry);

struct hierarchy *hierarchy_new(const struct sim_parameters *parameters, hierarchy_tracer *tracer, void *context);
void hierarchy_free(struct hierarchy *hierarchy);

/* Builds the core's caches at the first call, so cores that never run cost nothing. */
struct hierarchy_port *hierarchy_port(struct hierarchy *hierarchy, unsigned core);

/* Without timing, queues and buffers never fill. */
void hierarchy_set_timing(struct hierarchy *hierarchy, bool timed);

/* Forgets counts and working sets but keeps what the caches hold. Traces start here, at time zero. */
void hierarchy_start_counting(struct hierarchy *hierarchy, uint64_t now_fs);

/*
 * One access within one line. `kind` is a fetch, a read, a write, or a read and a write. The caller counts accesses and
 * misses of the first level, because only it sees the hits, and knows that two lines were one access.
 */
struct hierarchy_result hierarchy_access(struct hierarchy_port *port, uint64_t line, unsigned kind, uint64_t now_fs);

/* Changes nothing, but has the host fetch what an access to the line will need: at first, and when it is `soon`. */
void hierarchy_expect(struct hierarchy_port *port, uint64_t line, bool soon);
