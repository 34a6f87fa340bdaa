/* Series against a plain array that holds the same samples. */
#include <math.h>
#include <string.h>
#include <zstd.h>

#include "run/series.h"
#include "support/testing.h"

enum { ROWS = 12 };

struct model {
    struct series_spec spec;
    int samples;
    int64_t *x;              /* x[0] is the start, and x[i + 1] the end of sample i */
    double (*values)[ROWS];  /* as a scan gives them */
    double (*amounts)[ROWS]; /* as bins pool them */
    int scanned;
};

static struct error err;

static struct run *new_run(void)
{
    struct run *run = testing_run();
    run_define_metric(run, &(struct metric){.name = "m"});
    return run;
}

static void write_row(struct model *model, struct series_writer *writer, GRand *random, int sample, int row,
                      double *total)
{
    bool is_total = model->spec.kind == SERIES_TOTAL;
    double *value = &model->values[sample][row];
    double *amount = &model->amounts[sample][row];
    if (!writer || g_rand_int_range(random, 0, ROWS) < row) {
        *amount = model->spec.absent_is_zero ? 0 : NAN;
        *value = *amount + (is_total ? *total : 0);
        return;
    }
    /* Quarters add up exactly, and take the path of numbers that are not whole. */
    *amount = g_rand_int_range(random, -50, 100000) / (row % 3 ? 1.0 : 4.0);
    if (g_rand_int_range(random, 0, 30) == 0)
        *amount = NAN;
    else
        *total += *amount;
    *value = is_total && !isnan(*amount) ? *total : *amount;
    series_set(writer, row, *value);
}

/* Rows appear one by one, steps in x vary, and now and then the writer is closed and opened again. */
static struct series *write_model(struct run *run, struct model *model, GRand *random)
{
    model->x = g_new(int64_t, model->samples + 1);
    model->values = g_malloc_n(model->samples, sizeof *model->values);
    model->amounts = g_malloc_n(model->samples, sizeof *model->amounts);
    model->x[0] = model->spec.x_start;
    struct series_writer *writer = series_create(run, &model->spec, &err);
    double totals[ROWS] = {0};
    int rows = 0;
    for (int sample = 0; sample < model->samples; sample++) {
        while (rows < ROWS && rows * model->samples <= sample * 2 * ROWS)
            series_add_row(writer, &(struct series_row){.name = "row", .position = -rows}), rows++;
        for (int row = ROWS - 1; row >= 0; row--)
            write_row(model, row < rows ? writer : NULL, random, sample, row, &totals[row]);
        model->x[sample + 1] = model->x[sample] + g_rand_int_range(random, 1, sample % 700 < 20 ? 5000 : 10);
        assert_true(series_advance(writer, model->x[sample + 1], &err));
        if (g_rand_int_range(random, 0, model->samples / 5 + 1) == 0) {
            assert_true(series_finish(writer, &err));
            assert_non_null(writer = series_append(run, 1, &err));
        }
    }
    for (; rows < ROWS; rows++)
        series_add_row(writer, &(struct series_row){.name = "row", .position = -rows});
    assert_true(series_finish(writer, &err));
    return series_open(run, 1, &err);
}

static void assert_same(double actual, double expected)
{
    if (actual != expected && !(isnan(actual) && isnan(expected)))
        fail_msg("%.17g is not %.17g", actual, expected);
}

static bool check_sample(void *context, int64_t x_begin, int64_t x_end, const double *values)
{
    struct model *model = context;
    assert_int_equal(x_begin, model->x[model->scanned]);
    assert_int_equal(x_end, model->x[model->scanned + 1]);
    for (int row = 0; row < ROWS; row++)
        assert_same(values[row], model->values[model->scanned][row]);
    model->scanned++;
    return true;
}

static void check_cell(const struct model *model, const struct series_bins *bins, const struct series_query *query,
                       size_t bin, int group, int first)
{
    struct series_cell expected = {.min = NAN, .max = NAN};
    double total = 0;
    for (int row = 0; row < ROWS; row++) {
        if ((query->groups ? query->groups[row] : row) != group)
            continue;
        for (int sample = 0; sample < first + bins->bins[bin].samples; sample++) {
            double amount = model->amounts[sample][row];
            total += isnan(amount) ? 0 : amount;
            if (sample >= first && !isnan(amount))
                expected = (struct series_cell){expected.sum + amount, fmin(expected.min, amount),
                                                fmax(expected.max, amount), expected.count + 1};
        }
    }
    const struct series_cell *cell = &bins->cells[bin * bins->row_count + group];
    assert_same(cell->count, expected.count);
    assert_same(cell->sum, expected.count ? expected.sum : NAN);
    assert_same(cell->min, expected.min);
    assert_same(cell->max, expected.max);
    if (model->spec.kind == SERIES_TOTAL)
        assert_same(bins->totals[bin * bins->row_count + group], expected.count ? total : NAN);
}

static void check_query(struct run *run, const struct series *series, const struct model *model,
                        const struct series_query *query)
{
    int first = 0;
    int end = model->samples;
    while (first < end && model->x[first + 1] <= query->x_from)
        first++;
    while (end > first && model->x[end - 1] >= query->x_to)
        end--;
    struct series_bins *bins = series_read_bins(run, series, query, &err);
    assert_non_null(bins);
    assert_true(bins->bin_count <= query->max_bins);
    if (end - first <= (int)query->max_bins)
        assert_int_equal(bins->bin_count, end - first);
    for (size_t bin = 0; bin < bins->bin_count; bin++) {
        assert_int_equal(bins->bins[bin].x_begin, model->x[first]);
        for (uint32_t group = 0; group < bins->row_count; group++)
            check_cell(model, bins, query, bin, (int)group, first);
        first += (int)bins->bins[bin].samples;
        assert_int_equal(bins->bins[bin].x_end, model->x[first]);
    }
    assert_int_equal(first, end);
    series_bins_free(bins);
}

