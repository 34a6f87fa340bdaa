#include "formats/trace/chart.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_WINDOWS = 2048, MAX_ROWS = 256, CACHE_SLOTS = 1024 };
enum { READS, WRITES, NEW_LINES, HEAT, SERIES_COUNT };

struct row {
    uint64_t number; /* the address over the row's size */
    uint64_t counts[MAX_WINDOWS];
};

struct trace_chart {
    unsigned line_shift, row_shift, window_shift;
    uint64_t accesses;
    uint64_t counts[HEAT][MAX_WINDOWS];
    GHashTable *rows;
    struct row *recent[CACHE_SLOTS];
};

static GHashTable *rows_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
}

struct trace_chart *trace_chart_new(unsigned line_shift)
{
    struct trace_chart *chart = g_new0(struct trace_chart, 1);
    chart->line_shift = chart->row_shift = line_shift;
    chart->rows = rows_new();
    return chart;
}

void trace_chart_free(struct trace_chart *chart)
{
    g_hash_table_unref(chart->rows);
    g_free(chart);
}

static void halve(uint64_t *counts)
{
    for (int window = 0; window < MAX_WINDOWS; window++)
        counts[window] = window < MAX_WINDOWS / 2 ? counts[2 * window] + counts[2 * window + 1] : 0;
}

static void widen_windows(struct trace_chart *chart)
{
    chart->window_shift++;
    for (int series = 0; series < HEAT; series++)
        halve(chart->counts[series]);
    GHashTableIter each;
    g_hash_table_iter_init(&each, chart->rows);
    for (struct row *row; g_hash_table_iter_next(&each, NULL, (void **)&row);)
        halve(row->counts);
}

static struct row *row_in(GHashTable *rows, uint64_t number)
{
    struct row *row = g_hash_table_lookup(rows, &number);
    if (!row) {
        row = g_new0(struct row, 1);
        row->number = number;
        g_hash_table_insert(rows, &row->number, row);
    }
    return row;
}

static void widen_rows(struct trace_chart *chart)
{
    g_autoptr(GHashTable) narrow = chart->rows;
    chart->rows = rows_new();
    chart->row_shift++;
    memset(chart->recent, 0, sizeof chart->recent);
    GHashTableIter each;
    g_hash_table_iter_init(&each, narrow);
    for (const struct row *row; g_hash_table_iter_next(&each, NULL, (void **)&row);) {
        struct row *wide = row_in(chart->rows, row->number / 2);
        for (int window = 0; window < MAX_WINDOWS; window++)
            wide->counts[window] += row->counts[window];
    }
}

void trace_chart_add(struct trace_chart *chart, const struct trace_access *access, unsigned new_lines)
{
    if (chart->accesses >> chart->window_shift == MAX_WINDOWS)
        widen_windows(chart);
    uint64_t window = chart->accesses++ >> chart->window_shift;
    chart->counts[READS][window] += (access->kind & TRACE_READ) != 0;
    chart->counts[WRITES][window] += (access->kind & TRACE_WRITE) != 0;
    chart->counts[NEW_LINES][window] += new_lines;

    uint64_t number = access->address >> chart->row_shift;
    struct row **recent = &chart->recent[number % CACHE_SLOTS];
    if (*recent && (*recent)->number == number) {
        (*recent)->counts[window]++;
        return;
    }
    *recent = row_in(chart->rows, number);
    (*recent)->counts[window]++;
    while (g_hash_table_size(chart->rows) > MAX_ROWS)
        widen_rows(chart);
}

static bool write_windows(const struct trace_chart *chart, struct series_writer **writers, struct error *err)
{
    g_autoptr(GList) rows = g_hash_table_get_values(chart->rows);
    for (const GList *each = rows; each; each = each->next) {
        uint64_t number = ((const struct row *)each->data)->number;
        g_autofree char *name = g_strdup_printf("0x%" PRIx64, number << chart->row_shift);
        series_add_row(writers[HEAT], &(struct series_row){name, (int64_t)MIN(number << chart->row_shift, INT64_MAX)});
    }
    uint64_t lines = 0;
    for (uint64_t window = 0; window << chart->window_shift < chart->accesses; window++) {
        lines += chart->counts[NEW_LINES][window];
        series_set(writers[READS], 0, (double)chart->counts[READS][window]);
        series_set(writers[WRITES], 0, (double)chart->counts[WRITES][window]);
        series_set(writers[NEW_LINES], 0, (double)(lines << chart->line_shift));
        uint32_t number = 0;
        for (const GList *each = rows; each; each = each->next, number++) {
            uint64_t count = ((const struct row *)each->data)->counts[window];
            if (count)
                series_set(writers[HEAT], number, (double)count);
        }
        for (int series = 0; series < SERIES_COUNT; series++) {
            if (!series_advance(writers[series], (int64_t)MIN((window + 1) << chart->window_shift, chart->accesses),
                                err))
                return false;
        }
    }
    return true;
}

bool trace_chart_store(const struct trace_chart *chart, struct run *run, struct error *err)
{
    static const struct series_spec specs[SERIES_COUNT] = {
        [READS] = {"reads", 0, SERIES_AXIS_ACCESSES, SERIES_AMOUNT},
        [WRITES] = {"writes", 0, SERIES_AXIS_ACCESSES, SERIES_AMOUNT},
        [NEW_LINES] = {"accumulated_working_set_bytes", 0, SERIES_AXIS_ACCESSES, SERIES_LEVEL},
        [HEAT] = {"accesses", 0, SERIES_AXIS_ACCESSES, SERIES_AMOUNT, SERIES_UNITS, "address", true},
    };
    struct series_writer *writers[SERIES_COUNT];
    bool ok = series_create_all(run, specs, writers, SERIES_COUNT, err) && write_windows(chart, writers, err);
    return series_finish_all(writers, SERIES_COUNT, ok, err);
}
