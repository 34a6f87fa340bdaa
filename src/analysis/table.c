#include "analysis/table.h"

#include <glib.h>
#include <math.h>
#include <stdckdint.h>
#include <string.h>

/* Each query of rows gives the item's id, and then the label columns of its shape. */
struct shape {
    const char *test; /* gives a row if the kind has this shape */
    const char *rows;
    const char *labels[6];
};

#define FIRST_OF_KIND "(SELECT min(id) FROM items WHERE kind = ?1)"
#define ITEMS "FROM items i LEFT JOIN items p ON p.id = i.parent "
#define HAS_NUMBERS "(EXISTS (SELECT 1 FROM value_rows WHERE item = i.id AND known) OR i.id IN (SELECT item FROM gaps))"

static const struct shape combined_lines = {
    "SELECT 1 WHERE ?1 = 'line' AND " FIRST_OF_KIND " IS NULL",
    "SELECT i.id, coalesce(f.path || ':' || s.line, '(no line)'), f.path, s.line FROM sites s "
    "JOIN items i ON i.id = s.item LEFT JOIN files f ON f.id = s.file WHERE ?1 NOT NULL AND " HAS_NUMBERS
    " ORDER BY f.path, s.line",
    {"name", "file", "line"},
};

static const struct shape *const shapes[] = {
    &combined_lines,
    &(const struct shape){
        "SELECT 1 FROM sites WHERE item = " FIRST_OF_KIND,
        "SELECT i.id, i.name, p.name, s.position, f.path, s.line " ITEMS "LEFT JOIN sites s ON s.item = i.id "
        "LEFT JOIN files f ON f.id = s.file WHERE i.kind = ? AND " HAS_NUMBERS " ORDER BY i.id",
        {"name", "owner", "position", "file", "line"},
    },
    &(const struct shape){
        "SELECT 1 FROM spans WHERE item = " FIRST_OF_KIND,
        "SELECT i.id, coalesce(i.name, p.name), t.name, s.start, s.stop " ITEMS "LEFT JOIN spans s ON s.item = i.id "
        "LEFT JOIN tracks t ON t.id = s.track WHERE i.kind = ? ORDER BY i.id",
        {"name", "track", "start", "stop"},
    },
    &(const struct shape){
        "SELECT ?",
        "SELECT i.id, coalesce(i.name, p.name) " ITEMS "WHERE i.kind = ? ORDER BY i.id",
        {"name"},
    },
};

struct column {
    const struct metric *metric;
    int numerator, denominator; /* columns, for a ratio */
    int64_t combined;           /* how many values went into the current row */
};

struct table {
    struct run *run;
    const struct shape *shape;
    sqlite3_stmt *rows;
    bool pending; /* `rows` stands on a row that was not yet returned */
    GArray *columns;
    GHashTable *column_of_metric; /* id -> column */
    size_t label_count, stored_end, ratio_end;
    GHashTable *incomplete; /* the items with a gap in or under them */
    struct value *row;
    GStringChunk *texts;
};

static struct column *column_at(const struct table *table, size_t index)
{
    return &g_array_index(table->columns, struct column, index);
}

static void add_column(struct table *table, struct column column)
{
    g_array_append_val(table->columns, column);
}

static const struct shape *shape_of(struct run *run, const char *kind)
{
    for (size_t i = 0;; i++) {
        sqlite3_stmt *test = run_statement(run, shapes[i]->test);
        sqlite3_bind_text(test, 1, kind, -1, SQLITE_TRANSIENT);
        bool fits = run_step(run, test);
        sqlite3_reset(test);
        if (fits || i + 1 == G_N_ELEMENTS(shapes))
            return shapes[i];
    }
}

static void add_stored_columns(struct table *table, const char *kind)
{
    g_autoptr(GArray) metrics = run_metrics_of_kind(table->run, kind);
    for (guint i = 0; i < metrics->len; i++) {
        int64_t id = g_array_index(metrics, int64_t, i);
        const struct metric *metric = run_metric_by_id(table->run, id);
        if (!metric || (table->shape == &combined_lines && metric->combine == COMBINE_NONE))
            continue;
        g_hash_table_insert(table->column_of_metric, GSIZE_TO_POINTER(id), GSIZE_TO_POINTER(table->columns->len));
        add_column(table, (struct column){metric});
    }
}

