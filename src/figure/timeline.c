#include "figure/timeline.h"

#include <string.h>

#include "figure/dataset.h"

/* Deeper nesting shares a track's last lane. Allocations, of which thousands live at once, would fill any number. */
enum { MAX_LANES = 10, MAX_OBJECT_LANES = 1 };

static GArray *new_span_list(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct timeline_span));
}

const struct timeline_axis *timeline_find_axis(const struct timeline *timeline, const char *unit)
{
    const struct timeline_axis *found = NULL;
    for (guint i = 0; i < timeline->axes->len; i++) {
        const struct timeline_axis *axis = &g_array_index(timeline->axes, struct timeline_axis, i);
        if (unit ? strcmp(axis->unit, unit) == 0 : !found || axis->span_count > found->span_count)
            found = axis;
    }
    return found;
}

static struct timeline_axis *axis_for(struct timeline *timeline, const char *unit)
{
    if (!timeline_find_axis(timeline, unit)) {
        struct timeline_axis axis = {unit, INTERVAL_EMPTY, g_array_new(FALSE, FALSE, sizeof(struct lane)),
                                     new_span_list()};
        g_array_append_val(timeline->axes, axis);
    }
    return (struct timeline_axis *)timeline_find_axis(timeline, unit);
}

static bool lane_is_free(const struct lane *lane, int64_t from)
{
    return g_array_index(lane->spans, struct timeline_span, lane->spans->len - 1).stop <= from;
}

/* Spans come by start, outer before inner, so taking the first free lane stacks nested ranges by depth. */
static void deal(struct timeline_axis *axis, guint first_lane, guint max_lanes, const char *track,
                 const struct timeline_span *span)
{
    GArray *lanes = axis->lanes;
    guint index = first_lane;
    while (index < lanes->len && index + 1 < first_lane + max_lanes &&
           !lane_is_free(&g_array_index(lanes, struct lane, index), span->start))
        index++;
    if (index == lanes->len) {
        struct lane lane = {index == first_lane ? track : "", new_span_list()};
        g_array_append_val(lanes, lane);
    }
    g_array_append_val(g_array_index(lanes, struct lane, index).spans, *span);
    interval_include(&axis->extent, (double)span->start);
    interval_include(&axis->extent, (double)span->stop);
    axis->span_count++;
}

/* Outer spans go before inner ones. */
static int by_start(const void *a, const void *b)
{
    const struct timeline_span *first = a, *second = b;
    if (first->start != second->start)
        return first->start > second->start ? 1 : -1;
    return (first->stop < second->stop) - (first->stop > second->stop);
}

/* Most runs have their spans in order already. */
static void sort_spans(GArray *list)
{
    const struct timeline_span *spans = (const struct timeline_span *)list->data;
    guint sorted = 1;
    while (sorted < list->len && by_start(&spans[sorted - 1], &spans[sorted]) <= 0)
        sorted++;
    if (sorted < list->len)
        g_array_sort(list, by_start);
}

/* SQLite takes several times as long to join and sort a million spans as this does. */
struct loading {
    struct run *run;
    struct timeline *timeline;
    GHashTable *tracks;       /* id -> its spans */
    GHashTable *parent_names; /* item -> name or NULL */
    GHashTable *name_numbers;
    int64_t color_metric; /* 0 if the run has none */
};

static const char *parent_name(const struct loading *loading, item_id parent)
{
    void *name;
    if (!g_hash_table_lookup_extended(loading->parent_names, GSIZE_TO_POINTER(parent), NULL, &name)) {
        sqlite3_stmt *query = run_statement(loading->run, "SELECT name FROM items WHERE id = ?");
        sqlite3_bind_int64(query, 1, parent);
        name = run_step(loading->run, query) ? (char *)column_text(loading->timeline->texts, query, 0) : NULL;
        g_hash_table_insert(loading->parent_names, GSIZE_TO_POINTER(parent), name);
    }
    return name;
}

/* The colour that the program gave the span, as "#rrggbb", or else the next one for each new name. */
static rgb span_color(const struct loading *loading, const char *given, const char *name)
{
    guint64 color;
    if (given && given[0] == '#' && g_ascii_string_to_unsigned(given + 1, 16, 0, 0xffffff, &color, NULL))
        return (rgb)color;
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(loading->name_numbers, name));
    if (!number) {
        number = g_hash_table_size(loading->name_numbers) + 1;
        g_hash_table_insert(loading->name_numbers, (char *)name, GUINT_TO_POINTER(number));
    }
    return span_palette_color(number - 1);
}

