#include "cpu/counters/windows.h"

#include <string.h>

#include "nvtx/hooks.h"
#include "record/ranges.h"

/* While it is closed, `marks` hold its gain; while it is open, the readings less its gain. One step goes both ways. */
struct window {
    unsigned depth;
    int64_t time_mark;
    struct counter_reading marks[];
};

struct counter_windows {
    struct nvtx_ranges *ranges;
    bool selective;
    size_t event_count;
    GHashTable *by_item; /* struct window */
    GHashTable *paths;   /* by pid << 32 | thread */
    GArray *range_items;
    int64_t now_ns;
    struct counter_reading now[];
};

struct counter_windows *counter_windows_new(const struct recording *recording, size_t event_count)
{
    struct counter_windows *windows = g_malloc0(sizeof *windows + event_count * sizeof *windows->now);
    windows->ranges = recording->ranges;
    windows->selective = options_given(recording->options, "range");
    windows->event_count = event_count;
    windows->by_item = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    windows->paths = g_hash_table_new(NULL, NULL);
    windows->range_items = g_array_new(false, false, sizeof(item_id));
    return windows;
}

void counter_windows_free(struct counter_windows *windows)
{
    g_hash_table_destroy(windows->by_item);
    g_hash_table_destroy(windows->paths);
    g_array_unref(windows->range_items);
    g_free(windows);
}

static void move(struct counter_windows *windows, item_id item, int step)
{
    struct window *window = g_hash_table_lookup(windows->by_item, GSIZE_TO_POINTER(item));
    if (!window) {
        window = g_malloc0(sizeof *window + windows->event_count * sizeof *window->marks);
        g_hash_table_insert(windows->by_item, GSIZE_TO_POINTER(item), window);
        if (item != RUN_TOTALS)
            g_array_append_val(windows->range_items, item);
    }
    bool was_open = window->depth > 0;
    window->depth += step;
    if (was_open == (window->depth > 0))
        return;
    window->time_mark = (int64_t)((uint64_t)windows->now_ns - window->time_mark);
    for (size_t i = 0; i < windows->event_count; i++)
        window->marks[i] = counter_difference(windows->now[i], window->marks[i]);
}

static void move_path(struct counter_windows *windows, uint32_t pid, uint32_t path, int step)
{
    size_t count = 0;
    const item_id *items = nvtx_ranges_on_path(windows->ranges, pid, path, &count);
    for (size_t i = 0; i < count; i++)
        move(windows, items[i], step);
    if (windows->selective && nvtx_path_selected(path))
        move(windows, RUN_TOTALS, step);
}

static void leave_every_path(struct counter_windows *windows)
{
    GHashTableIter iterator;
    void *thread = NULL, *path = NULL;
    g_hash_table_iter_init(&iterator, windows->paths);
    while (g_hash_table_iter_next(&iterator, &thread, &path))
        move_path(windows, GPOINTER_TO_SIZE(thread) >> 32, GPOINTER_TO_UINT(path), -1);
    g_hash_table_remove_all(windows->paths);
}

void counter_windows_apply(struct counter_windows *windows, const struct counter_entry *entry,
                           const struct counter_reading *readings)
{
    if (entry->type == COUNTER_ENTRY_START) {
        leave_every_path(windows);
        g_hash_table_remove(windows->by_item, GSIZE_TO_POINTER(RUN_TOTALS));
    }
    windows->now_ns = entry->monotonic_ns;
    memcpy(windows->now, readings, windows->event_count * sizeof *readings);
    if (entry->type == COUNTER_ENTRY_START)
        move(windows, RUN_TOTALS, !windows->selective);
    if (entry->type == COUNTER_ENTRY_PATH) {
        void *thread = GSIZE_TO_POINTER((uint64_t)entry->pid << 32 | entry->thread);
        move_path(windows, entry->pid, entry->path, 1);
        move_path(windows, entry->pid, GPOINTER_TO_UINT(g_hash_table_lookup(windows->paths, thread)), -1);
        g_hash_table_insert(windows->paths, thread, GUINT_TO_POINTER(entry->path));
    }
}

struct counter_reading counter_windows_gain(const struct counter_windows *windows, item_id item, size_t event)
{
    const struct window *window = g_hash_table_lookup(windows->by_item, GSIZE_TO_POINTER(item));
    return window->depth ? counter_difference(windows->now[event], window->marks[event]) : window->marks[event];
}

int64_t counter_windows_time_ns(const struct counter_windows *windows)
{
    const struct window *window = g_hash_table_lookup(windows->by_item, GSIZE_TO_POINTER(RUN_TOTALS));
    return window->depth ? (int64_t)((uint64_t)windows->now_ns - window->time_mark) : window->time_mark;
}

const GArray *counter_windows_ranges(const struct counter_windows *windows)
{
    return windows->range_items;
}
