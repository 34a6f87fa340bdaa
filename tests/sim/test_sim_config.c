#include "sim/sim_testing.h"

#include <glib/gstdio.h>

#include "sim/host.h"

#define SAMPLES "../shared/samples/sniper/"

static struct error err;

static const char *write_file(const char *name, const char *text)
{
    const char *path = testing_path(name);
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return path;
}

static struct sim_config *load(const char *name)
{
    struct sim_config *config = sim_config_load(name, NULL, &err);
    if (!config)
        g_error("%s", err.text);
    return config;
}

static unsigned kib(const struct sim_config *config, unsigned core, enum sim_level level)
{
    struct cache_shape shape = config->parameters->cores[core].caches[level].shape;
    return shape.sets * shape.ways << config->parameters->line_shift >> 10;
}

static void test_includes_load_first_wherever_they_stand(void **state)
{
    write_file("inner.cfg", "#include gainestown\n[perf_model/l2_cache]\ncache_size = 1024\nassociativity = 4\n");
    struct sim_config *config =
        load(write_file("outer.cfg", "[perf_model/l2_cache]\ncache_size = \"2048\" # KB\n#include inner\n"));
    assert_string_equal(config->name, "outer");
    assert_int_equal(kib(config, 0, SIM_L2), 2048);
    assert_int_equal(config->parameters->cores[0].caches[SIM_L2].shape.ways, 4);
    assert_int_equal(kib(config, 0, SIM_L3), 8192);
    sim_config_free(config);
}

static void test_lists_and_untidy_text(void **state)
{
    struct sim_config *config = load(write_file(
        "list.cfg", "\uFEFF\r\n [ Perf_Model/L2_Cache ] \r\n\tCACHE_SIZE[] = 64, 1.28e2\r\nwritethrough=TRUE\r\n"));
    assert_int_equal(kib(config, 0, SIM_L2), 64);
    assert_int_equal(kib(config, 1, SIM_L2), 128);
    assert_int_equal(kib(config, 2, SIM_L2), 512);
    assert_true(config->parameters->cores[0].caches[SIM_L2].write_through);

    struct sim_config *again = load(write_file("merged.cfg", config->text));
    assert_string_equal(again->text, config->text);
    sim_config_free(again);
    sim_config_free(config);
}

