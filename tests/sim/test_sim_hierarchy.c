/* Cases worked out by hand, on the machine that sim_testing.h describes. */
#include "sim/sim_testing.h"

#include "sim/model/footprint.h"

enum { R = HIERARCHY_READ, W = HIERARCHY_WRITE };

static struct sim_config *config;
static struct hierarchy *hierarchy;
static uint64_t now_fs;

static int tear_down(void **state)
{
    g_clear_pointer(&hierarchy, hierarchy_free);
    g_clear_pointer(&config, sim_config_free);
    return 0;
}

static void build(const char *overrides)
{
    tear_down(NULL);
    config = sim_testing_config(overrides);
    hierarchy = hierarchy_new(config->parameters, NULL, NULL);
    hierarchy_set_timing(hierarchy, true);
    now_fs = 0;
}

/* Starts when the access before has ended, and returns its cycles. */
static uint64_t touch(unsigned core, unsigned kind, uint64_t line)
{
    uint64_t start_fs = now_fs;
    now_fs = hierarchy_access(hierarchy_port(hierarchy, core), line, kind, start_fs).done_fs;
    return (now_fs - start_fs) / CYCLE_FS;
}

static const struct sim_level_counts *at(unsigned core, enum sim_level level)
{
    return &hierarchy_port(hierarchy, core)->counts.levels[level];
}

static void test_each_level_has_its_latency(void **state)
{
    build("l1_dcache/tags_access_time=1 l2_cache/tags_access_time=3 l3_cache/tags_access_time=7");
    assert_int_equal(touch(0, R, 0), 1 + 3 + 7 + 101);
    assert_int_equal(touch(0, R, 0), 4);
    touch(0, R, 8); /* L1 has 8 sets of 2 */
    touch(0, R, 24);
    assert_int_equal(touch(0, R, 0), 1 + 10);
    for (uint64_t i = 1; i <= 4; i++) /* L2 has 16 sets of 4 */
        touch(0, R, 16 * i);
    assert_int_equal(touch(0, R, 0), 1 + 3 + 30);
}

static void test_mesi(void **state)
{
    build("l2_cache/writeback_time=50");
    touch(0, R, 5);
    assert_int_equal(touch(0, W, 5), 4); /* exclusive, so it asks nobody */
    assert_int_equal(touch(1, R, 5), 30 + 4 + 10 + 50);
    assert_int_equal(at(0, SIM_L1D)->writebacks, 1);
    assert_int_equal(touch(0, R, 5), 4); /* still there, shared */
    assert_int_equal(touch(2, R, 5), 30);
    touch(1, W, 5);
    assert_int_equal(at(1, SIM_L1D)->upgrades, 1);
    assert_int_equal(at(0, SIM_L1D)->invalidations + at(2, SIM_L1D)->invalidations, 2);
    assert_int_equal(at(0, SIM_DRAM)->accesses[SIM_READ], 1);
    assert_int_equal(at(1, SIM_DRAM)->accesses[SIM_READ], 0);

    build("/caching_protocol/variant=msi");
    touch(0, R, 5);
    touch(0, W, 5);
    assert_int_equal(at(0, SIM_L3)->upgrades, 1);
}

static void test_false_sharing(void **state)
{
    for (uint64_t apart = 0; apart <= 1; apart++) {
        build("");
        for (unsigned i = 0; i < 200; i++)
            touch(i % 2, W, i % 2 * apart);
        assert_int_equal(at(0, SIM_L2)->accesses[SIM_WRITE], apart ? 1 : 100);
        assert_int_equal(at(0, SIM_L1D)->invalidations, apart ? 0 : 100);
        assert_int_equal(hierarchy_port(hierarchy, 1)->counts.transfers, apart ? 0 : 100);
    }
}

