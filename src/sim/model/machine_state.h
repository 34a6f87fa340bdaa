/* Shared by machine.c (running a thread), scheduler.c (choosing it) and snapshot.c (series and results). */
#pragma once

#include "sim/model/machine.h"
#include "sim/model/runner.h"

enum { MACHINE_MAX_SAMPLES = 512, MACHINE_MAX_PATHS = 1 << 24 };

enum piece_type { PIECE_WORDS, PIECE_SPAWN, PIECE_END };

struct piece {
    struct piece *next;
    enum piece_type type;
    uint64_t order; /* in which the host produced it */
    bool ends_in_kernel;
    struct machine_thread *child;
    const uint64_t *words, *end;
    uint64_t *copy;    /* what `words` points into, once the caller's buffer is gone */
    size_t copy_words; /* its capacity */
};

enum thread_state {
    THREAD_UNBORN,
    THREAD_RUNNING,
    THREAD_SILENT,    /* given up on for now */
    THREAD_IN_KERNEL, /* in a call that does not wait for other threads */
    THREAD_WAITING,
};

struct machine_thread {
    struct machine_thread *next;
    enum thread_state state;
    unsigned core;
    uint32_t path;
    bool is_in_call; /* its last words were a system call, such as the clone that starts a child */
    uint64_t ready_fs;
    uint64_t turn;      /* of threads that share a core, the lowest runs */
    uint64_t futex;     /* that it waits on; 0 if it waits for input or time */
    uint64_t woken_fs;  /* by the latest call that could have ended its wait */
    uint64_t due_fs;    /* in the kernel: if not 0, it is sure to come back, and others wait for it from this time */
    unsigned wakes_due; /* how many of the threads that wait on its futex are sure to come back */
    struct block *last_block;   /* to which a run of elements belongs */
    struct piece *first, *last; /* its queue */
    unsigned piece_count;
    uint64_t first_release; /* the order of its first queued piece that may wake another thread, or UINT64_MAX */
};

struct machine_core {
    struct core *core; /* NULL until a thread is placed on it */
    unsigned thread_count;
    struct machine_thread *current;
    uint64_t turn_end_fs;
    struct sim_sample *samples;
    struct sim_path_counts at_path_start; /* the core's totals when it took up its path */
};

enum machine_phase { PHASE_CACHE_WARMING, PHASE_WARM_UP, PHASE_DETAILED, PHASE_OVER };

struct machine {
    const struct sim_parameters *parameters;
    struct machine_phases phases;
    struct hierarchy *hierarchy;
    struct runner *runner;
    struct machine_core *cores;
    struct machine_thread *threads;
    struct machine_thread *running; /* keeps its slice from piece to piece, so that their borders do not matter */
    uint64_t slice_end_fs;
    uint64_t next_order, next_turn;
    size_t queued_bytes;
    struct piece *spare_pieces; /* with their buffers, which would cost page faults to get anew */
    unsigned spare_count;

    enum machine_phase phase;
    int64_t phase_instructions; /* that remain */
    uint64_t instructions_before, reorderings;
    uint64_t origin_fs; /* of the detailed phase */

    struct sim_path_counts *paths; /* by number */
    uint32_t path_capacity;

    unsigned sample_count;
    uint64_t sample_step_fs;
    uint64_t sample_x[MACHINE_MAX_SAMPLES];
};

/* ---- scheduler.c */

/* The thread that is earliest in simulated time, which may have nothing queued, and may run until `slice_end_fs`. */
struct machine_thread *scheduler_choose(struct machine *machine);

void scheduler_start_thread(struct machine *machine, struct machine_thread *thread, uint64_t now_fs);
void scheduler_remove_thread(struct machine *machine, struct machine_thread *thread);
void scheduler_enter_kernel(struct machine *machine, struct machine_thread *thread, uint64_t call,
                            const uint64_t *arguments);

/* ---- snapshot.c */

/* Takes the samples that are due at `now_fs`, and returns when the next is. */
uint64_t snapshot_sample(struct machine *machine, uint64_t now_fs);

/* Credits what the core has done since the last call to the path that it was on, and puts it on `path`. */
void snapshot_switch_path(struct machine *machine, struct machine_core *place, uint32_t path);