static void test_impossible_machines_are_refused_with_their_key(void **state)
{
    static const char *const cases[][2] = {
        {"perf_model/l2_cache/cache_size=384", "address_hash=mod"},
        {"perf_model/l2_cache/cache_size=0.1", "whole number of sets"},
        {"perf_model/l2_cache/cache_size=256KB", "with no unit"},
        {"perf_model/l1_dcache/associativity=0", "from 1 to"},
        {"perf_model/l3_cache/cache_block_size=128", "line size"},
        {"perf_model/l1_dcache/cache_block_size=48", "power of two"},
        {"perf_model/l2_cache/replacement_policy=fifo", "lru, lru_qbs"},
        {"perf_model/l2_cache/shared_cores=3", "multiple"},
        {"perf_model/dram/num_controllers=0", "at least 1"},
        {"perf_model/core/frequency=2,66", "point for decimals"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *key = g_strndup(cases[i][0], strcspn(cases[i][0], "="));
        assert_null(sim_config_load("gainestown", (char *[]){(char *)cases[i][0], NULL}, &err));
        assert_contains(err.text, key);
        assert_contains(err.text, cases[i][1]);
    }
}

static void test_bad_files_name_the_place(void **state)
{
    assert_null(sim_config_load(write_file("bad.cfg", "[general]\n\ntotal_cores 4\n"), NULL, &err));
    assert_contains(err.text, "bad.cfg:3: expected");
    assert_null(sim_config_load(write_file("lost.cfg", "#include nowhere\n"), NULL, &err));
    assert_contains(err.text, "#include nowhere");
    assert_null(sim_config_load(write_file("empty.cfg", "\n"), NULL, &err));
    assert_contains(err.text, "empty.cfg: the file is empty");
    write_file("ping.cfg", "#include pong\n");
    assert_null(sim_config_load(write_file("pong.cfg", "#include ping\n"), NULL, &err));
    assert_contains(err.text, "loop");
}

static void test_what_is_not_modelled_is_named(void **state)
{
    struct sim_config *config = sim_testing_config("nuca/enabled=true l2_cache/prefetcher=ghb l2_cache/cache_sise=8");
    g_ptr_array_add(config->unmodelled, NULL);
    g_autofree char *named = g_strjoinv("; ", (char **)config->unmodelled->pdata);
    assert_string_equal(named, "perf_model/nuca/enabled = true (false is used); "
                               "perf_model/l2_cache/prefetcher = ghb (stride is used); perf_model/l2_cache/cache_sise");
    sim_config_free(config);
}

static void test_host_comes_from_sysfs(void **state)
{
    enum { ATTRIBUTES = 6 };
    static const char *const names[ATTRIBUTES] = {
        "level", "type", "size", "ways_of_associativity", "shared_cpu_list", "coherency_line_size"};
    static const char *const caches[][ATTRIBUTES] = {
        {"1", "Data", "48K", "12", "0,8", "64"},
        {"2", "Unified", "2048K", "16", "0,8", "64"},
        {"3", "Unified", "30720K", "16", "0-15", "64"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(caches) * ATTRIBUTES; i++) {
        g_autofree char *name = g_strdup_printf("cpu/cpu0/cache/index%zu/%s", i / ATTRIBUTES, names[i % ATTRIBUTES]);
        write_file(name, caches[i / ATTRIBUTES][i % ATTRIBUTES]);
    }
    write_file("cpu/online", "0-15\n");
    write_file("cpu/cpu0/topology/thread_siblings_list", "0,8\n");
    write_file("cpu/cpu0/cpufreq/cpuinfo_max_freq", "4000000\n");
    g_autofree char *text = sim_host_config(testing_path("cpu"), &err);
    struct sim_config *config = load(write_file("mine.cfg", text));
    assert_int_equal(config->parameters->core_count, 8);
    assert_int_equal(config->parameters->shared_cores[SIM_L2], 1);
    assert_int_equal(config->parameters->shared_cores[SIM_L3], 8);
    assert_int_equal(config->parameters->cores[0].cycle_fs, 250000);
    assert_int_equal(kib(config, 0, SIM_L3), 30720);
    sim_config_free(config);
    assert_null(sim_host_config(testing_path("nothing"), &err));
    assert_contains(err.text, "--config");
}

static void test_built_in_machines_equal_the_real_files(void **state)
{
    static const char *const pairs[][2] = {
        {"gainestown", SAMPLES "config/gainestown.cfg"},
        {"skylake", SAMPLES "config/skylake.cfg"},
        {"skylake", SAMPLES "skylake-8core/sim.cfg"},
        {"sunnycove", SAMPLES "config/sunnycove.cfg"},
    };
    if (!g_file_test(SAMPLES, G_FILE_TEST_IS_DIR))
        skip();
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        struct sim_config *ours = load(pairs[i][0]), *real = load(pairs[i][1]);
        real->parameters->traced_levels = 0;
        assert_int_equal(ours->unmodelled->len, 0);
        assert_true(g_ptr_array_find_with_equal_func(real->unmodelled, "network/bus/bandwidth", g_str_equal, NULL));
        assert_memory_equal(ours->parameters, real->parameters, sim_parameters_bytes(ours->parameters->core_count));
        sim_config_free(ours);
        sim_config_free(real);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_includes_load_first_wherever_they_stand),
        cmocka_unit_test(test_lists_and_untidy_text),
        cmocka_unit_test(test_impossible_machines_are_refused_with_their_key),
        cmocka_unit_test(test_bad_files_name_the_place),
        cmocka_unit_test(test_what_is_not_modelled_is_named),
        cmocka_unit_test(test_host_comes_from_sysfs),
        cmocka_unit_test(test_built_in_machines_equal_the_real_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
