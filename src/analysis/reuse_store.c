#include "analysis/reuse_store.h"

#include <inttypes.h>
#include <stdio.h>

#include "run/series.h"

enum { NAME_BYTES = 64 };

static void store_powers(struct run *run, item_id item, const struct reuse_histogram *histogram, uint64_t end,
                         uint64_t touches, uint64_t line_bytes)
{
    char name[NAME_BYTES];
    uint64_t misses = touches;
    for (uint64_t low = 0, high = 1; low < end; low = high, high *= 2) {
        uint64_t count = 0;
        for (uint64_t distance = low; distance < high && distance < end; distance++)
            count += histogram->counts[distance];
        misses -= count;
        snprintf(name, sizeof name, "reuse_distances.%" PRIu64, low);
        run_set_int(run, item, name, (int64_t)count);
        snprintf(name, sizeof name, "lru_miss_ratios.%" PRIu64, high * line_bytes);
        run_set_real(run, item, name, (double)misses / (double)touches);
    }
}

/* Both are step functions, so a sample is needed only where they change. */
static bool store_curves(struct series_writer *reuses, struct series_writer *ratios,
                         const struct reuse_histogram *histogram, uint64_t end, uint64_t touches, uint64_t line_bytes,
                         struct error *err)
{
    uint64_t misses = touches;
    for (uint64_t distance = 0; distance < end; distance++) {
        uint64_t count = histogram->counts[distance];
        bool ends_gap = distance + 1 < end && histogram->counts[distance + 1];
        if (!count && !ends_gap)
            continue;
        misses -= count;
        series_set(reuses, 0, (double)count);
        series_set(ratios, 0, (double)misses / (double)touches);
        int64_t cache_bytes = (int64_t)((distance + 1) * line_bytes);
        if (!series_advance(reuses, cache_bytes, err) || !series_advance(ratios, cache_bytes, err))
            return false;
    }
    return true;
}

bool reuse_store(struct run *run, item_id item, const struct reuse_histogram *histogram, uint64_t line_bytes,
                 struct error *err)
{
    uint64_t touches = histogram->cold, end = 0;
    for (uint64_t distance = 0; distance < histogram->size; distance++) {
        touches += histogram->counts[distance];
        end = histogram->counts[distance] ? distance + 1 : end;
    }
    run_set_int(run, item, "line_touches", (int64_t)touches);
    run_set_int(run, item, "first_touches", (int64_t)histogram->cold);
    if (end == 0)
        return true;
    store_powers(run, item, histogram, end, touches, line_bytes);

    struct series_spec spec = {"reuses", item == RUN_TOTALS ? 0 : item, SERIES_AXIS_BYTES, SERIES_AMOUNT};
    struct series_writer *reuses = series_create(run, &spec, err);
    spec.metric = "lru_miss_ratio";
    spec.kind = SERIES_LEVEL;
    struct series_writer *ratios = reuses ? series_create(run, &spec, err) : NULL;
    bool ok = ratios && store_curves(reuses, ratios, histogram, end, touches, line_bytes, err);
    ok = series_finish(reuses, err) && ok;
    return series_finish(ratios, err) && ok;
}
