#include "figure/code_page.h"

#include <inttypes.h>
#include <string.h>

/* A place that the page shows, and the line of the assembly that it stands on, or 0. */
struct shown {
    const struct place *place;
    int assembly_line;
    bool in_source;
};

struct builder {
    struct dataset *dataset;
    const struct code_map *map;
    struct code_page *page;
    GArray *shown;
};

static bool belongs_to_page(const struct place *place, const char *page)
{
    return place->file == page || place->listing == page || place->function == page;
}

/* Returns the line that the instruction goes on. Each function opens with its name. */
static int disassemble(struct code_page *page, const struct place *place, const struct place *before)
{
    if (!before || before->owner != place->owner) {
        g_autofree char *name = g_strdelimit(g_strdup(place->function), "\r\n", ' ');
        g_string_append_printf(page->disassembly, "%s// %s\n", before ? "\n" : "", name);
        page->assembly.count += before ? 2 : 1;
    }
    g_autofree char *code = g_strdelimit(g_strdup(place->code), "\r\n", ' ');
    g_string_append_printf(page->disassembly, "/*%04" PRIx64 "*/  %s\n", (uint64_t)place->position, code);
    return (int)++page->assembly.count;
}

/* The assembly is the whole of each function that has a line in the file, inlined code from other files included. */
static void choose_places(struct builder *builder)
{
    struct code_page *page = builder->page;
    const struct place *places = (const struct place *)builder->map->places->data;
    size_t count = builder->map->places->len;
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        if (places[i].code && belongs_to_page(&places[i], page->name)) {
            g_hash_table_add(owners, GSIZE_TO_POINTER(places[i].owner));
            page->listing = page->listing ? page->listing : places[i].listing;
        }
    }

    const struct place *before = NULL;
    for (const struct place *place = places; place < places + count; place++) {
        struct shown shown = {place, 0, place->file == page->name};
        if (page->listing && place->listing == page->listing) {
            shown.assembly_line = (int)place->position;
            page->assembly.count = MAX(page->assembly.count, (size_t)place->position);
        } else if (!page->listing && place->code && g_hash_table_contains(owners, GSIZE_TO_POINTER(place->owner))) {
            shown.assembly_line = disassemble(page, place, before);
            before = place;
        }
        if (shown.in_source)
            page->source.count = MAX(page->source.count, (size_t)place->line);
        if (shown.in_source && shown.assembly_line)
            g_array_append_vals(page->links, (int[]){shown.assembly_line, place->line}, 2);
        if (shown.in_source || shown.assembly_line)
            g_array_append_val(builder->shown, shown);
    }
    page->has_source = page->source.count > 0;
    page->has_assembly = page->assembly.count > 0;
}

/* The value of one metric at each shown place. */
struct reading {
    double *values;
    const struct metric *metric;
    bool by_source_line; /* a value belongs to the place's whole line, not to its instruction */
};

static void read_stored(struct builder *builder, struct reading *reading)
{
    struct run *run = builder->dataset->run;
    int64_t metric = run_metric_id(run, reading->metric->name);
    for (guint i = 0; i < builder->shown->len; i++) {
        sqlite3_stmt *query = run_statement(
            run, "SELECT value FROM item_values WHERE item = ? AND metric = ? AND typeof(value) != 'text'");
        sqlite3_bind_int64(query, 1, g_array_index(builder->shown, struct shown, i).place->item);
        sqlite3_bind_int64(query, 2, metric);
        if (run_step(run, query))
            reading->values[i] = sqlite3_column_double(query, 0);
        sqlite3_reset(query);
    }
}

static bool read_timed(struct builder *builder, struct series *series, struct interval during, struct reading *reading,
                       struct error *err)
{
    struct run *run = builder->dataset->run;
    if (!series->rows && !series_load_rows(run, series, err))
        return false;
    g_autoptr(GHashTable) index_of_item = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < builder->shown->len; i++)
        g_hash_table_insert(index_of_item, GSIZE_TO_POINTER(g_array_index(builder->shown, struct shown, i).place->item),
                            GUINT_TO_POINTER(i + 1));
    g_autofree int32_t *groups = g_new(int32_t, series->row_count + 1);
    for (uint32_t row = 0; row < series->row_count; row++)
        groups[row] = GPOINTER_TO_INT(g_hash_table_lookup(index_of_item, GSIZE_TO_POINTER(series->rows[row].item))) - 1;

    struct series_query query = series_query_for(during, 1);
    query.groups = groups;
    query.group_count = builder->shown->len;
    struct series_bins *bins = series_read_bins(run, series, &query, err);
    if (!bins)
        return false;
    for (uint32_t i = 0; bins->bin_count && i < bins->row_count; i++) {
        const struct series_cell *cell = &bins->cells[i];
        double value = series->spec.kind == SERIES_LEVEL ? cell->sum / cell->count : cell->sum;
        reading->values[i] = value == 0 && series->spec.absent_is_zero ? NAN : value;
    }
    series_bins_free(bins);
    reading->by_source_line = series->spec.row_label && strstr(series->spec.row_label, "source");
    return true;
}

static bool any_known(const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            return true;
    return false;
}

