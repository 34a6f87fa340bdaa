#include <unistd.h>

#include "analysis/table.h"
#include "support/testing.h"

static struct error err;

static void test_a_run_has_its_name_only_once_committed(void **state)
{
    const char *path = testing_path("named.mlens");
    struct run *run = run_create(path, false, &err);
    assert_int_not_equal(access(path, F_OK), 0);
    run_set_fact(run, "profiler", "%s", "first");
    assert_true(run_commit(run, &err));
    run_set_fact(run, "profiler", "%s", "never committed");
    run_close(run);

    assert_null(run_create(path, false, &err));
    assert_contains(err.text, "already exists");
    run = run_open(path, &err);
    g_autofree char *profiler = run_fact(run, "profiler");
    assert_string_equal(profiler, "first");
    run_close(run);
}

static void test_a_file_that_appears_meanwhile_is_not_replaced(void **state)
{
    const char *path = testing_path("raced.mlens");
    struct run *run = run_create(path, false, &err);
    g_file_set_contents(path, "precious", -1, NULL);
    assert_false(run_commit(run, &err));
    run_close(run);
    assert_null(run_open(path, &err));
    assert_contains(err.text, "not a memlens run file");
}

static void test_a_newer_format_is_refused(void **state)
{
    const char *path = testing_path("newer.mlens");
    struct run *run = run_create(path, false, &err);
    sqlite3_exec(run_db(run), "PRAGMA user_version = 99", NULL, NULL, NULL);
    assert_true(run_commit(run, &err));
    run_close(run);
    assert_null(run_open(path, &err));
    assert_contains(err.text, "format version 99");
}

static void test_an_unknown_metric_fails_the_commit(void **state)
{
    struct run *run = testing_run();
    run_set_int(run, RUN_TOTALS, "raeds", 1);
    assert_false(run_commit(run, &err));
    assert_contains(err.text, "'raeds' is not in the catalogue");
    run_close(run);
}

static void test_catalogue_names_are_unique_and_ratios_have_operands(void **state)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (const struct metric *metric = metric_catalogue(); metric->name; metric++) {
        if (!g_hash_table_add(seen, (char *)metric->name))
            fail_msg("%s stands twice", metric->name);
        if (metric->numerator && !(metric_find(metric->numerator) && metric_find(metric->denominator)))
            fail_msg("%s divides an unknown metric", metric->name);
    }
    assert_string_equal(metric_find("shared.read_sizes.16")->unit, "accesses");
}

static void test_lines_sum_their_sites_and_inherit_their_gaps(void **state)
{
    struct run *run = testing_run();
    item_id kernel = run_add_item(run, "kernel", RUN_TOTALS, "k");
    int64_t file = run_source_file(run, "/nowhere/a.cu");
    const int lines[] = {7, 9, 7};
    item_id site = 0;
    for (int i = 0; i < 3; i++) {
        site = run_add_site(run, kernel, "LDG", 16 * i, file, lines[i]);
        run_set_int(run, site, "read_bytes", 100 << i);
        run_set_int(run, site, "native_time_ns", 1000);
        run_set_int(run, site, "working_set_bytes", 32);
    }
    run_add_gap(run, site, 1, "missed");

    struct table *table = table_open(run, "line");
    assert_int_equal(table_find(table, "working_set_bytes"), -1);
    const struct value *row = table_next(table);
    assert_string_equal(row[0].text, "/nowhere/a.cu:7");
    assert_int_equal(row[table_find(table, "read_bytes")].integer, 100 + 400);
    assert_true(row[table_find(table, "read_bytes_per_second")].real == 2.5e8); /* 500 bytes in 2 us */
    assert_int_equal(row[table_find(table, "complete")].integer, 0);
    row = table_next(table);
    assert_int_equal(row[table_find(table, "read_bytes")].integer, 200);
    assert_int_equal(row[table_find(table, "complete")].integer, 1);
    assert_null(table_next(table));
    table_close(table);

    table = table_open(run, "kernel");
    assert_int_equal(table_next(table)[table_find(table, "complete")].integer, 0);
    table_close(table);
    run_close(run);
}

static void test_a_plain_ratio_stands_beside_that_of_global_memory(void **state)
{
    struct run *run = testing_run();
    for (const char *const *name = (const char *[]){"global.sectors", "global.requests", "sectors", "requests", NULL};
         *name; name++)
        run_set_int(run, RUN_TOTALS, *name, 1);
    struct table *table = table_open(run, "run");
    assert_int_not_equal(table_find(table, "sectors_per_request"), table_find(table, "global.sectors_per_request"));
    table_close(table);
    run_close(run);
}

enum { MODEL_ITEMS = 5, MODEL_METRICS = 200, MODEL_STEPS = 5000 };

static void take_value(void *row, int64_t metric, sqlite3_value *value)
{
    ((double *)row)[metric] = sqlite3_value_double(value);
}

