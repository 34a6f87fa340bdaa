#include "sim/sim_testing.h"

#include <string.h>

#define TINY                                                                                                      \
    "/general/total_cores=4 core/type=interval branch_predictor/type=none cache/levels=3 "                        \
    "l1_dcache/cache_size=1 l1_dcache/associativity=2 l1_dcache/data_access_time=4 l1_dcache/tags_access_time=0 " \
    "l2_cache/cache_size=4 l2_cache/associativity=4 l2_cache/data_access_time=10 l2_cache/tags_access_time=0 "    \
    "l3_cache/cache_size=16 l3_cache/associativity=8 l3_cache/data_access_time=30 l3_cache/tags_access_time=0 "   \
    "l3_cache/shared_cores=4 dram_directory/directory_cache_access_time=0 dram/per_controller_bandwidth=64 "      \
    "dram/num_controllers=1 dram/queue_model/enabled=false "

struct sim_config *sim_testing_config(const char *overrides)
{
    g_autofree char *all = g_strchomp(g_strconcat(TINY, overrides, NULL));
    g_auto(GStrv) pairs = g_strsplit(all, " ", -1);
    for (char **pair = pairs; *pair; pair++) {
        g_autofree char *written = *pair;
        *pair = written[0] == '/' ? g_strdup(written + 1) : g_strconcat("perf_model/", written, NULL);
    }
    struct error err;
    struct sim_config *config = sim_config_load("base", pairs, &err);
    if (!config)
        fail_msg("%s", err.text);
    return config;
}

struct test_machine *test_machine_new(const char *overrides, struct machine_phases phases)
{
    struct test_machine *test = g_new0(struct test_machine, 1);
    test->config = sim_testing_config(overrides);
    test->machine = machine_new(test->config->parameters, &phases, test->blocks, NULL, NULL);
    test->memory = g_ptr_array_new_with_free_func(g_free);
    test->saved = g_byte_array_new();
    return test;
}

void test_machine_free(struct test_machine *test)
{
    sim_saved_clear(&test->results);
    machine_free(test->machine);
    sim_config_free(test->config);
    g_ptr_array_unref(test->memory);
    g_byte_array_unref(test->saved);
    g_free(test);
}

uint64_t test_machine_block(struct test_machine *test, struct test_instruction instruction)
{
    enum { CODE = 0x400000, LENGTH = 4 };
    struct {
        struct stream_instruction shape;
        struct stream_dependences registers;
        struct stream_access access;
    } *parts = g_malloc(sizeof *parts);
    g_ptr_array_add(test->memory, parts);
    parts->shape = (struct stream_instruction){LENGTH, instruction.operation, instruction.kind != 0};
    parts->registers = instruction.registers;
    parts->access = (struct stream_access){instruction.size, instruction.kind};
    test->blocks[test->block_count] = (struct stream_block){
        .address = CODE + test->block_count * LINE,
        .instructions = &parts->shape,
        .dependences = &parts->registers,
        .accesses = &parts->access,
        .bytes = LENGTH,
        .instruction_count = 1,
        .access_count = parts->shape.access_count,
    };
    return test->block_count++;
}

struct array_output {
    struct stream_output output;
    GByteArray *bytes;
};

static void write_to_array(struct stream_output *output, const void *data, size_t size)
{
    g_byte_array_append(((struct array_output *)output)->bytes, data, size);
}

const struct sim_saved *test_machine_results(struct test_machine *test)
{
    struct array_output output = {{write_to_array}, g_byte_array_set_size(test->saved, 0)};
    machine_flush(test->machine);
    machine_save(test->machine, &output.output);
    sim_saved_clear(&test->results);
    const uint8_t *next = test->saved->data;
    assert_true(sim_saved_parse(&test->results, &next, next + test->saved->len));
    assert_ptr_equal(next, test->saved->data + test->saved->len);
    return &test->results;
}
