/* One rank's run into the merged one. */
#include <inttypes.h>
#include <string.h>

#include "merge/merger.h"

static const char *const kinds_kept_by_rank[] = {"kernel", "function", "level", "range", NULL};
static const char *const kinds_only_pooled[] = {"instruction", "line",  "call_site", "transfer",
                                                "stall",       "event", "config",    NULL};

/* What an item of the rank has become. Either may be 0. */
struct place {
    item_id original, pooled, own;
    bool is_new;
};

struct copier {
    struct run *out, *in;
    struct merge_pool *pool;
    struct merge_rank *rank;
    GArray *places;              /* by rising `original` */
    GHashTable *metrics, *files; /* the merged run's ids, by the rank's */
};

static int64_t mapped(GHashTable *ids, int64_t id)
{
    return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(ids, GSIZE_TO_POINTER(id)));
}

static int compare_places(const void *a, const void *b)
{
    item_id x = ((const struct place *)a)->original, y = ((const struct place *)b)->original;
    return (x > y) - (x < y);
}

/* Ids seldom have holes, so the first guess is mostly right. */
static struct place place_of(const struct copier *copier, item_id item)
{
    const struct place *places = (struct place *)copier->places->data;
    if (item > 0 && item <= copier->places->len && places[item - 1].original == item)
        return places[item - 1];
    const struct place *place =
        bsearch(&(struct place){item}, places, copier->places->len, sizeof *places, compare_places);
    return place ? *place : (struct place){0};
}

