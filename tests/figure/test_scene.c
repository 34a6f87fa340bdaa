/* Figures of a run whose every value can be worked out by hand. */
#include "support/testing.h"

#include "figure/code_page.h"
#include "figure/output.h"

enum { INTERVAL = 100, SAMPLES = 4, LONG_SAMPLES = 50000, SPIKE_AT = 31337 };

static const char SOURCE[] = "one\ntwo\nthree\n";

static struct dataset *dataset;
static struct scene *scene;
static struct error err;

static struct series_writer *start_series(struct run *run, struct series_spec spec)
{
    run_define_metric(run, &(struct metric){spec.metric, "things", METRIC_COUNT, COMBINE_SUM, "Made up."});
    spec.axis = spec.axis == SERIES_AXIS_BYTES ? spec.axis : SERIES_AXIS_CYCLES;
    return series_create(run, &spec, &err);
}

static void write_scalar(struct run *run, const char *name, enum series_kind kind, const double *values)
{
    struct series_writer *writer = start_series(run, (struct series_spec){name, .kind = kind});
    for (int i = 0; i < SAMPLES; i++) {
        series_set(writer, 0, values[i]);
        assert_true(series_advance(writer, (i + 1) * INTERVAL, &err));
    }
    assert_true(series_finish(writer, &err));
}

/* Row r has the value (r + 1) * (sample + 1). */
static void write_rows(struct run *run, struct series_spec spec, const struct series_row *rows, uint32_t count)
{
    struct series_writer *writer = start_series(run, spec);
    for (uint32_t row = 0; row < count; row++)
        series_add_row(writer, &rows[row]);
    for (int i = 0; i < SAMPLES; i++) {
        for (uint32_t row = 0; row < count; row++)
            series_set(writer, row, (row + 1) * (i + 1));
        assert_true(series_advance(writer, (i + 1) * INTERVAL, &err));
    }
    assert_true(series_finish(writer, &err));
}

static void write_spike(struct run *run)
{
    struct series_writer *writer = start_series(run, (struct series_spec){"spike", .kind = SERIES_LEVEL});
    for (int i = 0; i < LONG_SAMPLES; i++) {
        series_set(writer, 0, i == SPIKE_AT ? 1000 : 1);
        assert_true(series_advance(writer, i + 1, &err));
    }
    assert_true(series_finish(writer, &err));
}

static void write_uneven(struct run *run)
{
    struct series_writer *writer = start_series(run, (struct series_spec){"windows"});
    for (int x = 0, width = 1; width <= 4; x += width, width *= 2) {
        series_set(writer, 0, 2 * width);
        assert_true(series_advance(writer, x + width, &err));
    }
    assert_true(series_finish(writer, &err));

    writer = start_series(run, (struct series_spec){"paused"});
    for (int sample = 0, x = 0; sample < LONG_SAMPLES; sample++) {
        if (sample != SPIKE_AT)
            series_set(writer, 0, 3);
        assert_true(series_advance(writer, x += sample == SPIKE_AT ? LONG_SAMPLES : 1, &err));
    }
    assert_true(series_finish(writer, &err));

    writer = start_series(run, (struct series_spec){"sizes", .axis = SERIES_AXIS_BYTES});
    for (int size = 1; size <= LONG_SAMPLES; size++) {
        series_set(writer, 0, 1);
        assert_true(series_advance(writer, size, &err));
    }
    assert_true(series_finish(writer, &err));
}

static void write_spans(struct run *run)
{
    int64_t stream = run_add_track(run, "stream", "cycles"), thread = run_add_track(run, "thread", "cycles");
    run_set_span(run, run_add_item(run, "launch", RUN_TOTALS, "first"), stream, 0, 200);
    run_set_span(run, run_add_item(run, "launch", RUN_TOTALS, "second"), stream, 200, 400);
    run_set_span(run, run_add_item(run, "span", RUN_TOTALS, "outer"), thread, 0, 400);
    item_id inner = run_add_item(run, "span", RUN_TOTALS, "inner");
    run_set_span(run, inner, thread, 100, 300);
    run_set_text(run, inner, "color", "#123456");
    run_set_text(run, inner, "category", "io");
}