/* Unlike table_find, it takes no short name. */
static int find_exactly(const struct table *table, const char *metric)
{
    int column = table_find(table, metric);
    return column >= 0 && strcmp(table_column(table, column)->name, metric) == 0 ? column : -1;
}

static void add_ratio_columns(struct table *table)
{
    for (size_t i = table->label_count; i < table->stored_end; i++) {
        const char *name = column_at(table, i)->metric->name;
        int group = metric_group_length(name);
        for (const struct metric *entry = metric_catalogue(); entry->name; entry++) {
            if (!entry->numerator || strcmp(entry->numerator, name + group) != 0)
                continue;
            g_autofree char *ratio_name = g_strdup_printf("%.*s%s", group, name, entry->name);
            const struct metric *ratio = metric_find(ratio_name);
            int denominator = ratio && ratio->denominator ? find_exactly(table, ratio->denominator) : -1;
            if (denominator >= 0 && find_exactly(table, ratio_name) < 0)
                add_column(table, (struct column){ratio, (int)i, denominator});
        }
    }
}

static void find_incomplete(struct table *table, const char *kind)
{
    sqlite3_stmt *query = run_statement(
        table->run,
        "WITH RECURSIVE up(id) AS (SELECT item FROM gaps UNION SELECT parent FROM items JOIN up USING (id)) "
        "SELECT id FROM up JOIN items USING (id) WHERE kind = ?");
    sqlite3_bind_text(query, 1, kind, -1, SQLITE_TRANSIENT);
    while (run_step(table->run, query))
        g_hash_table_add(table->incomplete, GSIZE_TO_POINTER(sqlite3_column_int64(query, 0)));
}

struct table *table_open(struct run *run, const char *kind)
{
    struct table *table = g_new(struct table, 1);
    *table = (struct table){
        .run = run,
        .shape = shape_of(run, kind),
        .columns = g_array_new(FALSE, FALSE, sizeof(struct column)),
        .column_of_metric = g_hash_table_new(NULL, NULL),
        .incomplete = g_hash_table_new(NULL, NULL),
        .texts = g_string_chunk_new(256),
    };
    const char *stored_kind = table->shape == &combined_lines ? "instruction" : kind;
    for (const char *const *label = table->shape->labels; *label; label++)
        add_column(table, (struct column){metric_find(*label)});
    table->label_count = table->columns->len;
    add_stored_columns(table, stored_kind);
    table->stored_end = table->columns->len;
    add_ratio_columns(table);
    table->ratio_end = table->columns->len;
    find_incomplete(table, stored_kind);
    if (g_hash_table_size(table->incomplete))
        add_column(table, (struct column){metric_find("complete")});
    table->row = g_new(struct value, table->columns->len);

    /* Not from the run's cache: two tables may be open at once. */
    table->rows = run_prepare(run, table->shape->rows);
    sqlite3_bind_text(table->rows, 1, kind, -1, SQLITE_TRANSIENT);
    table->pending = run_step(run, table->rows);
    return table;
}

void table_close(struct table *table)
{
    sqlite3_finalize(table->rows);
    g_array_unref(table->columns);
    g_hash_table_unref(table->column_of_metric);
    g_hash_table_unref(table->incomplete);
    g_string_chunk_free(table->texts);
    g_free(table->row);
    g_free(table);
}

size_t table_width(const struct table *table)
{
    return table->columns->len;
}

const struct metric *table_column(const struct table *table, size_t column)
{
    return column_at(table, column)->metric;
}

const char *table_short_name(const char *metric)
{
    for (const char *const *prefix = (const char *[]){METRIC_COUNTER_PREFIX, "global.", NULL}; *prefix; prefix++)
        if (g_str_has_prefix(metric, *prefix))
            return metric + strlen(*prefix);
    return metric;
}

int table_find(const struct table *table, const char *metric)
{
    int by_short_name = -1;
    for (size_t i = 0; i < table_width(table); i++) {
        const char *name = table_column(table, i)->name;
        if (strcmp(name, metric) == 0)
            return (int)i;
        if (strcmp(table_short_name(name), metric) == 0)
            by_short_name = (int)i;
    }
    return by_short_name;
}

static struct value real_value(double real)
{
    return isfinite(real) ? (struct value){VALUE_REAL, .real = real} : (struct value){VALUE_UNKNOWN};
}

