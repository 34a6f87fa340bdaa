/* Choosing one of gpu-memory's engines, and the comparison behind `doctor --verify`. */
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/memory/engine.h"
#include "gpu/settings.h"
#include "gpu/verify/verify.h"
#include "record/recording.h"

static void test_inline_is_the_default_only_where_every_gpu_is_sm_90(void **state)
{
    assert_string_equal(engine_default((unsigned[]){90, 90}, 2), "inline");
    assert_string_equal(engine_default((unsigned[]){90, 80}, 2), "sanitizer");
    assert_string_equal(engine_default((unsigned[]){120}, 1), "sanitizer");
    assert_string_equal(engine_default(NULL, 0), "sanitizer");
}

/* The library that the guest is told of, or the error. Valid until the next call. */
static const char *prepared(const char *options)
{
    static struct error result;
    struct recording recording = {
        .options = json_loads(options, 0, NULL),
        .facts = json_object(),
        .environment = g_environ_setenv(NULL, GPU_SANITIZER_VARIABLE, "inherited", TRUE),
    };
    if (engine_prepare(&recording, &result)) {
        const char *library = g_environ_getenv(recording.environment, GPU_SANITIZER_VARIABLE);
        error_format(&result, "%s", library ? library : "none");
    }
    recording_clear(&recording);
    return result.text;
}

static void test_options(void **state)
{
    assert_string_equal(prepared("{\"engine\": [\"Inline\"]}"), "none");
    assert_string_equal(prepared("{\"engine\": [\"sanitizer\"], \"sanitizer\": [\"/bin/sh\"]}"), "/bin/sh");
    assert_contains(prepared("{\"engine\": [\"sanitizer\"], \"sanitizer\": [\"/bin\"]}"), "/bin: no such file");
    assert_contains(prepared("{\"engine\": [\"nvbit\"]}"), "inline or sanitizer, not 'nvbit'");
    assert_contains(prepared("{\"engine\": [\"sanitizer\"], \"keep-occupancy\": [\"\"]}"), "needs --engine inline");
}

static item_id add_launch(struct run *run, int64_t reads)
{
    item_id launch = run_add_item(run, "launch", RUN_TOTALS, "saxpy");
    run_set_int(run, launch, "global.reads", reads);
    run_set_int(run, launch, "working_set_bytes", 64);
    return launch;
}

static void expect_agreement(struct run *tested, struct run *oracle, size_t compared, size_t different,
                             const char *said)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct agreement agreement = gpu_verify_compare(tested, oracle, out);
    fclose(out);
    assert_int_equal(agreement.compared, compared);
    assert_int_equal(agreement.different, different);
    assert_contains(text, said);
    free(text);
}

static void test_runs_are_compared_both_ways(void **state)
{
    struct run *tested = testing_run(), *oracle = testing_run();
    item_id first = add_launch(tested, 32);
    run_set_int(tested, first, "shared.reads", 0);
    run_set_int(tested, first, "stream", 7);
    item_id other = add_launch(oracle, 32);
    expect_agreement(tested, oracle, 2, 0, "");

    run_set_int(oracle, other, "local.writes", 5);
    expect_agreement(tested, oracle, 3, 1, "launch 0 (saxpy): local.writes is 0, but 5");
    run_set_int(tested, first, "global.reads", 31);
    expect_agreement(tested, oracle, 3, 2, "global.reads is 31, but 32");
    add_launch(oracle, 1);
    expect_agreement(tested, oracle, 5, 4, "launch 1 (saxpy): working_set_bytes is 0, but 64");
    run_close(tested);
    run_close(oracle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_inline_is_the_default_only_where_every_gpu_is_sm_90),
        cmocka_unit_test(test_options),
        cmocka_unit_test(test_runs_are_compared_both_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
