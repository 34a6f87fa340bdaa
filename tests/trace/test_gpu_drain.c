/* The test plays the GPU: it takes tickets in order, but its words arrive in any order, and it waits for room. */
#include "gpu/ring/drain.h"
#include "support/testing.h"

enum { IN_FLIGHT = 64, LAPS = 3 };

struct bench {
    struct trace_ring *ring;
    struct trace_drain *drain;
    struct trace_coder *coder;
    uint64_t ticket;
    uint32_t made, saved, wrong;
};

static bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    return pthread_create(thread, NULL, run, argument) == 0;
}

/* Record n has n for its block, and every third is scattered. */
static struct trace_record make_record(uint32_t number)
{
    struct trace_record record = {{.mask = UINT32_MAX >> number % 32,
                                   .is_head = 1,
                                   .address_low = number,
                                   .stride = number % 3 ? 4 : TRACE_SCATTERED,
                                   .block = number}};
    for (uint32_t lane = 0; lane < WARP_LANES; lane++)
        record.addresses[lane] = number + lane * lane;
    return record;
}

static void save(void *context, struct trace_chunk *chunk, size_t bytes)
{
    struct bench *bench = context;
    bench->wrong += !trace_unpack_chunk(bench->coder, chunk, bytes);
    for (uint32_t i = 0; i < chunk->records; i++) {
        struct trace_record got;
        bench->wrong += !trace_unpack(bench->coder, &got);
        struct trace_record made = make_record(got.head.block);
        size_t tail = made.head.stride == TRACE_SCATTERED ? (size_t)__builtin_popcount(made.head.mask) : 0;
        bench->wrong += got.head.block < bench->saved++ || got.head.mask != made.head.mask ||
                        memcmp(got.addresses, made.addresses, tail * sizeof *got.addresses) != 0;
    }
}

static unsigned words_of(const struct trace_record *record)
{
    return trace_record_words(record->head.mask, record->head.stride);
}

/* Writes the next records, last word first. The record `lost` takes its ticket and no more. */
static void write_some(struct bench *bench, uint32_t lost)
{
    uint64_t words[(IN_FLIGHT + 1) * TRACE_MAX_RECORD_WORDS], count = 0;
    for (unsigned i = 0; i < IN_FLIGHT; i++, bench->made++) {
        struct trace_record record = make_record(bench->made);
        while ((int32_t)(__atomic_load_n(&bench->ring->limit, __ATOMIC_ACQUIRE) - (uint32_t)(bench->ticket + count)) <
               0)
            g_usleep(100);
        memcpy(words + count, &record, sizeof record);
        if (bench->made == lost)
            memset(words + count, 0xff, sizeof record);
        count += words_of(&record);
    }
    for (uint64_t i = count; i-- > 0;)
        __atomic_store_n(&bench->ring->words[(bench->ticket + i) % TRACE_RING_WORDS], words[i], __ATOMIC_RELAXED);
    bench->ticket += count;
}

static struct bench play(uint64_t words, uint32_t lost)
{
    struct bench bench = {g_new(struct trace_ring, 1), .coder = trace_coder_new()};
    bench.drain = trace_drain_start(bench.ring, &(struct trace_sink){start_thread, save, &bench});
    while (bench.ticket < words)
        write_some(&bench, lost);
    trace_drain_stop(bench.drain);
    trace_coder_free(bench.coder);
    g_free(bench.ring);
    assert_int_equal(bench.wrong, 0);
    return bench;
}

static void test_every_record_comes_out_in_order(void **state)
{
    struct bench bench = play((uint64_t)LAPS * TRACE_RING_WORDS, UINT32_MAX);
    assert_int_equal(bench.saved, bench.made);
}

static void test_a_hole_loses_records_but_neither_hangs_nor_invents_any(void **state)
{
    enum { LOST = 50000 };
    struct bench bench = play(TRACE_RING_WORDS / 2, LOST);
    assert_in_range(bench.saved, LOST, bench.made - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_record_comes_out_in_order),
        cmocka_unit_test(test_a_hole_loses_records_but_neither_hangs_nor_invents_any),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