/* Two instructions on line 2, and one on line 3. */
static void write_code(struct run *run)
{
    assert_true(g_file_set_contents(testing_path("kernel.cu"), SOURCE, -1, NULL));
    int64_t file = run_source_file(run, testing_path("kernel.cu"));
    item_id kernel = run_add_item(run, "kernel", RUN_TOTALS, "kernel");
    struct series_row rows[3];
    for (int i = 0; i < 3; i++) {
        rows[i] = (struct series_row){"site", i, run_add_site(run, kernel, "LDG R0", 16 * i, file, i < 2 ? 2 : 3)};
        run_set_int(run, rows[i].item, "reads", 10 * (i + 1));
        run_set_int(run, rows[i].item, "read_bytes", 60);
    }
    write_rows(run, (struct series_spec){"activity", .layout = SERIES_UNITS, .row_label = "instruction"}, rows, 3);
}

static int make_run(void **state)
{
    struct run *run = testing_run();
    write_scalar(run, "total", SERIES_TOTAL, (double[]){100, 300, 600, 1000});
    write_scalar(run, "level", SERIES_LEVEL, (double[]){5, NAN, 5, 8});
    write_rows(run, (struct series_spec){"banks", .layout = SERIES_UNITS, .row_label = "channel.bank"},
               (struct series_row[]){{"0.0", 0}, {"0.1", 1}, {"1.0", 2}, {"1.1", 3}}, 4);
    write_spike(run);
    write_uneven(run);
    write_spans(run);
    write_code(run);
    assert_true(run_commit(run, &err));
    dataset = dataset_open(run_path(run), NULL, &err);
    run_close(run);
    return dataset ? 0 : -1;
}

static int close_run(void **state)
{
    scene_free(scene);
    dataset_close(dataset);
    return 0;
}

/* JSON with ' for ". Returns the first panel, or NULL with the reason in `err`. */
static const struct panel *try_load(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    json_auto_t *json = json_loads(quoted, 0, NULL);
    assert_non_null(json);
    scene_free(scene);
    scene = scene_load(json, &dataset, 1, SCENE_PIXELS, &err);
    return scene ? scene->panels : NULL;
}

static const struct panel *load(const char *subplot)
{
    g_autofree char *text = g_strdup_printf("{'subplots': [{%s}]}", subplot);
    const struct panel *panel = try_load(text);
    if (!panel)
        fail_msg("%s", err.text);
    return panel;
}

static void assert_values(const double *values, size_t count, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, isnan(values[i]) ? " ?" : " %g", values[i]);
    assert_string_equal(g_strchug(text->str), expected);
}

static void assert_grid(const char *subplot, const char *expected)
{
    const struct grid *grid = &load(subplot)->grid;
    assert_values(grid->values, grid->rows * grid->bins, expected);
}

static void test_a_running_total_is_shown_as_its_slope(void **state)
{
    assert_grid("'metric': 'TOTAL'", "1 2 3 4");
    assert_grid("'metric': 'total', 'derivative': 0", "100 300 600 1000");
    assert_grid("'metric': 'total', 'derivative': 2", "? 0.01 0.01 0.01");
}

static void test_counts_over_uneven_intervals_are_shown_as_rates(void **state)
{
    assert_grid("'metric': 'banks', 'units': 'sum', 'derivative': 1", "0.1 0.2 0.3 0.4");
    assert_grid("'metric': 'windows'", "2 2 2");
}

static void test_a_logarithmic_axis_keeps_every_count_and_resolves_the_small_sizes(void **state)
{
    const struct grid *grid = &load("'metric': 'sizes'")->grid;
    double sum = 0;
    for (size_t bin = 0; bin < grid->bins; bin++)
        sum += grid->values[bin];
    assert_int_equal(sum, LONG_SAMPLES);
    assert_values(grid->end, 3, "1 2 3");
}

static void test_a_long_unmeasured_stretch_stays_blank_between_binned_samples(void **state)
{
    const struct grid *grid = &load("'metric': 'paused'")->grid;
    size_t unknown = 0;
    for (size_t bin = 0; bin < grid->bins; bin++) {
        unknown += isnan(grid->values[bin]) != 0;
        assert_true(isnan(grid->values[bin]) ? grid->end[bin] - grid->begin[bin] == LONG_SAMPLES
                                             : fabs(grid->values[bin] - 3) < 1e-9);
    }
    assert_int_equal(unknown, 1);
}