/* Totals come from the places' own values where they have them, and a range of time from a series. */
static bool read_metric(struct builder *builder, const char *name, struct interval during, struct reading *reading,
                        struct error *err)
{
    struct dataset *dataset = builder->dataset;
    struct series *series = dataset_find_series(dataset, name);
    if (series && !code_map_covers_series(dataset, series))
        series = NULL;
    bool timed = !isnan(during.min) || !isnan(during.max);
    const struct metric *stored = run_metric(dataset->run, name);
    reading->metric = series ? dataset_series_metric(dataset, series) : stored;
    if (!reading->metric)
        return error_set(err, "%s has no metric \"%s\" by line", dataset->name, name);
    if (timed && !series)
        return error_set(err, "\"%s\" was not recorded over time, so a range cannot filter it", name);
    if (stored && !timed)
        read_stored(builder, reading);
    return !series || any_known(reading->values, builder->shown->len) ||
           read_timed(builder, series, during, reading, err);
}

static struct line_values unknown_lines(size_t count)
{
    struct line_values lines = {count, g_new(double, count + 1)};
    for (size_t i = 0; i < count; i++)
        lines.at[i] = NAN;
    return lines;
}

/* A line's own item, where the run has one, knows better than its instructions: working sets do not add up. */
static void combine_lines(const struct builder *builder, const struct reading *reading, enum metric_combine mode,
                          struct line_values *source, struct line_values *assembly)
{
    const struct shown *shown = (const struct shown *)builder->shown->data;
    bool lines_have_own = false;
    for (guint i = 0; i < builder->shown->len; i++)
        lines_have_own |= !shown[i].place->code && !isnan(reading->values[i]);

    g_autofree size_t *counts = g_new0(size_t, source->count + 1);
    for (guint i = 0; i < builder->shown->len; i++) {
        double value = reading->values[i];
        if (isnan(value))
            continue;
        if (shown[i].assembly_line && !reading->by_source_line) {
            double *own = &assembly->at[shown[i].assembly_line - 1];
            *own = isnan(*own) ? value : *own + value;
        }
        if (!shown[i].in_source || (lines_have_own && shown[i].place->code))
            continue;
        double *line = &source->at[shown[i].place->line - 1];
        size_t count = ++counts[shown[i].place->line - 1];
        if (count == 1)
            *line = value;
        else if (mode == COMBINE_MAX)
            *line = fmax(*line, value);
        else
            *line += mode == COMBINE_MEAN ? (value - *line) / (double)count : value;
    }
}

struct term {
    struct line_values source, assembly;
    const char *unit;
};

/* Sets `*mode` to the metric's own way of combining if it is COMBINE_NONE. The caller frees the term in any case. */
static bool load_term(struct builder *builder, const char *name, struct interval during, enum metric_combine *mode,
                      struct term *term, struct error *err)
{
    *term = (struct term){unknown_lines(builder->page->source.count), unknown_lines(builder->page->assembly.count)};
    struct reading reading = {unknown_lines(builder->shown->len).at};
    bool ok = read_metric(builder, name, during, &reading, err);
    if (ok) {
        if (*mode == COMBINE_NONE)
            *mode = reading.metric->combine == COMBINE_NONE ? COMBINE_MAX : reading.metric->combine;
        combine_lines(builder, &reading, *mode, &term->source, &term->assembly);
        term->unit = reading.metric->unit;
    }
    g_free(reading.values);
    return ok;
}

static void divide(struct line_values *lines, const struct line_values *divisors, double scale)
{
    for (size_t i = 0; i < lines->count; i++)
        lines->at[i] = divisors->at[i] != 0 ? scale * lines->at[i] / divisors->at[i] : NAN;
}

/* A ratio, whether the user's or the catalogue's, divides after combining: a line's ratio is not a sum of ratios. */
static bool load_values(struct builder *builder, const struct subplot *subplot, struct error *err)
{
    struct code_page *page = builder->page;
    const struct metric *ratio = metric_find(subplot->metric);
    if (ratio && !ratio->numerator)
        ratio = NULL;
    if (ratio && subplot->per)
        return error_set(err, "\"%s\" is a ratio already, and cannot be divided again", subplot->metric);

    struct term term = {0}, divisor = {0};
    const char *per = ratio ? ratio->denominator : subplot->per;
    bool ok =
        load_term(builder, ratio ? ratio->numerator : subplot->metric, subplot->during, &page->combine, &term, err);
    ok = ok && (!per || load_term(builder, per, subplot->during, &page->per_combine, &divisor, err));
    if (ok && per) {
        double scale = ratio && ratio->scale != 0 ? ratio->scale : 1;
        divide(&term.source, &divisor.source, scale);
        divide(&term.assembly, &divisor.assembly, scale);
        term.unit = ratio ? ratio->unit : "";
    }
    page->source = term.source;
    page->assembly = term.assembly;
    page->unit = term.unit;
    g_free(divisor.source.at);
    g_free(divisor.assembly.at);
    return ok;
}

struct code_page *code_page_load(struct dataset *dataset, const struct subplot *subplot, struct error *err)
{
    const struct code_map *map = dataset_code_map(dataset);
    const char *name = code_map_find_page(map, subplot->file);
    if (!name) {
        error_format(err, "%s has no values for the lines of %s", dataset->name,
                     subplot->file ? subplot->file : "any file");
        return NULL;
    }
    struct code_page *page = g_new(struct code_page, 1);
    *page = (struct code_page){.name = name,
                               .disassembly = g_string_new(NULL),
                               .links = g_array_new(FALSE, FALSE, sizeof(int)),
                               .combine = subplot->combine,
                               .per_combine = subplot->per_combine};
    g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(struct shown));
    struct builder builder = {dataset, map, page, shown};
    choose_places(&builder);
    if (load_values(&builder, subplot, err))
        return page;
    code_page_free(page);
    return NULL;
}

void code_page_free(struct code_page *page)
{
    g_string_free(page->disassembly, TRUE);
    g_array_unref(page->links);
    g_free(page->source.at);
    g_free(page->assembly.at);
    g_free(page);
}
