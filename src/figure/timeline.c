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

/* The colour that the program gave the span, as "#rrggbb", or else the next one for each new name. */
static rgb span_color(const char *given, const char *name, GHashTable *name_numbers)
{
    guint64 color;
    if (given && given[0] == '#' && g_ascii_string_to_unsigned(given + 1, 16, 0, 0xffffff, &color, NULL))
        return (rgb)color;
    if (!g_hash_table_contains(name_numbers, name))
        g_hash_table_insert(name_numbers, (char *)name, GUINT_TO_POINTER(g_hash_table_size(name_numbers)));
    return span_palette_color(GPOINTER_TO_UINT(g_hash_table_lookup(name_numbers, name)));
}

static int by_start(const void *a, const void *b)
{
    int64_t first = ((const struct timeline_span *)a)->start, second = ((const struct timeline_span *)b)->start;
    return (first > second) - (first < second);
}

struct timeline *timeline_load(struct run *run)
{
    enum { TRACK, TRACK_NAME, AXIS, START, STOP, ITEM, NAME, KIND, COLOR };
    struct timeline *timeline = g_new(struct timeline, 1);
    *timeline = (struct timeline){g_array_new(FALSE, FALSE, sizeof(struct timeline_axis)), g_string_chunk_new(4096)};
    sqlite3_stmt *query = run_statement(
        run, "SELECT s.track, coalesce(t.name, ''), coalesce(t.axis, ''), s.start, max(s.stop, s.start), s.item, "
             "coalesce(i.name, p.name, i.kind, ''), i.kind, v.value FROM spans s "
             "JOIN tracks t ON t.id = s.track JOIN items i ON i.id = s.item LEFT JOIN items p ON p.id = i.parent "
             "LEFT JOIN item_values v ON v.item = s.item AND v.metric = (SELECT id FROM metrics WHERE name = 'color') "
             "ORDER BY s.track, s.start, s.stop DESC");
    g_autoptr(GHashTable) name_numbers = g_hash_table_new(NULL, NULL);
    struct timeline_axis *axis = NULL;
    const char *track_name = NULL;
    int64_t track = 0;
    guint first_lane = 0;
    while (run_step(run, query)) {
        if (!axis || track != sqlite3_column_int64(query, TRACK)) {
            track = sqlite3_column_int64(query, TRACK);
            track_name = column_text(timeline->texts, query, TRACK_NAME);
            axis = axis_for(timeline, column_text(timeline->texts, query, AXIS));
            first_lane = axis->lanes->len;
        }
        struct timeline_span span = {sqlite3_column_int64(query, START), sqlite3_column_int64(query, STOP),
                                     sqlite3_column_int64(query, ITEM), column_text(timeline->texts, query, NAME)};
        span.color = span_color((const char *)sqlite3_column_text(query, COLOR), span.name, name_numbers);
        const char *kind = (const char *)sqlite3_column_text(query, KIND);
        deal(axis, first_lane, g_strcmp0(kind, "object") == 0 ? MAX_OBJECT_LANES : MAX_LANES, track_name, &span);
        if (g_strcmp0(kind, "launch") == 0)
            g_array_append_val(axis->launches, span);
    }
    for (guint i = 0; i < timeline->axes->len; i++)
        g_array_sort(g_array_index(timeline->axes, struct timeline_axis, i).launches, by_start);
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
