#include "gpu/interpret/tally.h"

#include "record/ranges.h"

struct tally {
    size_t width;
    GHashTable *rows;
    GArray *items, *targets;
};

struct tally *tally_new(size_t width)
{
    struct tally *tally = g_new(struct tally, 1);
    *tally = (struct tally){
        .width = width,
        .rows = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .items = g_array_new(FALSE, FALSE, sizeof(item_id)),
        .targets = g_array_new(FALSE, FALSE, sizeof(item_id)),
    };
    return tally;
}

void tally_free(struct tally *tally)
{
    g_hash_table_unref(tally->rows);
    g_array_unref(tally->items);
    g_array_unref(tally->targets);
    g_free(tally);
}

double *tally_row(struct tally *tally, item_id item)
{
    double *row = g_hash_table_lookup(tally->rows, GSIZE_TO_POINTER(item));
    if (!row) {
        row = g_new0(double, tally->width);
        g_hash_table_insert(tally->rows, GSIZE_TO_POINTER(item), row);
        g_array_append_val(tally->items, item);
    }
    return row;
}

const double *tally_find(const struct tally *tally, item_id item)
{
    return g_hash_table_lookup(tally->rows, GSIZE_TO_POINTER(item));
}

size_t tally_count(const struct tally *tally)
{
    return tally->items->len;
}

item_id tally_item(const struct tally *tally, size_t index)
{
    return g_array_index(tally->items, item_id, index);
}

void tally_list_targets(const struct gpu_stream *stream, item_id owner, uint32_t path, GArray *items)
{
    size_t count;
    const item_id *ranges = nvtx_ranges_on_path(stream->recording->ranges, stream->pid, path, &count);
    g_array_append_vals(items, (item_id[]){RUN_TOTALS, owner}, owner ? 2 : 1);
    g_array_append_vals(items, ranges, (guint)count);
}

void tally_add(struct tally *tally, const struct gpu_stream *stream, item_id owner, uint32_t path, const double *values,
               size_t count)
{
    g_array_set_size(tally->targets, 0);
    tally_list_targets(stream, owner, path, tally->targets);
    for (guint target = 0; target < tally->targets->len; target++) {
        double *row = tally_row(tally, g_array_index(tally->targets, item_id, target));
        for (size_t i = 0; i < count; i++)
            row[i] += values[i];
    }
}
