#include "gpu/collect/memory/results.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "gpu/collect/memory/engine.h"
#include "gpu/collect/memory/objects.h"
#include "gpu/sass/trace_layout.h"

/* A result that a fold will write; on an open lane, any number of times in its round. */
struct expectation {
    struct code *code;
    struct memory_launch_record record; /* with no sets if the launch is not to be recorded */
    uint32_t round, tag;
    struct expectation *prev, *next;
};

void results_expect(struct workspace *workspace, struct lane *lane, struct code *code,
                    const struct gpu_launch_record *launch, uint32_t set_count, uint32_t tag)
{
    struct expectation *expected = gpu_allocate(1, sizeof *expected);
    pthread_mutex_lock(&workspace->lock);
    if (expected) {
        *expected = (struct expectation){
            code, {*launch, lane->stream, .code = code->id, .set_count = set_count}, lane->round, tag};
        DL_APPEND(lane->expected, expected);
        lane->promised += lane->open ? 0 : lane_result_words(code);
    } else {
        workspace->closed = true; /* the ring can no longer be followed */
    }
    pthread_mutex_unlock(&workspace->lock);
}

void results_record_skipped(const struct kernel *kernel, const char *reason)
{
    struct memory_skipped_record record = {kernel ? kernel->id : 0};
    gpu_record_text(MEMORY_RECORD_SKIPPED, &record, sizeof record, reason);
}

static void record_result(struct expectation *expected, uint64_t *result)
{
    struct memory_launch_record *record = &expected->record;
    struct code *code = expected->code;
    uint64_t *counters = result + RESULT_COUNTERS;
    if (code->slot_map)
        engine->read_counters(code, counters);
    size_t counter_bytes = (lane_result_words(code) - RESULT_COUNTERS) * sizeof *counters;
    record->losses = (uint32_t)result[RESULT_LOSSES];
    if (counters[COUNTER_STRAY_CALLS * code->slot_count + SLOT_STARTED])
        record->losses |= LOST_CALLS;
    record->sectors = result[RESULT_SECTORS];
    record->read_sectors = result[RESULT_READ_SECTORS];
    record->written_sectors = result[RESULT_WRITTEN_SECTORS];
    objects_record_heat(record->launch.context, result + RESULT_HEAT);

    bool repeated = code->last_counters && memcmp(code->last_counters, counters, counter_bytes) == 0;
    if (!repeated && (code->last_counters || (code->last_counters = malloc(counter_bytes))))
        memcpy(code->last_counters, counters, counter_bytes);
    uint64_t *tail = memmove(result + RESULT_COUNTERS - record->set_count, result + RESULT_NEW_SECTORS,
                             record->set_count * sizeof *result);
    gpu_record(MEMORY_RECORD_LAUNCH, record, sizeof *record, tail,
               record->set_count * sizeof *result + (repeated ? 0 : counter_bytes));
}

static volatile uint64_t *ring_word(const struct lane *lane, size_t index)
{
    return &lane->ring[(lane->consumed + index) & (lane->ring_words - 1)];
}

static void forget_first(struct lane *lane)
{
    struct expectation *first = lane->expected;
    DL_DELETE(lane->expected, first);
    free(first);
}

/* What an open lane's next result is of. NULL if there is none yet, or it is ahead of its expectation. */
static struct expectation *tagged_next(struct lane *lane)
{
    uint32_t round = lane_notices(lane)->round; /* first, as earlier rounds' results are in the ring by then */
    uint64_t tag = *ring_word(lane, RESULT_TAG);
    round = tag == RESULT_PENDING ? round : tag >> 32;
    while (lane->expected && (int32_t)(lane->expected->round - round) < 0)
        forget_first(lane);
    if (lane_notices(lane)->dropped)
        gpu_report("some launches in a graph with conditional nodes are missing, as memlens fell behind them");
    struct expectation *expected = tag == RESULT_PENDING ? NULL : lane->expected;
    while (expected && expected->tag != (uint32_t)tag)
        expected = expected->next;
    return expected;
}

static bool take_result(struct workspace *workspace, struct lane *lane, uint64_t *result)
{
    struct expectation *expected = lane->open ? tagged_next(lane) : lane->expected;
    if (!expected)
        return false;
    size_t words = lane_result_words(expected->code);
    for (size_t i = 0; i < words; i++)
        if ((result[i] = *ring_word(lane, i)) == RESULT_PENDING)
            return false;
    for (size_t i = 0; i < words; i++)
        *ring_word(lane, i) = RESULT_PENDING;
    expected->record.trace_tag = trace_tag(lane->number, lane->consumed);
    lane->consumed += words;
    workspace->results_taken++;
    if (result[RESULT_PAGES_TAKEN] > workspace->pages_taken)
        workspace->pages_taken = (uint32_t)result[RESULT_PAGES_TAKEN];
    if (result[RESULT_CELLS_TAKEN] > workspace->cells_taken)
        workspace->cells_taken = (uint32_t)result[RESULT_CELLS_TAKEN];
    if (expected->record.set_count)
        record_result(expected, result);
    if (!lane->open)
        forget_first(lane);
    return true;
}

void results_drain_locked(struct workspace *workspace)
{
    if (!workspace->result)
        workspace->result = gpu_allocate(1, sizeof((struct fold_lane *)0)->result);
    for (struct lane *lane = workspace->lanes; lane && workspace->result; lane = lane->next)
        while (take_result(workspace, lane, workspace->result))
            continue;
}

void results_drain(struct workspace *workspace, bool finally)
{
    pthread_mutex_lock(&workspace->lock);
    if (!workspace->closed)
        results_drain_locked(workspace);
    for (const struct lane *lane = workspace->lanes; finally && !workspace->closed && lane; lane = lane->next) {
        for (const struct expectation *lost = lane->expected; lost; lost = lost->next) {
            struct memory_skipped_record record = {lost->record.launch.kernel};
            if (lost->record.set_count)
                gpu_record_text(MEMORY_RECORD_SKIPPED, &record, sizeof record,
                                "a kernel failed, or the context ended first");
        }
    }
    workspace->closed |= finally;
    pthread_mutex_unlock(&workspace->lock);
}
