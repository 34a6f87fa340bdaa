/*
 * One simulated machine running the threads of one address space.
 *
 * Threads hand in their streams piece by piece, in whatever order the host produces them. The machine always advances
 * the thread that is earliest in simulated time, and when that thread has nothing queued it stops and waits for more,
 * so the interleaving does not depend on the host. Not thread-safe: consumer.c locks.
 */
#pragma once

#include "cpu/stream.h"
#include "sim/model/hierarchy.h"

struct machine;
struct machine_thread;

/* In instructions over all threads. A phase ends with the block that completes it. */
struct machine_phases {
    uint64_t cache_warming; /* only the caches work */
    uint64_t warm_up;       /* everything works, and nothing is counted */
    uint64_t detailed;      /* 0: to the end */
    bool timed;
};

/* `parameters` and `blocks` must outlive it. */
struct machine *machine_new(const struct sim_parameters *parameters, const struct machine_phases *phases,
                            const struct stream_block *blocks, hierarchy_tracer *tracer, void *tracer_context);
void machine_free(struct machine *machine);

/* The thread starts when `parent`, which may be NULL, has got through what it has handed in so far. */
struct machine_thread *machine_add_thread(struct machine *machine, struct machine_thread *parent);

/* The handle is invalid afterwards. */
void machine_end_thread(struct machine *machine, struct machine_thread *thread);

/* Simulates all that it can, and keeps a copy of the words that must wait. */
void machine_feed(struct machine *machine, struct machine_thread *thread, const uint64_t *words, size_t count);

/* Whether the real thread should pause, to stay close to its simulated self. */
bool machine_thread_is_ahead(const struct machine *machine, const struct machine_thread *thread, bool is_paused);

/* Stops waiting for the thread that holds the others up, until it is heard from again. */
void machine_skip_silent_thread(struct machine *machine);

/* Simulates all that is queued, waiting for nobody. */
void machine_flush(struct machine *machine);

/* Writes the results so far, as counts.h lays them out. */
void machine_save(struct machine *machine, struct stream_output *output);