static const char *text_at(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

static void copy_metrics(struct copier *copier)
{
    sqlite3_stmt *query = run_statement(copier->in, "SELECT id FROM metrics ORDER BY id");
    while (run_step(copier->in, query)) {
        int64_t id = sqlite3_column_int64(query, 0);
        const struct metric *metric = run_metric_by_id(copier->in, id);
        if (!metric)
            continue;
        if (!run_metric(copier->out, metric->name))
            run_define_metric(copier->out, metric);
        g_hash_table_insert(copier->metrics, GSIZE_TO_POINTER(id),
                            GSIZE_TO_POINTER(run_metric_id(copier->out, metric->name)));
    }
}

static void copy_files(struct copier *copier)
{
    sqlite3_stmt *query = run_statement(copier->in, "SELECT id, path, sha256, text FROM files WHERE path NOT NULL");
    while (run_step(copier->in, query)) {
        int64_t id = run_add_file(copier->out, text_at(query, 1), (const char *)sqlite3_column_text(query, 2),
                                  (const char *)sqlite3_column_text(query, 3));
        g_hash_table_insert(copier->files, GSIZE_TO_POINTER(sqlite3_column_int64(query, 0)), GSIZE_TO_POINTER(id));
    }
}

enum { ITEM_ID, ITEM_KIND, ITEM_PARENT, ITEM_NAME, ITEM_POSITION, ITEM_FILE, ITEM_LINE };

static struct place copy_item(const struct copier *copier, sqlite3_stmt *row)
{
    const char *kind = text_at(row, ITEM_KIND);
    const char *name = (const char *)sqlite3_column_text(row, ITEM_NAME);
    struct place parent = place_of(copier, sqlite3_column_int64(row, ITEM_PARENT));
    struct place place = {sqlite3_column_int64(row, ITEM_ID)};
    bool is_kept_by_rank = g_strv_contains(kinds_kept_by_rank, kind);
    if (parent.pooled && (is_kept_by_rank || g_strv_contains(kinds_only_pooled, kind))) {
        place.pooled = merge_pool_item(copier->pool, kind, parent.pooled, name,
                                       sqlite3_column_int64(row, ITEM_POSITION), &place.is_new);
        g_autofree char *own_kind = is_kept_by_rank ? g_strconcat("rank_", kind, NULL) : NULL;
        place.own = own_kind ? run_add_item(copier->out, own_kind, copier->rank->item, name) : 0;
    } else {
        item_id owner = parent.pooled > RUN_TOTALS ? parent.pooled : parent.own ? parent.own : copier->rank->item;
        place.own = run_add_item(copier->out, kind, owner, name);
    }
    if (sqlite3_column_type(row, ITEM_POSITION) != SQLITE_NULL && (place.is_new || !place.pooled))
        run_set_site(copier->out, place.pooled ? place.pooled : place.own,
                     (uint64_t)sqlite3_column_int64(row, ITEM_POSITION),
                     mapped(copier->files, sqlite3_column_int64(row, ITEM_FILE)), sqlite3_column_int(row, ITEM_LINE));
    if (place.own)
        run_set_int(copier->out, place.own, "rank", copier->rank->number);
    return place;
}

struct value_copier {
    const struct copier *copier;
    struct place place;
    int64_t rank_metric;
};

static void copy_value(void *context, int64_t their_metric, sqlite3_value *value)
{
    const struct value_copier *to = context;
    const struct copier *copier = to->copier;
    int64_t metric = mapped(copier->metrics, their_metric);
    if (!metric)
        return;
    if (to->place.own && metric != to->rank_metric)
        run_set_value(copier->out, to->place.own, metric, value);
    if (to->place.pooled && sqlite3_value_type(value) != SQLITE_TEXT)
        merge_pool_add(copier->pool, to->place.pooled, metric, sqlite3_value_double(value), copier->rank->number);
    else if (to->place.pooled && to->place.is_new)
        run_set_value(copier->out, to->place.pooled, metric, value);
}

static void copy_values(const struct copier *copier, struct place place)
{
    struct value_copier to = {copier, place, run_metric_id(copier->out, "rank")};
    run_visit_values(copier->in, place.original, copy_value, &to);
}

static void copy_items(struct copier *copier)
{
    struct place totals = {RUN_TOTALS, RUN_TOTALS, copier->rank->item, true};
    g_array_append_val(copier->places, totals);
    copy_values(copier, totals);
    sqlite3_stmt *query =
        run_statement(copier->in, "SELECT id, kind, parent, name, position, file, line FROM items "
                                  "LEFT JOIN sites ON item = id WHERE kind != 'run' AND id > 1 ORDER BY id");
    while (run_step(copier->in, query) && run_ok(copier->out, &(struct error){""})) {
        struct place place = copy_item(copier, query);
        copy_values(copier, place);
        g_array_append_val(copier->places, place);
    }
}

static int64_t shifted(sqlite3_stmt *row, int column, int64_t shift)
{
    return (int64_t)((uint64_t)sqlite3_column_int64(row, column) + (uint64_t)shift);
}

static void copy_spans(const struct copier *copier)
{
    g_autoptr(GHashTable) tracks = g_hash_table_new(NULL, NULL);
    sqlite3_stmt *query = run_statement(copier->in, "SELECT id, name, axis FROM tracks ORDER BY id");
    while (run_step(copier->in, query)) {
        g_autofree char *name = g_strdup_printf("rank %" PRId64 ": %s", copier->rank->number, text_at(query, 1));
        g_hash_table_insert(tracks, GSIZE_TO_POINTER(sqlite3_column_int64(query, 0)),
                            GSIZE_TO_POINTER(run_add_track(copier->out, name, text_at(query, 2))));
    }
    query = run_statement(copier->in,
                          "SELECT item, track, start, stop, axis = 'ns' FROM spans CROSS JOIN tracks ON id = track");
    while (run_step(copier->in, query)) {
        item_id item = place_of(copier, sqlite3_column_int64(query, 0)).own;
        int64_t shift = sqlite3_column_int(query, 4) ? copier->rank->shift_ns : 0;
        if (item)
            run_set_span(copier->out, item, mapped(tracks, sqlite3_column_int64(query, 1)), shifted(query, 2, shift),
                         shifted(query, 3, shift));
    }
}

static void copy_series(const struct copier *copier)
{
    struct error kept;
    g_autoptr(GPtrArray) list = series_list(copier->in, &kept);
    for (guint i = 0; list && i < list->len; i++) {
        struct series *series = list->pdata[i];
        if (!series_load_rows(copier->in, series, &kept)) {
            run_fail(copier->in, "%s", kept.text);
            return;
        }
        for (uint32_t row = 0; row < series->row_count; row++) {
            struct place place = place_of(copier, series->rows[row].item);
            series->rows[row].item = place.pooled ? place.pooled : place.own;
        }
        item_id owner = place_of(copier, series->spec.item).own;
        series_copy(copier->out, copier->in, series, owner ? owner : copier->rank->item,
                    series->spec.axis == SERIES_AXIS_NS ? copier->rank->shift_ns : 0);
    }
}

/* A gap is counted once, but marks both the pooled item and the rank. */
static void copy_notes(const struct copier *copier)
{
    sqlite3_stmt *query = run_statement(copier->in, "SELECT item, count, reason FROM gaps");
    while (run_step(copier->in, query)) {
        struct place place = place_of(copier, sqlite3_column_int64(query, 0));
        item_id own = place.own ? place.own : copier->rank->item;
        run_add_gap(copier->out, own, sqlite3_column_int64(query, 1), "%s", text_at(query, 2));
        if (place.pooled > RUN_TOTALS)
            run_add_gap(copier->out, place.pooled, 0, "%s", text_at(query, 2));
    }
    query = run_statement(copier->in, "SELECT item, weight, text FROM findings");
    while (run_step(copier->in, query)) {
        struct place place = place_of(copier, sqlite3_column_int64(query, 0));
        run_add_finding(copier->out,
                        place.pooled > RUN_TOTALS ? place.pooled
                        : place.own               ? place.own
                                                  : copier->rank->item,
                        sqlite3_column_double(query, 1), "Rank %" PRId64 ": %s", copier->rank->number,
                        text_at(query, 2));
    }
}

void merge_copy_rank(struct run *out, struct merge_pool *pool, struct run *in, struct merge_rank *rank)
{
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(struct place));
    g_autoptr(GHashTable) metrics = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
    struct copier copier = {out, in, pool, rank, places, metrics, files};
    copy_metrics(&copier);
    copy_files(&copier);
    copy_items(&copier);
    copy_spans(&copier);
    copy_series(&copier);
    copy_notes(&copier);
}
