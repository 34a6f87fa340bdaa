/* --reuse: the distances of an image's accesses, with its threads interleaved in the order that they drain. */
#include "analysis/reuse.h"
#include "cpu/probes/streaming.h"

enum { PENDING_LINES = 2048, LARGEST_ACCESS_LINES = 1024 };

struct meter {
    struct lock lock;
    struct reuse *reuse;
    uint64_t lines[PENDING_LINES + LARGEST_ACCESS_LINES];
};

/* One drain's work. */
struct feeder {
    struct meter *meter;
    unsigned shift;
    size_t count;
    uint64_t repeats; /* the writes of read-modify-writes, whose distance is 0 */
};

static inline void flush(struct feeder *feeder)
{
    reuse_touch_all(feeder->meter->reuse, feeder->meter->lines, feeder->count);
    feeder->count = 0;
}

static inline void feed(struct feeder *feeder, uint64_t address, unsigned size)
{
    uint64_t line = address >> feeder->shift, last = (address + size - 1) >> feeder->shift;
    feeder->meter->lines[feeder->count++] = line;
    while (__builtin_expect(line < last, 0))
        feeder->meter->lines[feeder->count++] = ++line;
    if (__builtin_expect(feeder->count >= PENDING_LINES, 0))
        flush(feeder);
}

static inline void feed_access(void *context, struct stream_access access, uint64_t address)
{
    feed(context, address, access.size);
    ((struct feeder *)context)->repeats += access.kind & access.kind >> 1 & STREAM_READ;
}

/* How many elements from `address` on lie wholly in its line. */
static uint64_t elements_in_line(const struct stream_run *run, uint64_t address, unsigned shift)
{
    uint64_t line_bytes = UINT64_C(1) << shift, offset = address % line_bytes;
    if (offset + run->size > line_bytes)
        return 0;
    return run->step < 0 ? offset / run->size + 1 : (line_bytes - offset) / run->size;
}

/* While neither side leaves its line, every element after the first has the same distances: 1 if two lines take turns,
 * else 0. */
static inline __attribute__((always_inline)) void feed_run(struct feeder *feeder, struct stream_run run)
{
    bool reads = run.kind & STREAM_READ, writes = run.kind & STREAM_WRITE;
    while (run.count) {
        uint64_t source = reads ? run.read_address : run.write_address;
        uint64_t destination = writes ? run.write_address : run.read_address;
        uint64_t alike = elements_in_line(&run, source, feeder->shift);
        uint64_t others = elements_in_line(&run, destination, feeder->shift);
        alike = alike < others ? alike : others;
        alike = alike == 0 ? 1 : alike < run.count ? alike : run.count;
        if (reads)
            feed(feeder, source, run.size);
        if (writes)
            feed(feeder, destination, run.size);
        reuse_histogram_add(reuse_histogram(feeder->meter->reuse), (source ^ destination) >> feeder->shift != 0,
                            (alike - 1) * (reads + writes));
        run.read_address += alike * (uint64_t)run.step;
        run.write_address += alike * (uint64_t)run.step;
        run.count -= alike;
    }
}

static inline void feed_event(void *context, uint64_t word, const uint64_t *payload)
{
    if (stream_event_type(word) == STREAM_EVENT_RUN)
        feed_run(context, *(const struct stream_run *)payload);
}

static void *start(const struct stream_process *process)
{
    struct meter *meter = calloc(1, sizeof *meter);
    meter->reuse = reuse_new();
    return meter;
}

static void *thread_start(void *state, uint32_t index, void *parent)
{
    return state;
}

static void drain(void *state, const uint64_t *words, size_t count)
{
    struct feeder feeder = {.meter = state, .shift = measure.line_shift};
    lock_take(&feeder.meter->lock);
    stream_walk_accesses(cache.descriptions, words, count, &feeder, feed_access, feed_event);
    flush(&feeder);
    reuse_histogram_add(reuse_histogram(feeder.meter->reuse), 0, feeder.repeats);
    lock_release(&feeder.meter->lock);
}

static void save(void *state, struct stream_output *output, bool last)
{
    struct meter *meter = state;
    lock_take(&meter->lock);
    const struct reuse_histogram *histogram = reuse_histogram(meter->reuse);
    output->write(output, &(struct cpu_distance_count){REUSE_COLD, histogram->cold}, sizeof(struct cpu_distance_count));
    for (uint64_t distance = 0; distance < histogram->size; distance++)
        if (histogram->counts[distance])
            output->write(output, &(struct cpu_distance_count){distance, histogram->counts[distance]},
                          sizeof(struct cpu_distance_count));
    if (last && reuse_overflowed(meter->reuse))
        probes_note("reuse distances stop at 2^30 distinct lines; a larger --line-size reaches further", NULL);
    lock_release(&meter->lock);
}

const struct stream_consumer reuse_consumer = {
    .name = "reuse", .start = start, .thread_start = thread_start, .drain = drain, .save = save};
