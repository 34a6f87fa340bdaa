#include "cpu/interpret/trace_print.h"

#include <inttypes.h>

#include "base/text.h"
#include "cpu/interpret/trace.h"

struct printer {
    FILE *out;
    uint64_t rows_left;
    bool started;
    const struct stream_block *blocks;
    char thread[32];           /* the columns that all rows of a drain share */
    uint64_t last_instruction; /* that runs belong to */
};

static void print_access(struct printer *printer, uint64_t instruction, uint64_t address, unsigned size, unsigned kind)
{
    for (unsigned one = STREAM_READ; one <= STREAM_WRITE && printer->rows_left; one *= 2) {
        if (!(kind & one))
            continue;
        char row[128], *at = stpcpy(row, printer->thread);
        at = text_put_number(stpcpy(at, "0x"), instruction, 16);
        at = text_put_number(stpcpy(at, ",0x"), address, 16);
        at = text_put_number(stpcpy(at, ","), size, 10);
        at = stpcpy(at, one == STREAM_READ ? ",read\n" : ",write\n");
        fwrite_unlocked(row, 1, (size_t)(at - row), printer->out);
        printer->rows_left--;
    }
}

static inline void print_block(void *context, const struct stream_block *block, const uint64_t *addresses)
{
    struct printer *printer = context;
    const struct stream_access *access = block->accesses;
    uint64_t address = block->address;
    for (unsigned i = 0; i < block->instruction_count; address += block->instructions[i++].length) {
        printer->last_instruction = address;
        for (unsigned j = 0; j < block->instructions[i].access_count; j++, access++)
            print_access(printer, address, *addresses++, access->size, access->kind);
    }
}

static inline void print_event(void *context, uint64_t word, const uint64_t *payload)
{
    struct printer *printer = context;
    const struct stream_run *run = (const struct stream_run *)payload;
    if (stream_event_type(word) != STREAM_EVENT_RUN || !(run->kind & (STREAM_READ | STREAM_WRITE)))
        return;
    for (uint64_t i = 0; i < run->count && printer->rows_left && !ferror_unlocked(printer->out); i++) {
        uint64_t offset = i * (uint64_t)run->step;
        print_access(printer, printer->last_instruction, run->read_address + offset, run->size,
                     run->kind & STREAM_READ);
        print_access(printer, printer->last_instruction, run->write_address + offset, run->size,
                     run->kind & STREAM_WRITE);
    }
}

static void *start(const struct stream_process *process)
{
    struct printer *printer = *(struct printer *const *)process->settings;
    printer->blocks = process->blocks;
    if (!printer->started)
        fputs("pid,tid,instruction,address,size,kind\n", printer->out);
    printer->started = true;
    return printer;
}

static void *thread_start(void *state, uint32_t index, void *parent)
{
    return state;
}

static bool before_drain(void *context, const struct cpu_image *image, const struct cpu_thread *thread)
{
    struct printer *printer = context;
    snprintf(printer->thread, sizeof printer->thread, "%" PRIu32 ",%" PRIu32 ",", image->pid, thread->id.tid);
    return printer->rows_left && !ferror(printer->out);
}

static void drain(void *state, const uint64_t *words, size_t count)
{
    stream_walk(((struct printer *)state)->blocks, words, count, state, print_block, print_event);
}

static bool finish(void *context, const struct cpu_image *image, struct error *err)
{
    if (!image->ended)
        text_message("the last accesses of process %" PRIu32 " are not in the trace", image->pid);
    return true;
}

bool cpu_trace_print(const char *path, uint64_t limit, FILE *out, struct error *err)
{
    static const struct stream_consumer consumer = {"print", start, thread_start, drain};
    struct printer printer = {out, limit}, *settings = &printer;
    struct cpu_replay replay = {&consumer, &settings, sizeof settings, &printer, .before_drain = before_drain, finish};
    return cpu_trace_replay(path, &replay, err);
}
