#include "cpu/interpret/windows.h"

#include <inttypes.h>
#include <stdio.h>

#include "run/series.h"

enum { MAX_HEAT_ROWS = 256 };
enum { READS, WRITES, WINDOW_SET, ACCUMULATED_SET, HEAT, SERIES_COUNT };

struct chart {
    struct series_writer *writers[SERIES_COUNT];
    unsigned line_shift, row_shift;
    GHashTable *rows; /* numbers plus one, by address >> row_shift */
    uint64_t doublings;
    uint64_t x, lines_before;
};

static const struct cpu_heat_cell *cells_of(const struct record *window, size_t *count)
{
    *count = (window->size - sizeof(struct cpu_window_record)) / sizeof(struct cpu_heat_cell);
    return (const void *)((const struct cpu_window_record *)window->payload + 1);
}

static GHashTable *halve(GHashTable *ranges)
{
    GHashTable *wider = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ranges);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);)
        g_hash_table_add(wider, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(key) / 2));
    g_hash_table_unref(ranges);
    return wider;
}

/* Rows are the narrowest ranges, no narrower than any cell, of which few enough were ever touched. */
static unsigned choose_row_shift(struct cpu_image *const *images, size_t count)
{
    GHashTable *ranges = g_hash_table_new(NULL, NULL);
    unsigned shift = 0;
    for (size_t i = 0; i < count; i++) {
        for (guint j = 0; j < images[i]->windows->len; j++) {
            const struct record *window = &g_array_index(images[i]->windows, struct record, j);
            uint64_t cell_bytes = ((const struct cpu_window_record *)window->payload)->cell_bytes;
            size_t cell_count;
            const struct cpu_heat_cell *cells = cells_of(window, &cell_count);
            for (size_t k = 0; k < cell_count; k++) {
                g_hash_table_add(ranges, GSIZE_TO_POINTER(cells[k].address >> shift));
                for (; shift < 63 && (cell_bytes >> shift > 1 || g_hash_table_size(ranges) > MAX_HEAT_ROWS); shift++)
                    ranges = halve(ranges);
            }
        }
    }
    g_hash_table_unref(ranges);
    return shift;
}

static uint32_t heat_row(struct chart *chart, uint64_t address)
{
    void *key = GSIZE_TO_POINTER(address >> chart->row_shift);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(chart->rows, key));
    if (!number) {
        uint64_t start = address >> chart->row_shift << chart->row_shift;
        char name[sizeof "0x0123456789abcdef"];
        snprintf(name, sizeof name, "0x%" PRIx64, start);
        number = series_add_row(chart->writers[HEAT], &(struct series_row){name, (int64_t)start}) + 1;
        g_hash_table_insert(chart->rows, key, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

/* How often the window has to be doubled to be as long as the last ones. */
static unsigned levels_short(const struct chart *chart, const struct cpu_window_record *window)
{
    return (unsigned)MIN(chart->doublings - window->doublings, 63);
}

static void add_cells(struct chart *chart, const struct record *record)
{
    unsigned level = MIN(levels_short(chart, record->payload), CPU_WINDOW_LEVELS - 1);
    size_t count;
    const struct cpu_heat_cell *cells = cells_of(record, &count);
    for (size_t i = 0; i < count; i++) {
        double bytes = (double)((uint64_t)cells[i].lines[level] << chart->line_shift);
        series_add(chart->writers[HEAT], heat_row(chart, cells[i].address), bytes);
        series_add(chart->writers[WINDOW_SET], 0, bytes);
    }
}

static bool are_joined(const struct chart *chart, const struct cpu_window_record *a, const struct cpu_window_record *b)
{
    return a->index >> levels_short(chart, a) == b->index >> levels_short(chart, b);
}

static bool add_image(struct chart *chart, const struct cpu_image *image, struct error *err)
{
    const struct record *records = (const struct record *)image->windows->data;
    struct cpu_window_record before = {0};
    for (guint i = 0; i < image->windows->len; i++) {
        const struct cpu_window_record *window = records[i].payload;
        add_cells(chart, &records[i]);
        /* No time passes in an empty window, as after --limit. */
        if ((i + 1 < image->windows->len && are_joined(chart, window, records[i + 1].payload)) ||
            window->instructions <= before.instructions || (chart->x + window->instructions) >> 62)
            continue;
        series_set(chart->writers[READS], 0, (double)(window->reads - before.reads));
        series_set(chart->writers[WRITES], 0, (double)(window->writes - before.writes));
        series_add(chart->writers[WINDOW_SET], 0, 0);
        series_set(chart->writers[ACCUMULATED_SET], 0,
                   (double)((chart->lines_before + window->total_lines) << chart->line_shift));
        for (int series = 0; series < SERIES_COUNT; series++)
            if (!series_advance(chart->writers[series], (int64_t)(chart->x + window->instructions), err))
                return false;
        before = *window;
    }
    chart->x += before.instructions;
    chart->lines_before += before.total_lines;
    return true;
}

static uint64_t most_doublings(struct cpu_image *const *images, size_t count)
{
    uint64_t most = 0;
    for (size_t i = 0; i < count; i++) {
        const struct record *records = (const struct record *)images[i]->windows->data;
        for (guint j = 0; j < images[i]->windows->len; j++)
            most = MAX(most, ((const struct cpu_window_record *)records[j].payload)->doublings);
    }
    return most;
}

bool cpu_windows_store(struct run *run, item_id item, struct cpu_image *const *images, size_t count,
                       unsigned line_shift, struct error *err)
{
    static const struct series_spec specs[SERIES_COUNT] = {
        [READS] = {"reads", .kind = SERIES_AMOUNT},
        [WRITES] = {"writes", .kind = SERIES_AMOUNT},
        [WINDOW_SET] = {"working_set_bytes", .kind = SERIES_LEVEL},
        [ACCUMULATED_SET] = {"accumulated_working_set_bytes", .kind = SERIES_LEVEL},
        [HEAT] = {"touched_bytes", .kind = SERIES_LEVEL, SERIES_UNITS, "address", .absent_is_zero = true},
    };
    g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
    struct chart chart = {.line_shift = line_shift, .row_shift = choose_row_shift(images, count), .rows = rows};
    chart.doublings = most_doublings(images, count);
    bool ok = true;
    for (int series = 0; ok && series < SERIES_COUNT; series++) {
        struct series_spec spec = specs[series];
        spec.item = item;
        spec.axis = SERIES_AXIS_INSTRUCTIONS;
        ok = (chart.writers[series] = series_create(run, &spec, err)) != NULL;
    }
    for (size_t i = 0; ok && i < count; i++)
        ok = add_image(&chart, images[i], err);
    for (int series = 0; series < SERIES_COUNT; series++)
        ok = series_finish(chart.writers[series], err) && ok;
    return ok;
}