/* In the model, 0 stands for unknown. */
static void check_values(struct run *run, double model[][MODEL_METRICS + 1])
{
    double viewed[MODEL_ITEMS + 1][MODEL_METRICS + 1] = {0}, visited[MODEL_ITEMS + 1][MODEL_METRICS + 1] = {0};
    sqlite3_stmt *query = run_statement(run, "SELECT item, metric, value FROM item_values WHERE value NOT NULL");
    while (run_step(run, query))
        viewed[sqlite3_column_int(query, 0)][sqlite3_column_int(query, 1)] = sqlite3_column_double(query, 2);
    for (item_id item = 1; item <= MODEL_ITEMS; item++)
        run_visit_values(run, item, take_value, visited[item]);
    assert_memory_equal(viewed, model, sizeof viewed);
    assert_memory_equal(visited, model, sizeof visited);
}

static void test_values_set_in_any_order_equal_a_plain_array(void **state)
{
    const char *path = testing_path("values.mlens");
    struct run *run = run_create(path, false, &err);
    char names[MODEL_METRICS + 1][sizeof "m200"];
    for (int i = 1; i <= MODEL_METRICS; i++) {
        g_snprintf(names[i], sizeof names[i], "m%d", i);
        run_define_metric(run, &(struct metric){names[i]});
    }
    for (int i = 1; i < MODEL_ITEMS; i++)
        run_add_item(run, "kernel", RUN_TOTALS, "k");

    double model[MODEL_ITEMS + 1][MODEL_METRICS + 1] = {0};
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (int step = 1, item = 1; step <= MODEL_STEPS; step++) {
        int metric = g_rand_int_range(chance, 1, MODEL_METRICS + 1), choice = g_rand_int_range(chance, 0, 20);
        item = choice == 0 ? g_rand_int_range(chance, 1, MODEL_ITEMS + 1) : item;
        model[item][metric] = choice == 1 ? 0 : step / 4.0;
        if (choice == 1)
            run_unset(run, item, names[metric]);
        else
            run_set_number(run, item, names[metric], model[item][metric]);
        if (step % 1100 == 0)
            check_values(run, model);
        if (step == MODEL_STEPS / 2 || step == MODEL_STEPS)
            assert_true(run_commit(run, &err));
    }
    run_close(run);
    run = run_open(path, &err);
    check_values(run, model);
    run_close(run);
}

/* Enough for a dozen batches of the queue. Each value is set twice, the second time long after its item. */
static void test_many_items_arrive_whole_and_in_order(void **state)
{
    enum { COUNT = 20000, LAG = 3000 };
    struct run *run = testing_run();
    int64_t track = run_add_track(run, "t", "ns");
    for (item_id item = RUN_TOTALS + 1; item <= COUNT + LAG; item++) {
        char name[sizeof "n-9223372036854775808"];
        g_snprintf(name, sizeof name, "n%ld", item);
        if (item <= COUNT) {
            assert_int_equal(run_add_item(run, "launch", RUN_TOTALS, name), item);
            run_set_span(run, item, track, 2 * item, 3 * item);
            run_set_int(run, item, "reads", -1);
            run_set_text(run, item, "grid", name);
        }
        if (item - LAG > RUN_TOTALS)
            run_set_int(run, item - LAG, "reads", item - LAG);
    }
    sqlite3_stmt *query =
        run_statement(run, "SELECT count(*) FROM item_metrics JOIN spans USING (item) WHERE name = 'n' || item "
                           "AND start = 2 * item AND stop = 3 * item AND value = iif(metric = 'grid', name, item)");
    assert_true(run_step(run, query));
    assert_int_equal(sqlite3_column_int(query, 0), 2 * (COUNT - 1));
    run_close(run);
}

static void test_a_failure_on_the_second_thread_fails_the_commit(void **state)
{
    struct run *run = testing_run();
    sqlite3_exec(run_db(run), "PRAGMA max_page_count = 30", NULL, NULL, NULL);
    for (int i = 0; i < 100000; i++)
        run_add_item(run, "launch", RUN_TOTALS, "a name");
    assert_false(run_commit(run, &err));
    assert_contains(err.text, "disk is full");
    run_close(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_run_has_its_name_only_once_committed),
        cmocka_unit_test(test_a_file_that_appears_meanwhile_is_not_replaced),
        cmocka_unit_test(test_values_set_in_any_order_equal_a_plain_array),
        cmocka_unit_test(test_many_items_arrive_whole_and_in_order),
        cmocka_unit_test(test_a_failure_on_the_second_thread_fails_the_commit),
        cmocka_unit_test(test_a_plain_ratio_stands_beside_that_of_global_memory),
        cmocka_unit_test(test_a_newer_format_is_refused),
        cmocka_unit_test(test_an_unknown_metric_fails_the_commit),
        cmocka_unit_test(test_catalogue_names_are_unique_and_ratios_have_operands),
        cmocka_unit_test(test_lines_sum_their_sites_and_inherit_their_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
