/*
 * A series for each tag of the log. Running totals are made to run on: over the wrap of a 32-bit counter, and, for
 * those that restart with each kernel, over the kernels. The latter are also kept as printed, under their log tag.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/gpgpusim/gpgpusim.h"
#include "formats/gpgpusim/tags.h"

enum { BANK_BITS = 20, MAX_INDEX = 1 << BANK_BITS, MAX_COMPONENTS = 1 << 14 };

struct row {
    int64_t position;
    double printed; /* the last value */
    double offset;  /* what makes the printed value the stored one */
};

struct column {
    struct gpgpusim_meaning meaning;
    char *metric;
    bool is_total, is_instructions;
    struct series_writer *writer;
    struct series_writer *printed; /* only for a scalar that restarts with each kernel */
    struct row *rows;
    uint32_t row_count, next_row;
    GHashTable *row_numbers; /* by position */
    uint64_t seen_in_sample;
};

struct gpgpusim_columns {
    struct import *import;
    const GPtrArray *stored;
    GHashTable *variables;
    GPtrArray *all;
    uint64_t sample_number;
    const struct gpgpusim_step *step;
};

static const struct {
    enum series_layout layout;
    const char *row_label;
} shapes[] = {
    [GPGPUSIM_SCALAR] = {SERIES_SCALAR, NULL},          [GPGPUSIM_BY_CORE] = {SERIES_UNITS, "core"},
    [GPGPUSIM_BY_CHANNEL] = {SERIES_UNITS, "channel"},  [GPGPUSIM_BY_BANK] = {SERIES_UNITS, "channel.bank"},
    [GPGPUSIM_STACKED] = {SERIES_STACKED, "component"}, [GPGPUSIM_SPARSE] = {SERIES_POINTS, "row"},
};

static const struct {
    enum series_kind series;
    enum metric_kind metric;
    enum metric_combine combine;
} kinds[] = {
    [GPGPUSIM_INTERVAL] = {SERIES_AMOUNT, METRIC_COUNT, COMBINE_SUM},
    [GPGPUSIM_LEVEL] = {SERIES_LEVEL, METRIC_GAUGE, COMBINE_MEAN},
    [GPGPUSIM_TOTAL] = {SERIES_TOTAL, METRIC_CUMULATIVE, COMBINE_SUM},
    [GPGPUSIM_KERNEL_TOTAL] = {SERIES_TOTAL, METRIC_CUMULATIVE, COMBINE_SUM},
};

struct gpgpusim_columns *gpgpusim_columns_new(struct import *import, const GPtrArray *stored, struct error *err)
{
    GHashTable *variables = gpgpusim_variables(import, err);
    if (!variables)
        return NULL;
    struct gpgpusim_columns *columns = g_new(struct gpgpusim_columns, 1);
    *columns = (struct gpgpusim_columns){import, stored, variables, g_ptr_array_new()};
    return columns;
}

/* An undeclared tag's layout shows in how it is printed. Its kind does not, so it is plotted as it stands. */
static struct gpgpusim_meaning guess_meaning(const struct gpgpusim_sample *sample, const struct gpgpusim_line *line)
{
    uint32_t lines = 0;
    for (uint32_t i = 0; i < sample->line_count; i++)
        lines += sample->lines[i].tag == line->tag;
    struct gpgpusim_meaning meaning = {.tag = line->tag->name,
                                       .metric = line->tag->name,
                                       .layout = line->count == 1 ? GPGPUSIM_SCALAR : GPGPUSIM_BY_CORE,
                                       .kind = GPGPUSIM_LEVEL,
                                       .text = "A metric of this simulator's own; variables.txt can declare it"};
    if (line->has_pairs)
        meaning.layout = GPGPUSIM_SPARSE;
    else if (lines > 1 && (line->count == 2 || line->count == 3))
        meaning.layout = line->count == 2 ? GPGPUSIM_BY_CHANNEL : GPGPUSIM_BY_BANK;
    else if (line->count > 1 && strcasestr(line->tag->name, "breakdown"))
        meaning.layout = GPGPUSIM_STACKED;
    return meaning;
}

static uint32_t remember_row(struct column *column, int64_t position)
{
    uint32_t number = column->row_count++;
    if ((number & (number - 1)) == 0)
        column->rows = g_renew(struct row, column->rows, MAX(2 * number, 1));
    column->rows[number] = (struct row){.position = position};
    g_hash_table_insert(column->row_numbers, GSIZE_TO_POINTER(position), GUINT_TO_POINTER(number));
    return number;
}

/* A total goes on from where the stored one ended; set_value corrects the offset once it sees the printed value. */
static bool resume_column(struct gpgpusim_columns *columns, struct column *column, struct series *series,
                          struct error *err)
{
    struct run *run = columns->import->run;
    struct series_query last = {series->x_end, series->x_end, 1};
    struct series_bins *bins = series_load_rows(run, series, err) ? series_read_bins(run, series, &last, err) : NULL;
    if (!bins)
        return false;
    column->is_total = series->spec.kind == SERIES_TOTAL;
    for (uint32_t row = 0; row < series->row_count; row++) {
        remember_row(column, series->rows[row].position);
        if (bins->totals && bins->bin_count > 0 && !isnan(bins->totals[row]))
            column->rows[row].printed = bins->totals[row];
    }
    series_bins_free(bins);
    return true;
}

