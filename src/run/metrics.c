/* The metrics table, through which a run file describes its own numbers. */
#include <string.h>

#include "run/run_internal.h"

#define COLUMNS "SELECT id, name, unit, kind, combine, description FROM metrics "

struct stored_metric {
    struct metric metric;
    int64_t id;
};

static const char *interned_column(struct run *run, sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    return g_string_chunk_insert_const(run->metric_texts, valid);
}

static int index_of(const char *const *names, const char *name, int otherwise)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return otherwise;
}

static struct stored_metric *load(struct run *run, sqlite3_stmt *query)
{
    if (!run_step(run, query))
        return NULL;
    const char *name = interned_column(run, query, 1);
    struct stored_metric *stored = g_hash_table_lookup(run->metrics_by_name, name);
    if (!stored) {
        const struct metric *known = metric_find(name);
        stored = g_new(struct stored_metric, 1);
        stored->id = sqlite3_column_int64(query, 0);
        stored->metric = (struct metric){
            .name = name,
            .unit = interned_column(run, query, 2),
            .kind = index_of(metric_kind_names, interned_column(run, query, 3), METRIC_GAUGE),
            .combine = index_of(metric_combine_names, interned_column(run, query, 4), COMBINE_NONE),
            .description = interned_column(run, query, 5),
            .headline = known && known->headline,
            .ranks = known && known->ranks,
        };
        g_hash_table_insert(run->metrics_by_name, (char *)name, stored);
        g_hash_table_insert(run->metrics_by_id, &stored->id, stored);
    }
    sqlite3_reset(query);
    return stored;
}

static struct stored_metric *find(struct run *run, const char *name)
{
    struct stored_metric *stored = g_hash_table_lookup(run->metrics_by_name, name);
    if (stored)
        return stored;
    sqlite3_stmt *query = run_statement(run, COLUMNS "WHERE name = ?");
    run_bind_text(query, 1, name);
    return load(run, query);
}

void run_define_metric(struct run *run, const struct metric *metric)
{
    sqlite3_stmt *insert = run_statement(run, "INSERT OR IGNORE INTO metrics VALUES (NULL, ?, ?, ?, ?, ?)");
    run_bind_text(insert, 1, metric->name);
    run_bind_text(insert, 2, metric->unit ? metric->unit : "");
    run_bind_text(insert, 3, metric_kind_names[metric->kind]);
    run_bind_text(insert, 4, metric_combine_names[metric->combine]);
    run_bind_text(insert, 5, metric->description ? metric->description : "");
    run_step(run, insert);
}

int64_t run_metric_id(struct run *run, const char *name)
{
    struct stored_metric **recent = &run->recent_metrics[(uintptr_t)name % RUN_RECENT_METRICS];
    if (*recent && strcmp((*recent)->metric.name, name) == 0)
        return (*recent)->id;
    struct stored_metric *stored = find(run, name);
    if (!stored && metric_find(name)) {
        run_define_metric(run, metric_find(name));
        stored = find(run, name);
    }
    if (!stored)
        run_fail(run, "the metric '%s' is not in the catalogue", name);
    *recent = stored;
    return stored ? stored->id : 0;
}

const struct metric *run_metric(struct run *run, const char *name)
{
    struct stored_metric *stored = find(run, name);
    return stored ? &stored->metric : NULL;
}

const struct metric *run_metric_by_id(struct run *run, int64_t id)
{
    struct stored_metric *stored = g_hash_table_lookup(run->metrics_by_id, &id);
    if (!stored) {
        sqlite3_stmt *query = run_statement(run, COLUMNS "WHERE id = ?");
        sqlite3_bind_int64(query, 1, id);
        stored = load(run, query);
    }
    return stored ? &stored->metric : NULL;
}
