/* What needs a PMU in real life: the tables are checked against libpfm4's, and a pipe stands in for the kernel. */
#include "support/testing.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/table.h"
#include "cpu/counters/encode.h"
#include "cpu/counters/event.h"

enum { CORE_TYPE = 4, ATOM_TYPE = 10 };

static struct counter_reading core_reading, atom_reading;
static int atom_errno;
static bool forbids_kernel;

static int fake_open(struct perf_event_attr *attr, pid_t pid)
{
    bool atom = attr->type == ATOM_TYPE || attr->config >> 32 == ATOM_TYPE;
    errno = forbids_kernel && !attr->exclude_kernel ? EACCES : atom ? atom_errno : 0;
    int ends[2];
    if (errno || pipe(ends) != 0)
        return -1;
    assert_true(attr->inherit && attr->enable_on_exec);
    assert_int_equal(write(ends[1], atom ? &atom_reading : &core_reading, sizeof core_reading), sizeof core_reading);
    close(ends[1]);
    return ends[0];
}

static const struct counter_host plain = {COUNTER_INTEL_SERVER, .open = fake_open};
static const struct counter_host hybrid = {COUNTER_INTEL_HYBRID, CORE_TYPE, ATOM_TYPE, fake_open};

static double count(const struct counter_host *host, const char *name)
{
    struct error err;
    struct counter_event *event = counter_event_new(host, name, &err);
    double value = counter_event_open(event, host, 1) ? counter_scaled(counter_event_read(event)) : NAN;
    counter_event_free(event);
    return value;
}

static void test_a_shared_counter_is_scaled(void **state)
{
    core_reading = (struct counter_reading){300, 1000, 250};
    assert_true(count(&plain, "cycles") == 1200);
    core_reading = (struct counter_reading){0, 1000, 0};
    assert_true(isnan(count(&plain, "cycles")));
}

static void test_hybrid_parts_add_up_before_scaling(void **state)
{
    core_reading = (struct counter_reading){900, 1000, 900};
    atom_reading = (struct counter_reading){50, 1000, 100};
    assert_true(count(&hybrid, "cycles:u") == 950);
    core_reading.running_ns = 400;
    assert_true(count(&hybrid, "mem_load_retired.l2_hit:u") == 1900);
    atom_errno = ENOENT;
    assert_true(isnan(count(&hybrid, "cycles:u")));
    atom_errno = 0;
}

static void test_hybrid_parts_have_their_own_codes(void **state)
{
    struct error err;
    struct counter_event *event = counter_event_new(&hybrid, "mem_load_retired.l3_miss:u", &err);
    assert_int_equal(event->parts[0].config, 0x20d1);
    assert_int_equal(event->parts[1].config, 0x80d1);
    assert_true(event->parts[1].exclude_kernel && !event->parts[1].exclude_user);
    counter_event_free(event);
}

static void test_falls_back_to_user_code_unless_told_otherwise(void **state)
{
    struct error err;
    forbids_kernel = true;
    struct counter_event *event = counter_event_new(&plain, "cycles", &err);
    assert_true(counter_event_open(event, &plain, 1));
    assert_string_equal(event->name, "cycles:u");
    counter_event_free(event);
    assert_true(isnan(count(&plain, "cycles:k")));
    forbids_kernel = false;
}

/* libpfm4's names, where they are not perf's. */
static char *pfm_name(const char *name, const char *pmu)
{
    static const char *const words[][3] = {
        {"l2_cache_req_stat.ic_dc_hit_in_l2", "amd",
         "core_to_l2_cacheable_request_access_status:ic_fill_hit_s:ic_fill_hit_x:ls_rd_blk_x:ls_rd_blk_l_hit_s:"
         "ls_rd_blk_l_hit_x:ls_rd_blk_c_s"},
        {"l2_cache_req_stat.ic_dc_miss_in_l2", "amd",
         "core_to_l2_cacheable_request_access_status:ic_fill_miss:ls_rd_blk_c"},
        {"l2_request_g1", "amd", "requests_to_l2_group1"},
        {"ls_refills_from_sys", "amd", "data_cache_refills_from_system"},
        {"ls_dmnd_fills_from_sys", "amd", "demand_data_cache_fills_from_system"},
        {"_local", "amd", "_lcl"},
        {"_remote", "amd", "_rmt"},
        {"mem_load_retired", "hsw", "mem_load_uops_retired"},
    };
    GString *text = g_string_new(name);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_str_has_prefix(pmu, words[i][1]))
            g_string_replace(text, words[i][0], words[i][2], 1);
    return g_string_free(text, false);
}