static void check_model(struct model *model, GRand *random)
{
    static const int32_t groups[ROWS] = {0, 0, 1, 1, 1, SERIES_SKIP_ROW, 2, 2, 0, 1, 2, 2};
    struct run *run = new_run();
    struct series *series = write_model(run, model, random);
    assert_int_equal(series->samples, model->samples);
    assert_true(series_scan(run, series, INT64_MIN, INT64_MAX, check_sample, model, &err));
    assert_int_equal(model->scanned, model->samples);

    check_query(run, series, model, &(struct series_query){INT64_MIN, INT64_MAX, 1});
    for (int i = 0; i < 8; i++) {
        int64_t from = g_rand_int_range(random, -200, (int)series->x_end + 1);
        int64_t width = 1 + (g_rand_int_range(random, 0, (int)series->x_end + 200) >> (i % 4 * 3));
        check_query(
            run, series, model,
            &(struct series_query){from, from + width, g_rand_int_range(random, 1, 30), i % 2 ? groups : NULL, 3});
    }
    series_free(series);
    run_close(run);
    g_free(model->x);
    g_free(model->values);
    g_free(model->amounts);
}

static void test_reads_give_what_was_written(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    static const int lengths[] = {1, 7, 8, 64, 513, 9000};
    for (size_t i = 0; i < G_N_ELEMENTS(lengths) * 4; i++) {
        struct model model = {.samples = lengths[i / 4],
                              .spec = {.metric = "m",
                                       .kind = i % 2 ? SERIES_TOTAL : SERIES_AMOUNT,
                                       .layout = SERIES_UNITS,
                                       .absent_is_zero = i / 2 % 2,
                                       .x_start = -100}};
        check_model(&model, random);
    }
}

static void test_counts_stay_exact_up_to_2_to_the_53(void **state)
{
    struct run *run = new_run();
    struct series_writer *writer = series_create(run, &(struct series_spec){.metric = "m"}, &err);
    for (int sample = 0; sample < 100; sample++) {
        series_add(writer, 0, sample ? 0 : 0x1p53 - 100);
        series_add(writer, 0, 1);
        assert_true(series_advance(writer, sample + 1, &err));
    }
    assert_false(series_advance(writer, 99, &err));
    assert_contains(err.text, "goes back");
    assert_true(series_finish(writer, &err));

    struct series *series = series_open(run, 1, &err);
    struct series_bins *bins = series_read_bins(run, series, &(struct series_query){INT64_MIN, INT64_MAX, 1}, &err);
    assert_same(bins->cells[0].sum, 0x1p53);
    series_bins_free(bins);
    series_free(series);
    run_close(run);
}

static void test_rows_are_ordered_by_position(void **state)
{
    struct series_row rows[] = {{.position = 30}, {.position = -1}, {.position = 7}};
    g_autofree uint32_t *order = series_row_order(&(struct series){.rows = rows, .row_count = 3});
    assert_memory_equal(order, ((uint32_t[]){1, 2, 0}), 3 * sizeof *order);
}

static void replace_tiles(struct run *run, GRand *random)
{
    uint8_t bytes[200];
    uint8_t packed[400];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(g_rand_int(random) >> g_rand_int_range(random, 24, 32));
    size_t size = ZSTD_compress(packed, sizeof packed, bytes, g_rand_int_range(random, 0, sizeof bytes), 1);
    sqlite3_stmt *update = run_statement(run, "UPDATE series_tiles SET data = ?");
    sqlite3_bind_blob(update, 1, packed, (int)size, SQLITE_STATIC);
    run_step(run, update);
}

static void test_damaged_tiles_are_refused_or_read_safely(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    int refused = 0;
    for (int round = 0; round < 200; round++) {
        struct run *run = new_run();
        struct model model = {.samples = 20, .spec = {.metric = "m", .kind = SERIES_TOTAL, .layout = SERIES_UNITS}};
        struct series *series = write_model(run, &model, random);
        replace_tiles(run, random);
        struct series_bins *bins = series_read_bins(run, series, &(struct series_query){0, INT64_MAX, 2}, &err);
        refused += !bins;
        if (!bins)
            assert_contains(err.text, "the series m is damaged");
        series_bins_free(bins);
        series_free(series);
        run_close(run);
        g_free(model.x);
        g_free(model.values);
        g_free(model.amounts);
    }
    assert_true(refused > 0);
}

static void test_a_row_past_the_limit_is_refused(void **state)
{
    struct run *run = new_run();
    struct series_writer *writer =
        series_create(run, &(struct series_spec){.metric = "m", .layout = SERIES_UNITS}, &err);
    for (int row = 0; row < SERIES_MAX_ROWS; row++)
        series_set(writer, series_add_row(writer, &(struct series_row){.name = "row", .position = row}), row);
    assert_true(series_advance(writer, 1, &err));
    series_set(writer, series_add_row(writer, &(struct series_row){.name = "one more"}), 1);
    assert_false(series_advance(writer, 2, &err));
    assert_contains(err.text, "the series m has more than 1048576 rows");
    series_abandon(writer);
    run_close(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reads_give_what_was_written),
        cmocka_unit_test(test_counts_stay_exact_up_to_2_to_the_53),
        cmocka_unit_test(test_rows_are_ordered_by_position),
        cmocka_unit_test(test_a_row_past_the_limit_is_refused),
        cmocka_unit_test(test_damaged_tiles_are_refused_or_read_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