static const char *keep_text(struct table *table, const char *text)
{
    g_autofree char *repaired = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    return g_string_chunk_insert(table->texts, repaired ? repaired : text);
}

static struct value read_value(struct table *table, sqlite3_value *stored)
{
    switch (sqlite3_value_type(stored)) {
    case SQLITE_INTEGER:
        return (struct value){VALUE_INT, .integer = sqlite3_value_int64(stored)};
    case SQLITE_FLOAT:
        return real_value(sqlite3_value_double(stored));
    case SQLITE_TEXT:
        return (struct value){VALUE_TEXT, .text = keep_text(table, (const char *)sqlite3_value_text(stored))};
    default:
        return (struct value){VALUE_UNKNOWN};
    }
}

static void combine(struct value *into, struct column *column, struct value value)
{
    int64_t sum;
    double before = value_number(*into), added = value_number(value);
    if (column->combined++ == 0)
        *into = value;
    else if (column->metric->combine == COMBINE_MAX)
        *into = added > before ? value : *into;
    else if (column->metric->combine == COMBINE_MEAN)
        *into = real_value(before + (added - before) / (double)column->combined);
    else if (into->type == VALUE_INT && value.type == VALUE_INT && !ckd_add(&sum, into->integer, value.integer))
        into->integer = sum;
    else
        *into = real_value(before + added);
}

static void add_value(void *context, int64_t metric, sqlite3_value *stored)
{
    struct table *table = context;
    size_t index = GPOINTER_TO_SIZE(g_hash_table_lookup(table->column_of_metric, GSIZE_TO_POINTER(metric)));
    if (index)
        combine(&table->row[index], column_at(table, index), read_value(table, stored));
}

static void add_item_values(struct table *table, item_id item)
{
    run_visit_values(table->run, item, add_value, table);
    if (g_hash_table_contains(table->incomplete, GSIZE_TO_POINTER(item)))
        table->row[table->ratio_end].integer = 0;
}

static bool continues_row(const struct table *table)
{
    return table->pending && table->shape == &combined_lines && table->row[0].type == VALUE_TEXT &&
           g_strcmp0(table->row[0].text, (const char *)sqlite3_column_text(table->rows, 1)) == 0;
}

const struct value *table_next(struct table *table)
{
    if (!table->pending)
        return NULL;
    g_string_chunk_clear(table->texts);
    for (size_t i = 0; i < table_width(table); i++) {
        column_at(table, i)->combined = 0;
        if (i < table->label_count)
            table->row[i] = read_value(table, sqlite3_column_value(table->rows, (int)i + 1));
        else
            table->row[i] = (struct value){i < table->ratio_end ? VALUE_UNKNOWN : VALUE_INT, .integer = 1};
    }
    do {
        add_item_values(table, sqlite3_column_int64(table->rows, 0));
        table->pending = run_step(table->run, table->rows);
    } while (continues_row(table));

    for (size_t i = table->stored_end; i < table->ratio_end; i++) {
        const struct column *column = column_at(table, i);
        double scale = column->metric->scale ? column->metric->scale : 1;
        table->row[i] = real_value(scale * value_number(table->row[column->numerator]) /
                                   value_number(table->row[column->denominator]));
    }
    return table->row;
}

size_t table_skip_rest(struct table *table)
{
    size_t count = 0;
    for (; table->pending; table->pending = run_step(table->run, table->rows))
        count++;
    return count;
}

char **table_kinds(struct run *run)
{
    GPtrArray *kinds = g_ptr_array_new();
    /* DISTINCT would read the whole index, where this hops from one kind to the next. */
    sqlite3_stmt *query = run_statement(
        run, "WITH RECURSIVE kinds(found) AS (SELECT min(kind) FROM items UNION SELECT (SELECT min(kind) FROM items "
             "WHERE kind > found) FROM kinds) SELECT found FROM kinds WHERE found != 'run' UNION "
             "SELECT 'line' WHERE EXISTS (SELECT 1 FROM sites WHERE line NOT NULL)");
    while (run_step(run, query))
        g_ptr_array_add(kinds, g_utf8_make_valid((const char *)sqlite3_column_text(query, 0), -1));
    g_ptr_array_add(kinds, NULL);
    return (char **)g_ptr_array_free(kinds, FALSE);
}