static struct series_writer *open_series(struct gpgpusim_columns *columns, const struct gpgpusim_meaning *meaning,
                                         const char *name, struct error *err)
{
    struct run *run = columns->import->run;
    const struct series *series = series_find(columns->stored, name);
    if (series) {
        struct series_writer *writer = series_append(run, series->id, err);
        if (writer && series->x_end < columns->step->x_begin && !series_advance(writer, columns->step->x_begin, err))
            g_clear_pointer(&writer, series_abandon);
        return writer;
    }
    g_autofree char *description = g_strconcat(meaning->text, ".", NULL);
    run_define_metric(run, &(struct metric){name, meaning->unit, kinds[meaning->kind].metric,
                                            kinds[meaning->kind].combine, description});
    bool is_guessed_vector = !meaning->unit && meaning->layout != GPGPUSIM_SCALAR && meaning->layout < GPGPUSIM_BY_BANK;
    struct series_spec spec = {.metric = name,
                               .axis = SERIES_AXIS_CYCLES,
                               .kind = kinds[meaning->kind].series,
                               .layout = shapes[meaning->layout].layout,
                               .row_label = is_guessed_vector ? "unit" : shapes[meaning->layout].row_label,
                               .absent_is_zero = meaning->layout == GPGPUSIM_STACKED,
                               .x_start = columns->step->x_begin};
    return series_create(run, &spec, err);
}

static bool open_printed_series(struct gpgpusim_columns *columns, struct column *column, struct error *err)
{
    struct gpgpusim_meaning meaning = column->meaning;
    g_autofree char *name = meaning.tag == meaning.metric ? g_strconcat(meaning.tag, "_printed", NULL) : NULL;
    g_autofree char *text = g_strdup_printf("%s as the log has it, restarting with each kernel", column->metric);
    meaning.kind = GPGPUSIM_LEVEL;
    meaning.text = text;
    column->printed = open_series(columns, &meaning, name ? name : meaning.tag, err);
    return column->printed;
}

static struct column *add_column(struct gpgpusim_columns *columns, const struct gpgpusim_sample *sample,
                                 const struct gpgpusim_line *line, struct error *err)
{
    g_autofree char *key = g_ascii_strdown(line->tag->name, -1);
    const struct gpgpusim_meaning *meaning = gpgpusim_tag_meaning(key);
    if (!meaning)
        meaning = g_hash_table_lookup(columns->variables, key);
    struct column *column = line->tag->user = g_new0(struct column, 1);
    g_ptr_array_add(columns->all, column);
    column->meaning = meaning ? *meaning : guess_meaning(sample, line);
    /* A fork's tag must not pass for a metric of ours. */
    column->metric = g_strconcat(metric_find(column->meaning.metric) ? "log_" : "", column->meaning.metric, NULL);
    column->is_total = kinds[column->meaning.kind].series == SERIES_TOTAL;
    column->is_instructions = strcmp(key, GPGPUSIM_INSTRUCTIONS_TAG) == 0;
    column->row_numbers = g_hash_table_new(NULL, NULL);

    struct series *series = series_find(columns->stored, column->metric);
    if (series && !resume_column(columns, column, series, err))
        return NULL;
    if (!series && column->meaning.layout == GPGPUSIM_SCALAR)
        remember_row(column, 0);
    if (!(column->writer = open_series(columns, &column->meaning, column->metric, err)))
        return NULL;
    bool restarts = column->meaning.kind == GPGPUSIM_KERNEL_TOTAL && column->meaning.layout == GPGPUSIM_SCALAR;
    return !restarts || open_printed_series(columns, column, err) ? column : NULL;
}

static uint32_t find_row(struct column *column, int64_t position, uint32_t width)
{
    void *number;
    if (g_hash_table_lookup_extended(column->row_numbers, GSIZE_TO_POINTER(position), NULL, &number))
        return GPOINTER_TO_UINT(number);
    g_autofree char *name = NULL;
    if (column->meaning.layout == GPGPUSIM_BY_BANK)
        name = g_strdup_printf("%" PRId64 ".%" PRId64, position / MAX_INDEX, position % MAX_INDEX);
    else if (column->meaning.layout == GPGPUSIM_STACKED)
        name = gpgpusim_component_name(column->metric, (uint32_t)position, width);
    else
        name = g_strdup_printf("%" PRId64, position);
    uint32_t row = series_add_row(column->writer, &(struct series_row){.name = name, .position = position});
    return row == column->row_count ? remember_row(column, position) : row;
}