static void test_write_back_and_write_through(void **state)
{
    for (int through = 0; through <= 1; through++) {
        build(through ? "l1_dcache/writethrough=1" : "");
        for (uint64_t i = 0; i < 3 * 1000; i++)
            touch(0, W, i / 3);
        assert_int_equal(at(0, SIM_L2)->accesses[SIM_WRITE], through ? 3000 : 1000);
        assert_int_equal(at(0, SIM_L1D)->writebacks, through ? 0 : 1000 - 16);
        assert_int_equal(at(0, SIM_DRAM)->accesses[SIM_WRITE], 1000 - 256);
        assert_int_equal(sim_footprint_lines(hierarchy_port(hierarchy, 0)->footprint, SIM_DRAM), 1000);
    }
}

static void test_separate_read_and_write_times(void **state)
{
    build("l2_cache/read_access_time=7 l2_cache/write_access_time=45");
    for (uint64_t i = 0; i < 4; i++)
        touch(0, R, 8 * i);
    assert_int_equal(touch(0, R, 0), 7);
    assert_int_equal(touch(0, W, 8), 45);
}

static void test_slow_writes_fill_the_write_buffers(void **state)
{
    build("dram/write_access_time=3999 llc/evict_buffers=4");
    for (uint64_t line = 0; line < 256 + 400; line++)
        touch(0, W, line);
    /* 256 lines fill the L3. Each later one evicts a modified line, and four of those leave every 4000 ns. */
    assert_int_equal(now_fs / CYCLE_FS, 256 * 101 + 4 * 101 + 99 * 4000);
}

static void test_bandwidth_queues_requests(void **state)
{
    for (uint64_t controllers = 1; controllers <= 2; controllers++) {
        g_autofree char *overrides = g_strdup_printf("l1_dcache/outstanding_misses=100 dram/queue_model/enabled=true "
                                                     "dram/per_controller_bandwidth=6.4 dram/num_controllers=%lu",
                                                     controllers);
        build(overrides);
        for (uint64_t line = 0; line < 100; line++) {
            now_fs = 0;
            assert_int_equal(touch(0, R, line), 100 + 10 * (line / controllers + 1));
        }
    }
}

static void test_a_late_request_does_not_delay_an_early_one(void **state)
{
    build("dram/queue_model/enabled=true");
    now_fs = 500 * CYCLE_FS;
    touch(0, R, 1);
    now_fs = 0;
    assert_int_equal(touch(1, R, 2), 101);
}

static void test_prefetcher_follows_a_stride(void **state)
{
    build("l2_cache/prefetcher=stride");
    for (uint64_t line = 128; line < 256; line += 2)
        touch(0, R, line);
    /* Three misses teach it the stride. It stops at the end of the first page, but keeps the flow. */
    assert_int_equal(at(0, SIM_L2)->misses[SIM_READ], 3 + 1);
    assert_int_equal(at(0, SIM_L2)->useful_prefetches, 64 - 4);
    assert_int_equal(at(0, SIM_DRAM)->accesses[SIM_READ], 64);
}

static void test_a_perfect_cache_never_misses(void **state)
{
    build("l2_cache/perfect=true");
    for (uint64_t line = 0; line < 1000; line++)
        assert_int_equal(touch(0, W, line), 10);
    assert_int_equal(at(0, SIM_L3)->accesses[SIM_WRITE] + at(0, SIM_DRAM)->accesses[SIM_WRITE], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_level_has_its_latency),
        cmocka_unit_test(test_mesi),
        cmocka_unit_test(test_false_sharing),
        cmocka_unit_test(test_write_back_and_write_through),
        cmocka_unit_test(test_separate_read_and_write_times),
        cmocka_unit_test(test_slow_writes_fill_the_write_buffers),
        cmocka_unit_test(test_bandwidth_queues_requests),
        cmocka_unit_test(test_a_late_request_does_not_delay_an_early_one),
        cmocka_unit_test(test_prefetcher_follows_a_stride),
        cmocka_unit_test(test_a_perfect_cache_never_misses),
    };
    return cmocka_run_group_tests(tests, NULL, tear_down);
}
