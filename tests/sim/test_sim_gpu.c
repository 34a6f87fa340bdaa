/* The GPU's caches, on cases worked out by hand. Counts are of 32-byte sectors. */
#include "support/testing.h"

#include "sim/gpu/replay.h"

enum { MIB = 32768 };

static struct gpu_sim *sim;
static struct gpu_sim_counts counts;

static int tear_down(void **state)
{
    g_clear_pointer(&sim, gpu_sim_free);
    return 0;
}

static void build(const char *override)
{
    struct error err;
    struct gpu_sim_config config;
    assert_true(gpu_sim_config_load(&config, "h100", (const char *[]){override, NULL}, &err));
    tear_down(NULL);
    sim = gpu_sim_new(&config);
}

/* One launch, in which `sms` SMs take turns at lines, touching `width` sectors of each. */
static void sweep(enum access_direction direction, uint64_t sectors, unsigned width, unsigned sms, unsigned passes)
{
    counts = (struct gpu_sim_counts){0};
    gpu_sim_launch(sim, 0);
    for (uint64_t at = 0; at < passes * sectors; at += 4) {
        uint64_t first = at % sectors, line[] = {first, first + 1, first + 2, first + 3};
        gpu_sim_access(sim, &(struct gpu_sim_request){first / 4 % sms, direction, false, line, width}, &counts);
    }
}

static void test_l1_lasts_for_a_launch_and_l2_beyond(void **state)
{
    build(NULL);
    sweep(ACCESS_READ, 1000, 4, 1, 3);
    assert_int_equal(counts.accesses[GPU_SIM_L1][SIM_READ], 3000);
    assert_int_equal(counts.accesses[GPU_SIM_L2][SIM_READ], 1000);
    assert_int_equal(counts.accesses[GPU_SIM_DRAM][SIM_READ], 1000);
    sweep(ACCESS_READ, 1000, 4, 1, 1);
    assert_int_equal(counts.accesses[GPU_SIM_L2][SIM_READ], 1000);
    assert_int_equal(counts.accesses[GPU_SIM_DRAM][SIM_READ], 0);

    build("gpu/l2_cache/flush_each_launch=true");
    sweep(ACCESS_WRITE, 1000, 4, 1, 1);
    sweep(ACCESS_READ, 1000, 4, 1, 1);
    assert_int_equal(counts.accesses[GPU_SIM_DRAM][SIM_READ], 1000);
    assert_int_equal(counts.accesses[GPU_SIM_DRAM][SIM_WRITE], 0);
}

static void test_dram_delivers_two_sectors_for_one(void **state)
{
    build(NULL);
    sweep(ACCESS_READ, 4000, 1, 132, 1);
    assert_int_equal(counts.misses[GPU_SIM_L2][SIM_READ], 1000);
    assert_int_equal(counts.accesses[GPU_SIM_DRAM][SIM_READ], 2000);
}

static void test_writes_reach_dram_only_when_evicted(void **state)
{
    build(NULL);
    sweep(ACCESS_WRITE, 8 * MIB, 4, 132, 2);
    assert_int_equal(counts.accesses[GPU_SIM_L2][SIM_WRITE], 16 * MIB);
    assert_int_equal(counts.accesses[GPU_SIM_DRAM][SIM_READ] + counts.accesses[GPU_SIM_DRAM][SIM_WRITE], 0);
    sweep(ACCESS_WRITE, 200 * MIB, 4, 132, 1);
    assert_int_equal(counts.accesses[GPU_SIM_DRAM][SIM_WRITE], (200 - 50) * MIB);
}

static void test_atomics_pass_l1_and_need_their_data(void **state)
{
    build(NULL);
    sweep(ACCESS_ATOMIC, 400, 2, 4, 5);
    assert_int_equal(counts.accesses[GPU_SIM_L1][SIM_READ], 0);
    assert_int_equal(counts.accesses[GPU_SIM_L2][SIM_WRITE], 1000);
    assert_int_equal(counts.accesses[GPU_SIM_DRAM][SIM_READ], 200);
}

static void test_a_cpu_is_not_a_gpu(void **state)
{
    struct error err;
    struct gpu_sim_config config;
    assert_false(gpu_sim_config_load(&config, "skylake", NULL, &err));
    assert_contains(err.text, "gpu/l1_cache/cache_size");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_l1_lasts_for_a_launch_and_l2_beyond),
        cmocka_unit_test(test_dram_delivers_two_sectors_for_one),
        cmocka_unit_test(test_writes_reach_dram_only_when_evicted),
        cmocka_unit_test(test_atomics_pass_l1_and_need_their_data),
        cmocka_unit_test(test_a_cpu_is_not_a_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, tear_down);
}