static void test_unknown_stays_unknown(void **state)
{
    assert_grid("'metric': 'level'", "5 ? 5 8");
    assert_grid("'metric': 'level', 'derivative': 1", "? ? ? 0.03");
}

static void test_rows_sum_by_channel_or_all_together(void **state)
{
    assert_grid("'metric': 'banks', 'units': 'group'", "3 6 9 12 7 14 21 28");
    assert_string_equal(scene->panels[0].row_label, "channel");
    assert_grid("'metric': 'banks', 'units': 'sum'", "10 20 30 40");
    assert_grid("'metric': 'banks', 'units': 'mean'", "2.5 5 7.5 10");
    assert_grid("'metric': 'banks', 'y': {'min': 2, 'max': 3}", "3 6 9 12");
    assert_string_equal(grid_label(&scene->panels[0].grid, 0), "1.0");
}

static void test_histogram_and_scatter(void **state)
{
    assert_grid("'metric': 'level', 'type': 'histogram'", "2 0 0 1");
    const struct grid *grid = &load("'metric': 'total', 'type': 'scatter', 'against': 'level'")->grid;
    assert_values(grid->end, grid->bins, "5 ? 5 8");
    assert_values(grid->values, grid->bins, "1 ? 3 4");
}

static void test_one_sample_in_many_survives_binning_and_can_be_zoomed_to(void **state)
{
    const struct panel *panel = load("'metric': 'spike'");
    assert_true(panel->grid.bins <= 1000);
    assert_true(panel->y.range.max >= 1000);

    panel = try_load("{'x': {'min': 31336, 'max': 31339}, 'subplots': [{'metric': 'spike', 'type': 'bar'}]}");
    assert_values(panel->grid.values, panel->grid.bins, "1 1000 1");
}

static void test_one_scale_across_subplots_leaves_a_chosen_end_alone(void **state)
{
    const struct panel *panels =
        try_load("{'shared_scale': true, 'subplots': [{'metric': 'banks', 'color': {'min': 2}},"
                 "{'metric': 'banks', 'units': 'group'}]}");
    assert_values((double[]){panels[0].color.range.min, panels[0].color.range.max, panels[1].color.range.min}, 3,
                  "2 28 0");
}

static void test_nested_spans_get_lanes_and_keep_their_colour_and_values(void **state)
{
    const struct panel *panel = load("'type': 'spans'");
    assert_int_equal(panel->grid.rows, 3);
    const struct box *inner = &g_array_index(panel->boxes, struct box, 3);
    assert_string_equal(inner->name, "inner");
    assert_int_equal(inner->lane, 2);
    assert_int_equal(inner->color, 0x123456);

    json_decref(scene_probe(scene, 0, 0));
    json_auto_t *probe = scene_probe(scene, panel_x(panel, 200), panel_y(panel, 2.5));
    g_autofree char *text = json_dumps(probe, JSON_COMPACT);
    assert_contains(text, "\"label\":\"category\",\"value\":\"io\"");
    assert_int_equal(load("'metric': 'total'")->launches->len, 2);
}

static void test_lines_combine_their_instructions(void **state)
{
    assert_grid("'type': 'source', 'metric': 'reads'", "? 30 30");
    assert_grid("'type': 'source', 'metric': 'reads', 'combine': 'max', 'file': 'kernel.cu'", "? 20 30");
    assert_grid("'type': 'source', 'metric': 'reads', 'by': 'assembly'", "? 10 20 30");
    /* 120 / 30, and not 60 / 10 + 60 / 20. */
    assert_grid("'type': 'source', 'metric': 'read_bytes', 'per': 'reads'", "? 4 2");
    /* The second and third samples: (1 + 2) * (2 + 3), and 3 * (2 + 3). */
    assert_grid("'type': 'source', 'metric': 'activity', 'during': {'min': 100, 'max': 300}", "? 15 15");
    assert_contains(load("'type': 'source', 'metric': 'reads', 'during': {'min': 100}")->message,
                    "not recorded over time");
}

static void test_a_source_file_is_shown_only_with_its_recorded_hash(void **state)
{
    const char *path = testing_path("kernel.cu");
    g_autofree char *same = code_file_text(dataset->run, path, &err);
    assert_string_equal(same, SOURCE);
    assert_true(g_file_set_contents(path, "private\n", -1, NULL));
    assert_null(code_file_text(dataset->run, path, &err));
    assert_contains(err.text, "has changed");
    assert_true(g_file_set_contents(path, SOURCE, -1, NULL));
}

