/*
 * What the probes keep, for the process and for each thread.
 *
 * Every block adds one to a counter of the thread's; the command multiplies these by the block's static table. The
 * working set is a map with a byte for each line, which the probes mark inline. When something needs every address in
 * order, blocks write to the thread's stream instead, and the marks are made as that is drained.
 */
#pragma once

#include "analysis/sparse.h"
#include "cpu/probes/output.h"
#include "cpu/records.h"
#include "cpu/translate/cache.h"
#include "cpu/translate/probes.h"

/* The bits of a variant. */
enum {
    PROBE_COUNT = 1,
    PROBE_STREAM = 2,
    PROBE_SHARED = 4, /* there are several threads */
    PROBE_BUDGET = 8, /* count down the instructions of --skip or --limit */
    PROBE_POLL = 16,  /* another thread may ask for attention */
};

enum { EXIT_TICK = EXIT_PROBES, EXIT_FULL, EXIT_BUDGET, EXIT_ATTENTION, EXIT_HOOK, EXIT_VARIABLE, EXIT_MARKER };

enum {
    MAX_CONSUMERS = 8,
    LOG_FLUSH_BYTES = 1 << 19,
    HOOKED_RETURNS = 61,
    MAX_VARIABLE_BLOCKS = 1 << 20,
    STREAM_BYTES = 1 << 16, /* the buffer is full when the third byte of the cursor is no longer zero */
};

enum phase { PHASE_SKIP, PHASE_MEASURE, PHASE_DONE };

struct sums {
    uint64_t instructions, reads, writes;
};

static inline void sums_add(struct sums *to, struct sums more)
{
    *to = (struct sums){to->instructions + more.instructions, to->reads + more.reads, to->writes + more.writes};
}

/* What a thread has charged to accounts (cpu/records.h). */
struct ledger {
    struct sparse accounts; /* of struct cpu_account_record */
    struct sparse lines;    /* of bitmaps, keyed as struct cpu_lines_record */
};

/* The allocator call that a thread is in. */
struct heap_call {
    uint64_t stack; /* where its return address is, or 0 */
    uint64_t return_address;
    uint64_t size;
    uint64_t result;                 /* where posix_memalign puts the address, or 0 */
    uint64_t hooked[HOOKED_RETURNS]; /* return addresses that are known to have a hook */
};

/* Lies at THREAD_PROBES_OFFSET from the struct thread, and starts as zeros. */
struct probe_thread {
    uint64_t words[(STREAM_BYTES + 2 * PAGE_BYTES) / sizeof(uint64_t)];

    /* Translated code uses these. */
    int64_t until_tick; /* instructions, roughly */
    uint64_t spare;     /* see budget_of */
    uint8_t attention;
    uint64_t saved_address, saved_count; /* the operands of a variable access, from before it ran */
    alignas(64) uint8_t saved_mask[64];
    uint8_t saved_indices[64];

    struct thread *thread;
    struct probe_thread *next, **link;
    uint32_t index;
    char name[CPU_NAME_BYTES];
    enum phase phase;
    int64_t tick_length;
    bool exec_is_translated;
    bool paused; /* in the NVTX injector */
    bool has_own_path;
    uint32_t path, next_path;

    bool in_kernel, idle; /* idle: it has been in the kernel since `sums` was made */
    struct sums sums, variable_sums;

    struct lock drain_lock; /* also guards the ledger */
    bool halted;            /* the thread that is ending the process holds that lock */
    size_t drained;         /* words that it has drained for this one */
    unsigned consumer_count;
    void *consumers[MAX_CONSUMERS];
    struct ledger ledger;
    struct cpu_account_record *path_account;
    struct detail_thread *detail;
    struct heap_call heap_call;

    alignas(PAGE_BYTES) uint64_t counters[STREAM_MAX_BLOCKS];
    struct cpu_traffic variable_traffic[MAX_VARIABLE_BLOCKS];
};

#define PROBE_SLOT(field) ((uint32_t)(THREAD_PROBES_OFFSET + offsetof(struct probe_thread, field)))

static inline struct probe_thread *probe_of(const struct thread *thread)
{
    return (struct probe_thread *)((char *)thread + THREAD_PROBES_OFFSET);
}

static inline bool is_skipping(unsigned variant)
{
    return (variant & (PROBE_BUDGET | PROBE_COUNT)) == PROBE_BUDGET;
}

/* The instructions left to the thread, exactly. Counting down in memory is slow, so while the thread skips, and has no
 * other use for its base, the two trade places. */
static inline int64_t *budget_of(struct thread *thread)
{
    return (int64_t *)(is_skipping(thread->variant) ? &thread->base : &probe_of(thread)->spare);
}

/* The stream's cursor, or with no stream the base of the marks. */
static inline uint64_t *cursor_of(struct thread *thread)
{
    return is_skipping(thread->variant) ? &probe_of(thread)->spare : &thread->base;
}

/* What one run of a block adds, by block id. */
struct block_weight {
    uint8_t instructions, reads, writes;
    uint8_t logged; /* the generation whose log has the block */
};

/* What the probes need when a block exits to them, by block id. */
struct block_extra {
    uint32_t after_hook; /* where it goes on in the cache */
    uint32_t function;   /* see heap_function_at */
    uint32_t ending;     /* the index of its variable access, or its NVTX marker */
};

extern struct measure {
    struct cpu_control *control;
    unsigned features, line_shift;
    const char *program;
    struct block_weight *weights;
    struct block_extra *extras;
    bool threaded, follows_ranges;
    uint32_t ambient_path;

    struct lock lock; /* guards all below, and the windows */
    struct probe_thread *threads;
    uint32_t thread_count; /* ever */
    uint64_t windows_closed;
    struct sums ended_threads;
    struct output log;
} measure;

/* variant.c */
/* Sets the thread's variant and base from its phase, its NVTX path and the state of the process. */
void variant_choose(struct thread *thread);
/* Handles EXIT_BUDGET. */
uint64_t variant_refill(struct thread *thread, uint32_t block);
/* Hands back instructions that the thread has taken and not used, before it blocks or ends. */
void variant_return_budget(struct thread *thread);
/* The NVTX marker that the instruction is, or 0. */
uint32_t variant_marker_of(const struct instruction *instruction);
void variant_marker(struct thread *thread, uint32_t marker);

/* instrument.c */
void instrument_weigh(uint32_t id);

/* marks.c */
void marks_plan(const struct builder *builder);
void marks_emit(struct builder *builder, unsigned instruction);

/* variable.c */
void variable_init(void);
/* Emits the saving of what the instruction will overwrite. */
void variable_emit(struct builder *builder, const struct instruction *instruction);
/* Counts the accesses of the block's last instruction. Unless it `finished`, only a string instruction has made any. */
void variable_count(struct thread *thread, uint32_t block, bool finished);
/* Calls `describe` with each block that it names. */
void variable_write(struct output *output, const struct probe_thread *probe, void (*describe)(uint32_t block));

/* windows.c; all but windows_tick need the lock */
void windows_start(void);
/* `due` is what the thread is about to take off its clock again. */
void windows_tick(struct thread *thread, int64_t due);
struct sums windows_sum(struct probe_thread *probe);
void windows_close(void);

/* save.c */
void save_start(void);
/* Saves if it is time to. */
void save_poll(struct thread *thread);
/* These need the lock. */
void save_state(struct thread *thread, bool last);
void save_thread(struct output *output, struct probe_thread *probe);
void save_log(void);
