#include "figure/dataset.h"

#include <string.h>

#include "export/export.h"
#include "figure/code_map.h"
#include "figure/timeline.h"

const char *column_text(GStringChunk *texts, sqlite3_stmt *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query, column);
    if (!text || g_utf8_validate(text, -1, NULL))
        return text ? g_string_chunk_insert_const(texts, text) : NULL;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_string_chunk_insert_const(texts, valid);
}

static void name_series(struct dataset *dataset)
{
    g_autoptr(GHashTable) uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < dataset->series->len; i++) {
        char *name = export_series_name(dataset->run, g_ptr_array_index(dataset->series, i));
        guint use = GPOINTER_TO_UINT(g_hash_table_lookup(uses, name)) + 1;
        g_ptr_array_add(dataset->series_names, use == 1 ? g_strdup(name) : g_strdup_printf("%s #%u", name, use));
        g_hash_table_insert(uses, name, GUINT_TO_POINTER(use));
    }
}

void dataset_release(struct dataset *dataset)
{
    sqlite3 *db = run_db(dataset->run);
    for (sqlite3_stmt *query = NULL; (query = sqlite3_next_stmt(db, query));)
        sqlite3_reset(query);
    /* A transaction takes no lock until its first read. */
    sqlite3_exec(db, sqlite3_get_autocommit(db) ? "BEGIN" : "ROLLBACK; BEGIN", NULL, NULL, NULL);
}

struct dataset *dataset_open(const char *path, const char *name, struct error *err)
{
    struct run *run = run_open(path, err);
    GPtrArray *series = run ? series_list(run, err) : NULL;
    if (!series) {
        run_close(run);
        return NULL;
    }
    struct dataset *dataset = g_new(struct dataset, 1);
    *dataset = (struct dataset){
        .run = run,
        .name = name ? g_utf8_make_valid(name, -1) : g_filename_display_basename(path),
        .series = series,
        .series_names = g_ptr_array_new_with_free_func(g_free),
    };
    dataset_release(dataset);
    name_series(dataset);
    dataset_release(dataset);
    return dataset;
}

void dataset_close(struct dataset *dataset)
{
    if (!dataset)
        return;
    g_clear_pointer(&dataset->timeline, timeline_free);
    g_clear_pointer(&dataset->code_map, code_map_free);
    g_ptr_array_unref(dataset->series_names);
    g_ptr_array_unref(dataset->series);
    run_close(dataset->run);
    g_free(dataset->name);
    g_free(dataset);
}

struct series *dataset_find_series(struct dataset *dataset, const char *name)
{
    struct series *nearest = NULL;
    for (guint i = dataset->series->len; i-- > 0;) {
        struct series *series = g_ptr_array_index(dataset->series, i);
        const char *own_name = g_ptr_array_index(dataset->series_names, i);
        if (strcmp(own_name, name) == 0)
            return series;
        if (g_ascii_strcasecmp(own_name, name) == 0 || series_is_named(series, name))
            nearest = series;
    }
    return nearest;
}

const char *dataset_series_name(const struct dataset *dataset, const struct series *series)
{
    guint index = 0;
    g_ptr_array_find(dataset->series, series, &index);
    return g_ptr_array_index(dataset->series_names, index);
}

const struct metric *dataset_series_metric(struct dataset *dataset, const struct series *series)
{
    static const struct metric undescribed = {.name = "", .unit = "", .description = ""};
    const struct metric *metric = run_metric(dataset->run, series->spec.metric);
    return metric ? metric : &undescribed;
}

const struct timeline *dataset_timeline(struct dataset *dataset)
{
    if (!dataset->timeline)
        dataset->timeline = timeline_load(dataset->run);
    return dataset->timeline;
}

const struct code_map *dataset_code_map(struct dataset *dataset)
{
    if (!dataset->code_map)
        dataset->code_map = code_map_load(dataset->run);
    return dataset->code_map;
}

struct series_query series_query_for(struct interval range, uint32_t max_bins)
{
    /* The largest magnitude that converts to int64_t safely. */
    const double limit = 0x1p62;
    range = interval_or(range, (struct interval){-limit, limit});
    return (struct series_query){.x_from = (int64_t)floor(CLAMP(range.min, -limit, limit)),
                                 .x_to = (int64_t)ceil(CLAMP(range.max, -limit, limit)),
                                 .max_bins = MAX(max_bins, 1)};
}
