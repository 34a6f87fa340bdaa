#include "base/text.h"
#include "report/json_rows.h"
#include "support/testing.h"

#define HOSTILE "=cmd|'x',\"y\"\x1b[2J\xff"

static char *written(report_writer *write, struct report_request request)
{
    struct error err;
    struct run *run = testing_run();
    const char *names[] = {"light", HOSTILE, "heavy"};
    for (int i = 0; i < 3; i++)
        run_set_int(run, run_add_item(run, "kernel", RUN_TOTALS, names[i]), "global.read_bytes", 1024 << i);
    run_add_gap(run, run_add_item(run, "kernel", RUN_TOTALS, "unprobed"), 2, "launches were missed");
    run_set_int(run, RUN_TOTALS, "counters.mem_load.l1_miss:u", 7);

    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    assert_true(write(out, run, &request, &err));
    fclose(out);
    run_close(run);
    return text;
}

static void test_text_ranks_rows_and_marks_gaps(void **state)
{
    g_autofree char *all = written(report_text, (struct report_request){.top = 10});
    assert_true(strstr(all, "heavy") < strstr(all, "light"));
    assert_contains(all, "4.00 KiB");
    assert_contains(all, "unprobed *");
    assert_contains(all, "launches were missed: 2, in unprobed");
    assert_null(strchr(all, '\x1b'));

    g_autofree char *top = written(report_text, (struct report_request){.by = "kernel", .top = 1});
    assert_contains(top, "heavy");
    assert_contains(top, "(3 more;");
    assert_null(strstr(top, "light"));
}

static void test_totals_go_by_space_with_headlines_first_and_sizes_rising(void **state)
{
    static const char *const written_order[] = {"shared.reads", "requests",      "local.reads",   "read_sizes.bulk",
                                                "launches",     "shared.writes", "read_sizes.16", "read_sizes.4"};
    struct run *run = testing_run();
    for (size_t i = 0; i < G_N_ELEMENTS(written_order); i++)
        run_set_int(run, RUN_TOTALS, written_order[i], 1);
    for (int brief = 0; brief <= 1; brief++) {
        g_autofree char *text = NULL;
        size_t size;
        FILE *out = open_memstream(&text, &size);
        assert_true(report_text(out, run, &(struct report_request){.top = 1, .brief = brief}, &(struct error){""}));
        fclose(out);
        assert_true(g_regex_match_simple(brief ? "launches.*requests.*4:.*16:.*bulk: 1\n$"
                                               : "launches.*requests.*bulk:.*shared.reads.*shared.writes.*local",
                                         text, G_REGEX_DOTALL, 0));
    }
    run_close(run);
}

static void test_csv_keeps_names_as_text_and_unknown_empty(void **state)
{
    g_autofree char *text = written(report_csv, (struct report_request){0});
    assert_contains(text, "name,global.read_bytes,complete\nlight,1024,1\n\"'=cmd|'x',\"\"y\"\"");
    assert_contains(text, "\nunprobed,,0\n");
}

static void test_json_nests_groups_but_not_counters(void **state)
{
    g_autofree char *text = written(report_json, (struct report_request){0});
    json_auto_t *report = json_loads(text, 0, NULL);
    int complete, counter, bytes;
    json_t *unprobed;
    assert_int_equal(json_unpack(report, "{sb s{si} s[{s{si}}{}{}o]}", "complete", &complete, "counters",
                                 "mem_load.l1_miss:u", &counter, "kernels", "global", "read_bytes", &bytes, &unprobed),
                     0);
    assert_false(complete);
    assert_int_equal(counter, 7);
    assert_int_equal(bytes, 1024);
    assert_null(json_object_get(unprobed, "global"));
}

static void test_long_names_lose_their_arguments_first(void **state)
{
    g_autofree char *shorter = text_shorten("void scale<float, 4>(float *, const float *, int)", 24);
    g_autofree char *shortest = text_shorten("void scale<float, 4>(float *, const float *, int)", 14);
    assert_string_equal(shorter, "scale<float, 4>(..)");
    assert_string_equal(shortest, "scale<..>(..)");
}

static void test_rows_are_written_as_jansson_would_write_them(void **state)
{
    static const char *const names[] = {"a.b.c", "a.b.d", "a.e", "f.g", "f", "h\"\\", "i", "i.j"};
    static const double reals[] = {0, -0.0, 3, -3, 0.1, 999999999999999, 1e15, 1e300};
    struct run *run = testing_run();
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        run_define_metric(run, &(struct metric){names[i]});
    for (int i = 0; i < 50; i++) {
        item_id item = run_add_item(run, "kernel", RUN_TOTALS, HOSTILE);
        run_set_int(run, item, "f", i % 2 ? INT64_MAX : INT64_MIN);
        run_set_int(run, item, "i", i);
        for (size_t j = 0; j < G_N_ELEMENTS(names); j++)
            if (g_rand_boolean(chance))
                run_set_real(run, item, names[j], reals[g_rand_int(chance) % G_N_ELEMENTS(reals)]);
    }

    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct table *table = table_open(run, "kernel");
    g_autofree int *columns = report_columns(table, &(struct report_request){0}, &(struct error){""});
    json_rows_write(out, table, columns);
    fclose(out);
    table_close(table);

    json_auto_t *rows = json_loads(text, 0, NULL), *expected = json_array();
    table = table_open(run, "kernel");
    for (const struct value *row; (row = table_next(table));)
        json_array_append_new(expected, json_rows_object(table, row, columns));
    assert_true(json_equal(rows, expected));
    assert_contains(text, "\"f.g\": "); /* which "f" must not replace */
    table_close(table);
    run_close(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_ranks_rows_and_marks_gaps),
        cmocka_unit_test(test_totals_go_by_space_with_headlines_first_and_sizes_rising),
        cmocka_unit_test(test_csv_keeps_names_as_text_and_unknown_empty),
        cmocka_unit_test(test_rows_are_written_as_jansson_would_write_them),
        cmocka_unit_test(test_json_nests_groups_but_not_counters),
        cmocka_unit_test(test_long_names_lose_their_arguments_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
