/* What the GPU profilers make of their options and settings files, before any GPU is needed. */
#include "support/testing.h"

#include <glib/gstdio.h>
#include <string.h>

#include "cli/profilers.h"
#include "gpu/host/installation.h"
#include "gpu/settings.h"
#include "record/recording.h"

/* The guest's setting after `prepare`, or the error. Valid until the next call. */
static const char *prepared(const char *profiler, const char *command_line, const char *variable)
{
    static struct error result;
    struct recording recording = {.profiler = profiler_find(profiler, &result), .facts = json_object()};
    g_autofree char *line = g_strconcat("record ", command_line, NULL);
    g_auto(GStrv) argv = g_strsplit(g_strchomp(line), " ", -1);
    int first;
    recording.options =
        options_parse(recording.profiler->options, (int)g_strv_length(argv), argv, false, &first, &result);
    if (recording.options && recording.profiler->prepare(&recording, &result))
        error_format(&result, "%s", g_environ_getenv(recording.environment, variable));
    recording_clear(&recording);
    return result.text;
}

static const char *metrics_from(const char *text, gssize size)
{
    const char *path = testing_path("settings.conf");
    assert_true(g_file_set_contents(path, text, size, NULL));
    g_autofree char *option = g_strconcat("--settings ", path, NULL);
    return prepared("gpu-counters", option, GPU_METRICS_VARIABLE);
}

static void test_settings_files_as_people_save_them(void **state)
{
    static const char *const files[] = {
        "[Metrics]\nreads = dram__bytes_read.sum\nhits = lts__t_sector_hit_rate.pct\n",
        "\xef\xbb\xbf[Metrics]\r\n\r\nreads=dram__bytes_read.sum \r\n# hits\r\nhits\t=\tlts__t_sector_hit_rate.pct",
        "My settings\n[Other]\nx = 1\n[ METRICS ]\n  reads: DRAM__BYTES_READ.SUM ; why\nlts__t_sector_hit_rate.pct\n",
        "[metrics]\rL2: reads = dram__bytes_read.sum\ragain = dram__bytes_read.sum\rh = lts__t_sector_hit_rate.pct # "
        "x\r",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        assert_string_equal(metrics_from(files[i], -1), "dram__bytes_read.sum,lts__t_sector_hit_rate.pct");
}

static void test_bad_settings_files_name_the_place_and_cause(void **state)
{
    assert_contains(metrics_from("[Metrics]\n\nreads = dram bytes\n", -1),
                    "settings.conf:3: 'dram bytes' is not a metric");
    assert_contains(metrics_from("reads = dram__bytes_read.sum\n", -1), "no [Metrics] section");
    assert_contains(metrics_from("\xff\xfe[\0M\0", 6), "UTF-16");
}

static void test_random_settings_give_a_list_or_an_error(void **state)
{
    static const char *const pieces[] = {"[Metrics]", "[", "]",    "\n", "\r", "=",   ":",
                                         "#",         " ", "a__b", ".",  ",",  "\xff"};
    GRand *chance = g_rand_new_with_seed(1);
    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) text = g_string_new("[Metrics]\n");
        for (int i = g_rand_int_range(chance, 0, 12); i > 0; i--)
            g_string_append(text, pieces[g_rand_int_range(chance, 0, G_N_ELEMENTS(pieces))]);
        const char *result = metrics_from(text->str, -1);
        assert_true(strstr(result, "settings.conf") || g_regex_match_simple("^[\\w.]+(,[\\w.]+)*$", result, 0, 0));
    }
    g_rand_free(chance);
}

static void test_options_reach_the_guest_or_are_refused(void **state)
{
    static const char *const cases[][4] = {
        {"gpu-counters", "--level DRAM --metrics a__b.sum", GPU_METRICS_VARIABLE, "dram__bytes_write.sum,a__b.sum"},
        {"gpu-counters", "--level l3", "", "--level: 'l3' is not a metric's name"},
        {"gpu-counters", "--launches 5:", GPU_FIRST_LAUNCH_VARIABLE, "5"},
        {"gpu-counters", "--launches 5:5", "", "--launches '5:5' is not A:B"},
        {"gpu-counters", "--launches -1:5", "", "is not A:B"},
        {"gpu-counters", "--kernel a --kernel b", GPU_KERNEL_VARIABLE, "a|b"},
        {"gpu-counters", "--kernel (", "", "not an extended regular expression"},
        {"gpu-counters", "--every 0", "", "--every"},
        {"gpu-counters", "--cupti /absent", "", "--cupti /absent: no such file"},
        {"gpu-timeline", "--interval 20", GPU_INTERVAL_VARIABLE, "20000"},
        {"gpu-timeline", "--metrics pcie", GPU_METRICS_VARIABLE, ",pcie__read_bytes.sum"},
        {"gpu-timeline", "--metrics l4", "", "nor one of the sets l1, l2, pcie"},
        {"gpu-stalls", "", GPU_SERIALIZE_VARIABLE, "0"},
        {"gpu-stalls", "--kernel a", GPU_SERIALIZE_VARIABLE, "1"},
        {"gpu-stalls", "--period 4", "", "--period"},
        {"gpu-stalls", "--sass /dev/null", "", "it exists"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_contains(prepared(cases[i][0], cases[i][1], cases[i][2]), cases[i][3]);
}

static void create(const char *relative)
{
    g_autofree char *folder = g_path_get_dirname(testing_path(relative));
    g_mkdir_with_parents(folder, 0700);
    assert_true(g_file_set_contents_full(testing_path(relative), "", 0, G_FILE_SET_CONTENTS_NONE, 0700, NULL));
}

static void test_cupti_comes_from_the_programs_environment_and_suits_the_driver(void **state)
{
    g_unsetenv("LD_LIBRARY_PATH");
    create("env[1]/bin/python");
    create("env[1]/lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13");
    create("env[1]/lib/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12");
    g_autofree char *newest = gpu_find_cupti(testing_path("env[1]/bin/python"), 13);
    g_autofree char *older = gpu_find_cupti(testing_path("env[1]/bin/python"), 12);
    assert_contains(newest, "env[1]/lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13");
    assert_contains(older, "cuda_cupti/lib/libcupti.so.12");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_settings_files_as_people_save_them),
        cmocka_unit_test(test_bad_settings_files_name_the_place_and_cause),
        cmocka_unit_test(test_random_settings_give_a_list_or_an_error),
        cmocka_unit_test(test_options_reach_the_guest_or_are_refused),
        cmocka_unit_test(test_cupti_comes_from_the_programs_environment_and_suits_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