/* libpfm4 takes its PMU once for each process. Exits with the number of codes that agree, or 0 if any does not. */
[[noreturn]] static void compare_codes(const char *pmu, enum counter_family family)
{
    setenv("LIBPFM_FORCE_PMU", pmu, true);
    int agreeing = 0;
    for (const struct counter_code *code = counter_codes; code->name; code++) {
        if (!(code->families & family))
            continue;
        struct error err = {""};
        struct counter_encoding encoding = {0};
        if (!counter_encode(pfm_name(code->name, pmu), &encoding, &err) || (encoding.config & 0xffff) != code->code) {
            fprintf(stderr, "%s on %s: %#lx %s\n", code->name, pmu, encoding.config, err.text);
            _exit(0);
        }
        agreeing++;
    }
    _exit(agreeing);
}

static void test_codes_agree_with_libpfm(void **state)
{
    static const struct {
        const char *pmu;
        struct processor processor;
        int codes;
    } cases[] = {
        {"hsw", {PROCESSOR_INTEL, 6, 0x3c}, 6},
        {"skl", {PROCESSOR_INTEL, 6, 0x5e}, 6},
        {"icl", {PROCESSOR_INTEL, 6, 0x7e}, 6},
        {"skx", {PROCESSOR_INTEL, 6, 0x55}, 8},
        {"icx", {PROCESSOR_INTEL, 6, 0x6a}, 8},
        {"spr", {PROCESSOR_INTEL, 6, 0x8f}, 8},
        {"spr", {PROCESSOR_INTEL, 6, 0x97}, 3}, /* Alder Lake has the same performance cores */
        {"amd64_fam17h_zen2", {PROCESSOR_AMD, 0x17, 0x31}, 8},
        {"amd64_fam19h_zen3", {PROCESSOR_AMD, 0x19, 0x01}, 9},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int status = 0;
        pid_t child = fork();
        if (child == 0)
            compare_codes(cases[i].pmu, counter_family_of(cases[i].processor));
        waitpid(child, &status, 0);
        assert_int_equal(WEXITSTATUS(status), cases[i].codes);
    }
}

static void test_every_level_event_can_be_encoded(void **state)
{
    for (unsigned family = 1; family < COUNTER_ANY_FAMILY; family <<= 1) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (const char *const *level = counter_level_names; *level; level++)
            counter_level_events(family, *level, names);
        assert_true(names->len >= 8);
        for (unsigned i = 0; i < names->len; i++) {
            struct error err;
            struct counter_event *event = counter_event_new(&(struct counter_host){family}, names->pdata[i], &err);
            assert_non_null(event);
            assert_int_equal(event->parts[0].type,
                             counter_code_find(family, names->pdata[i]) ? PERF_TYPE_RAW : PERF_TYPE_HW_CACHE);
            counter_event_free(event);
        }
    }
}

static double only_l2_loads(void *context, const char *event)
{
    return g_str_has_suffix(event, ".l2_hit") ? 70 : g_str_has_suffix(event, ".l2_miss") ? 30 : NAN;
}

static void test_a_level_has_only_what_was_counted(void **state)
{
    struct run *run = testing_run();
    counters_add_levels(run, COUNTER_INTEL_SERVER, only_l2_loads, NULL, 0);
    struct table *table = table_open(run, "level");
    const struct value *row = table_next(table);
    assert_string_equal(row[0].text, "l2");
    assert_int_equal(row[table_find(table, "reads")].integer, 100);
    assert_int_equal(row[table_find(table, "read_misses")].integer, 30);
    assert_int_equal(table_find(table, "writes"), -1);
    assert_null(table_next(table));
    table_close(table);
    run_close(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_codes_agree_with_libpfm), /* first: the others start libpfm4 for this machine */
        cmocka_unit_test(test_a_shared_counter_is_scaled),
        cmocka_unit_test(test_hybrid_parts_add_up_before_scaling),
        cmocka_unit_test(test_hybrid_parts_have_their_own_codes),
        cmocka_unit_test(test_falls_back_to_user_code_unless_told_otherwise),
        cmocka_unit_test(test_every_level_event_can_be_encoded),
        cmocka_unit_test(test_a_level_has_only_what_was_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