static void test_mistakes_are_named(void **state)
{
    assert_null(try_load("{'subplots': [{'metric': 'total', 'colour': {}}]}"));
    assert_string_equal(err.text, "figure.subplots[0].colour: unknown key");
    assert_null(try_load("{'subplots': [{'metric': 'total', 'type': 'pie'}]}"));
    assert_contains(err.text, "subplots[0].type: expected one of auto, line");
    assert_null(try_load("{'x': {'min': 2, 'max': 1}, 'subplots': [{'metric': 'total'}]}"));
    assert_string_equal(err.text, "figure.x.max: expected a number above min");
    assert_contains(load("'metric': 'absent'")->message, "has no series \"absent\"");
}

static const char *pick(GRand *random, const char *const *words)
{
    return words[g_rand_int_range(random, 0, (int)g_strv_length((char **)words))];
}

#define PICK(...) pick(random, (const char *[]){__VA_ARGS__, NULL})

static char *random_axis(GRand *random)
{
    return g_strdup_printf("{'min': %s, 'max': %s, 'log': %s}",
                           PICK("null", "null", "-1e100", "-5", "0", "1e-40", "2.5"),
                           PICK("null", "null", "3", "250", "1e18", "1e100"), PICK("null", "false", "true"));
}

static void test_any_description_draws(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 400; round++) {
        g_autofree char *shared = random_axis(random), *x = random_axis(random), *y = random_axis(random),
                        *color = random_axis(random);
        g_autofree char *text = g_strdup_printf(
            "{'width': %s, 'height': %s, 'x': %s, 'font': {'tick': %s}, 'margins': {'left': %s}, 'subplots': "
            "[{'metric': '%s', "
            "'type': '%s', 'units': '%s', 'derivative': %s, 'against': %s, 'by': %s, 'x': %s, 'y': %s, 'color': %s}, "
            "{'metric': 'level'}]}",
            PICK("100", "300"), PICK("100", "300"), shared, PICK("4", "11", "72"), PICK("null", "0", "16000"),
            PICK("total", "level", "banks", "activity", "reads", "sizes", "absent"),
            PICK("auto", "line", "heatmap", "stacked", "bar", "histogram", "scatter", "spans", "source", "ranking"),
            PICK("each", "group", "sum", "mean"), PICK("null", "0", "1", "4"),
            PICK("null", "null", "'level'", "'banks'"), PICK("'line'", "'assembly'"), x, y, color);
        if (!try_load(text))
            fail_msg("%s: %s", text, err.text);
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        if (!output_format_find(PICK("png", "png", "svg", "csv"), &err)->write(scene, 1, bytes, &err))
            fail_msg("%s: %s", text, err.text);
        json_auto_t *probe =
            scene_probe(scene, g_rand_double_range(random, 0, 300), g_rand_double_range(random, 0, 200));
        json_auto_t *geometry = scene_geometry(scene);
        assert_non_null(probe);
        assert_int_equal(json_array_size(geometry), 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_running_total_is_shown_as_its_slope),
        cmocka_unit_test(test_counts_over_uneven_intervals_are_shown_as_rates),
        cmocka_unit_test(test_a_logarithmic_axis_keeps_every_count_and_resolves_the_small_sizes),
        cmocka_unit_test(test_a_long_unmeasured_stretch_stays_blank_between_binned_samples),
        cmocka_unit_test(test_unknown_stays_unknown),
        cmocka_unit_test(test_rows_sum_by_channel_or_all_together),
        cmocka_unit_test(test_histogram_and_scatter),
        cmocka_unit_test(test_one_sample_in_many_survives_binning_and_can_be_zoomed_to),
        cmocka_unit_test(test_one_scale_across_subplots_leaves_a_chosen_end_alone),
        cmocka_unit_test(test_nested_spans_get_lanes_and_keep_their_colour_and_values),
        cmocka_unit_test(test_lines_combine_their_instructions),
        cmocka_unit_test(test_a_source_file_is_shown_only_with_its_recorded_hash),
        cmocka_unit_test(test_mistakes_are_named),
        cmocka_unit_test(test_any_description_draws),
    };
    return cmocka_run_group_tests(tests, make_run, close_run);
}