static void read_spans(const struct loading *loading)
{
    enum { TRACK, START, STOP, ITEM, PARENT, NAME, KIND, COLOR };
    sqlite3_stmt *query = run_statement(
        loading->run, "SELECT track, start, stop, id, parent, name, CASE kind WHEN 'launch' THEN ?2 WHEN 'object' "
                      "THEN ?3 END, iif(?1, (SELECT value FROM item_values WHERE item = id AND metric = ?1), NULL) "
                      "FROM spans CROSS JOIN items ON id = item");
    sqlite3_bind_int64(query, 1, loading->color_metric);
    sqlite3_bind_int(query, 2, SPAN_OF_LAUNCH);
    sqlite3_bind_int(query, 3, SPAN_OF_OBJECT);
    while (run_step(loading->run, query)) {
        struct timeline_span span = {.start = sqlite3_column_int64(query, START),
                                     .stop = sqlite3_column_int64(query, STOP),
                                     .item = sqlite3_column_int64(query, ITEM),
                                     .name = column_text(loading->timeline->texts, query, NAME),
                                     .kind = sqlite3_column_int(query, KIND)};
        span.stop = MAX(span.stop, span.start);
        if (!span.name && !(span.name = parent_name(loading, sqlite3_column_int64(query, PARENT))))
            span.name = "";
        const char *given = loading->color_metric ? (const char *)sqlite3_column_text(query, COLOR) : NULL;
        span.color = span_color(loading, given, span.name);

        void *track = GSIZE_TO_POINTER(sqlite3_column_int64(query, TRACK));
        GArray *spans = g_hash_table_lookup(loading->tracks, track);
        if (!spans)
            g_hash_table_insert(loading->tracks, track, spans = new_span_list());
        g_array_append_val(spans, span);
    }
}

static void add_track(struct timeline_axis *axis, const char *name, GArray *spans)
{
    guint first_lane = axis->lanes->len;
    sort_spans(spans);
    for (guint i = 0; i < spans->len; i++) {
        const struct timeline_span *span = &g_array_index(spans, struct timeline_span, i);
        deal(axis, first_lane, span->kind == SPAN_OF_OBJECT ? MAX_OBJECT_LANES : MAX_LANES, name, span);
        if (span->kind == SPAN_OF_LAUNCH)
            g_array_append_vals(axis->launches, span, 1);
    }
}

struct timeline *timeline_load(struct run *run)
{
    struct timeline *timeline = g_new(struct timeline, 1);
    *timeline = (struct timeline){g_array_new(FALSE, FALSE, sizeof(struct timeline_axis)), g_string_chunk_new(4096)};
    g_autoptr(GHashTable) tracks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) parent_names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) name_numbers = g_hash_table_new(NULL, NULL);
    int64_t color_metric = run_metric(run, "color") ? run_metric_id(run, "color") : 0;
    read_spans(&(struct loading){run, timeline, tracks, parent_names, name_numbers, color_metric});

    sqlite3_stmt *query =
        run_statement(run, "SELECT id, coalesce(name, ''), coalesce(axis, '') FROM tracks ORDER BY id");
    while (run_step(run, query)) {
        void *track = GSIZE_TO_POINTER(sqlite3_column_int64(query, 0));
        GArray *spans = g_hash_table_lookup(tracks, track);
        if (spans)
            add_track(axis_for(timeline, column_text(timeline->texts, query, 2)),
                      column_text(timeline->texts, query, 1), spans);
        g_hash_table_remove(tracks, track);
    }
    for (guint i = 0; i < timeline->axes->len; i++)
        sort_spans(g_array_index(timeline->axes, struct timeline_axis, i).launches);
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    for (guint i = 0; i < timeline->axes->len; i++) {
        struct timeline_axis *axis = &g_array_index(timeline->axes, struct timeline_axis, i);
        for (guint lane = 0; lane < axis->lanes->len; lane++)
            g_array_unref(g_array_index(axis->lanes, struct lane, lane).spans);
        g_array_unref(axis->lanes);
        g_array_unref(axis->launches);
    }
    g_array_unref(timeline->axes);
    g_string_chunk_free(timeline->texts);
    g_free(timeline);
}