static inline double run_on(const struct gpgpusim_columns *columns, const struct column *column, struct row *row,
                            double printed)
{
    const struct gpgpusim_step *step = columns->step;
    if (G_UNLIKELY(step->is_stored))
        row->offset += row->printed - printed;
    else if (G_UNLIKELY(step->starts_kernel && column->meaning.kind == GPGPUSIM_KERNEL_TOTAL))
        row->offset = column->is_instructions && !isnan(step->earlier_instructions) ? step->earlier_instructions
                                                                                    : row->offset + row->printed;
    else if (G_UNLIKELY(printed < row->printed - GPGPUSIM_COUNTER_RANGE / 2))
        row->offset += GPGPUSIM_COUNTER_RANGE;
    row->printed = printed;
    return printed + row->offset;
}

/* Rows come in the same order in every sample, so the next one is nearly always the one wanted. */
static inline void set_value(const struct gpgpusim_columns *columns, struct column *column, int64_t position,
                             uint32_t width, double value)
{
    uint32_t row = column->next_row;
    if (G_UNLIKELY(row >= column->row_count || column->rows[row].position != position))
        row = find_row(column, position, width);
    column->next_row = row + 1;
    if (column->is_total && !isnan(value))
        value = run_on(columns, column, &column->rows[row], value);
    if (G_LIKELY(!columns->step->is_stored))
        series_set(column->writer, row, value);
}

static inline bool is_index(double number)
{
    return number >= 0 && number < MAX_INDEX;
}

static inline void set_line(const struct gpgpusim_columns *columns, struct column *column, const double *numbers,
                            uint32_t count)
{
    switch (column->meaning.layout) {
    case GPGPUSIM_BY_BANK:
        if (count == 3 && is_index(numbers[0]) && is_index(numbers[1]))
            set_value(columns, column, (int64_t)numbers[0] * MAX_INDEX + (int64_t)numbers[1], 0, numbers[2]);
        break;
    case GPGPUSIM_BY_CHANNEL:
    case GPGPUSIM_SPARSE:
        for (uint32_t i = 0; i + 1 < count; i += 2) {
            if (fabs(numbers[i]) < 0x1p62)
                set_value(columns, column, (int64_t)numbers[i], 0, numbers[i + 1]);
        }
        break;
    default:
        for (uint32_t i = 0; i < count; i++)
            set_value(columns, column, i, count, numbers[i]);
        if (column->printed && count > 0 && !columns->step->is_stored)
            series_set(column->printed, 0, numbers[0]);
    }
}

static bool advance_column(const struct gpgpusim_columns *columns, struct column *column, struct error *err)
{
    if (column->meaning.layout == GPGPUSIM_STACKED && column->row_count > MAX_COMPONENTS)
        return error_set(err, "%s has more than %d components", column->metric, MAX_COMPONENTS);
    /* A short stacked line is padded with zeros, but a missing one is unknown. */
    bool is_missing = column->seen_in_sample != columns->sample_number;
    for (uint32_t row = 0; is_missing && column->meaning.layout == GPGPUSIM_STACKED && row < column->row_count; row++)
        series_set(column->writer, row, NAN);
    return series_advance(column->writer, columns->step->x_end, err) &&
           (!column->printed || series_advance(column->printed, columns->step->x_end, err));
}

static bool has_a_number(const double *numbers, uint32_t count)
{
    while (count > 0 && isnan(numbers[count - 1]))
        count--;
    return count > 0;
}

bool gpgpusim_columns_add(struct gpgpusim_columns *columns, const struct gpgpusim_sample *sample,
                          const struct gpgpusim_step *step, struct error *err)
{
    columns->step = step;
    columns->sample_number++;
    for (const struct gpgpusim_line *line = sample->lines; line < sample->lines + sample->line_count; line++) {
        struct column *column = line->tag->user;
        const double *numbers = sample->numbers + line->first;
        if (G_UNLIKELY(!column)) {
            if (line->tag->cflog_core >= 0 || !has_a_number(numbers, line->count))
                continue;
            if (!(column = add_column(columns, sample, line, err)))
                return false;
        }
        if (column->seen_in_sample != columns->sample_number)
            column->next_row = 0;
        column->seen_in_sample = columns->sample_number;
        set_line(columns, column, numbers, line->count);
    }
    for (guint i = 0; i < columns->all->len && !step->is_stored; i++) {
        if (!advance_column(columns, columns->all->pdata[i], err))
            return false;
    }
    return true;
}

bool gpgpusim_columns_finish(struct gpgpusim_columns *columns, struct error *err)
{
    if (!columns)
        return true;
    bool ok = true;
    for (guint i = 0; i < columns->all->len; i++) {
        struct column *column = columns->all->pdata[i];
        ok = series_finish(column->writer, err) && ok;
        ok = series_finish(column->printed, err) && ok;
        g_hash_table_unref(column->row_numbers);
        g_free(column->rows);
        g_free(column->metric);
        g_free(column);
    }
    g_ptr_array_unref(columns->all);
    g_hash_table_unref(columns->variables);
    g_free(columns);
    return ok;
}
