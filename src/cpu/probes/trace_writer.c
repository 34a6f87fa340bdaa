/* --trace: saves the stream as cpu/trace_codec.h describes. Threads compress in parallel. */
#include <time.h>
#include <zstd.h>

#include "cpu/probes/streaming.h"
#include "cpu/trace_codec.h"

enum { LEVEL = 1, FLUSH_BYTES = 1 << 20, LARGEST_TABLE_RECORD = 2 * PATH_BYTES };

struct tracer {
    struct lock lock;
    struct output file, tables;
    uint32_t modules_written, blocks_written;
};

struct trace_thread {
    struct tracer *tracer;
    uint32_t index;
    ZSTD_CCtx *compressor;
    struct output record;
    struct trace_codec codec;
    uint8_t bytes[TRACE_MAX_WORDS * TRACE_MAX_BYTES_PER_WORD];
};

/* zstd is built with a stack protector. */
[[noreturn]] void trace_stack_damaged(void) __asm__("__stack_chk_fail");
[[noreturn]] void trace_stack_damaged(void)
{
    engine_fail("the translator's stack was overwritten", NULL);
}

static void add_frame(struct trace_thread *thread, struct output *output, const void *data, size_t size)
{
    size_t room = ZSTD_compressBound(size);
    size_t packed = ZSTD_compressCCtx(thread->compressor, output_room(output, room), room, data, size, LEVEL);
    if (ZSTD_isError(packed))
        engine_fail("the trace could not be compressed", ZSTD_getErrorName(packed));
    output->size += packed;
    output_close(output);
}

/* Writes the modules and blocks that are new. Needs the lock. */
static void write_tables(struct trace_thread *thread)
{
    struct tracer *tracer = thread->tracer;
    uint32_t blocks = __atomic_load_n(&cache.block_count, __ATOMIC_ACQUIRE), modules = regions_module_count();
    while (tracer->blocks_written < blocks) {
        if (tracer->modules_written < modules)
            output_module(&tracer->tables, regions_module(tracer->modules_written++));
        else
            output_block(&tracer->tables, tracer->blocks_written++, true);
        if (tracer->blocks_written == blocks || tracer->tables.size > TRACE_MAX_TABLES_BYTES - LARGEST_TABLE_RECORD) {
            output_open(&tracer->file, CPU_RECORD_TABLES);
            add_frame(thread, &tracer->file, tracer->tables.data, tracer->tables.size);
            tracer->tables.size = 0;
        }
    }
}

static void write_record(struct tracer *tracer, uint32_t type, const void *data, size_t size)
{
    lock_take(&tracer->lock);
    output_record(&tracer->file, type, data, size, NULL);
    lock_release(&tracer->lock);
}

static void *start(const struct stream_process *process)
{
    struct tracer *tracer = calloc(1, sizeof *tracer);
    tracer->blocks_written = NO_BLOCK + 1;
    output_image(&tracer->file, measure.program);
    return tracer;
}

static void *thread_start(void *state, uint32_t index, void *parent)
{
    struct trace_thread *thread = calloc(1, sizeof *thread);
    thread->tracer = state;
    thread->index = index;
    thread->compressor = ZSTD_createCCtx();
    struct cpu_thread_start_record record = {index, parent ? ((struct trace_thread *)parent)->index : index};
    write_record(state, CPU_RECORD_THREAD_START, &record, sizeof record);
    return thread;
}

static uint64_t now_ns(void)
{
    enum { NS_PER_SECOND = 1000 * 1000 * 1000 };
    struct timespec now = {0};
    SYS(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static void drain(void *state, const uint64_t *words, size_t count)
{
    struct trace_thread *thread = state;
    struct tracer *tracer = thread->tracer;
    /* The words lie in the area of the thread that made them, which need not be the caller. */
    const struct thread *maker = (const void *)(ALIGN_DOWN(words, THREAD_PROBES_OFFSET) - THREAD_PROBES_OFFSET);
    struct trace_words_record record = {thread->index, maker->tid, now_ns()};
    thread->record.size = 0;
    output_open(&thread->record, CPU_RECORD_WORDS);
    output_add(&thread->record, &record, sizeof record);
    add_frame(thread, &thread->record, thread->bytes,
              trace_encode(&thread->codec, cache.descriptions, words, count, thread->bytes));

    lock_take(&tracer->lock);
    write_tables(thread);
    output_add(&tracer->file, thread->record.data, thread->record.size);
    if (tracer->file.size > FLUSH_BYTES)
        output_flush(&tracer->file, CPU_TRACE_STREAM);
    lock_release(&tracer->lock);
}

static void thread_end(void *state)
{
    struct trace_thread *thread = state;
    write_record(thread->tracer, CPU_RECORD_THREAD_END, &thread->index, sizeof thread->index);
    ZSTD_freeCCtx(thread->compressor);
    free(thread->record.data);
    free(thread);
}

static void save(void *state, struct stream_output *output, bool last)
{
    struct tracer *tracer = state;
    if (last)
        write_record(tracer, CPU_RECORD_END, NULL, 0);
    lock_take(&tracer->lock);
    if (!output_flush(&tracer->file, CPU_TRACE_STREAM) && last)
        probes_note("a part of the trace could not be written", NULL);
    lock_release(&tracer->lock);
}

const struct stream_consumer trace_consumer = {"trace", start, thread_start, drain, thread_end, save};
