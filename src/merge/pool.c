#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "merge/merger.h"

constexpr double NOTABLE_IMBALANCE = 1.1;

struct pooled_value {
    int64_t metric;
    double sum, min, max;
    int64_t count, max_rank;
};

struct pooled {
    item_id item;
    bool is_site;
    GArray *values;
    guint next;
    int64_t highest_metric;
};

struct merge_pool {
    struct run *out;
    GPtrArray *all;
    GHashTable *by_key, *by_item;
    GString *key;
};

static void free_pooled(void *pooled)
{
    g_array_unref(((struct pooled *)pooled)->values);
    g_free(pooled);
}

static struct pooled *add_pooled(struct merge_pool *pool, item_id item, bool is_site)
{
    struct pooled *pooled = g_new(struct pooled, 1);
    *pooled = (struct pooled){item, is_site, g_array_new(false, false, sizeof(struct pooled_value))};
    g_ptr_array_add(pool->all, pooled);
    g_hash_table_insert(pool->by_item, GSIZE_TO_POINTER(item), pooled);
    return pooled;
}

struct merge_pool *merge_pool_new(struct run *out)
{
    struct merge_pool *pool = g_new(struct merge_pool, 1);
    *pool = (struct merge_pool){out, g_ptr_array_new_with_free_func(free_pooled),
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                g_hash_table_new(NULL, NULL), g_string_new(NULL)};
    add_pooled(pool, RUN_TOTALS, false);
    return pool;
}

void merge_pool_free(struct merge_pool *pool)
{
    g_ptr_array_unref(pool->all);
    g_hash_table_unref(pool->by_key);
    g_hash_table_unref(pool->by_item);
    g_string_free(pool->key, true);
    g_free(pool);
}

item_id merge_pool_item(struct merge_pool *pool, const char *kind, item_id parent, const char *name, int64_t position,
                        bool *is_new)
{
    g_string_printf(pool->key, "%" PRIx64 " %" PRIx64 " %s %s", parent, position, kind, name ? name : "");
    const struct pooled *pooled = g_hash_table_lookup(pool->by_key, pool->key->str);
    *is_new = !pooled;
    if (!pooled) {
        pooled = add_pooled(pool, run_add_item(pool->out, kind, parent, name), strcmp(kind, "instruction") == 0);
        g_hash_table_insert(pool->by_key, g_strdup(pool->key->str), (void *)pooled);
    }
    return pooled->item;
}

/* An item's values come in the same order from every rank, so the search begins after the last one found. */
void merge_pool_add(struct merge_pool *pool, item_id item, int64_t metric, double value, int64_t rank)
{
    struct pooled *pooled = g_hash_table_lookup(pool->by_item, GSIZE_TO_POINTER(item));
    GArray *values = pooled->values;
    for (guint tried = 0; metric <= pooled->highest_metric && tried < values->len; tried++) {
        struct pooled_value *found = &g_array_index(values, struct pooled_value, pooled->next++ % values->len);
        if (found->metric != metric)
            continue;
        found->sum += value;
        found->count++;
        found->min = fmin(found->min, value);
        found->max_rank = value > found->max ? rank : found->max_rank;
        found->max = fmax(found->max, value);
        return;
    }
    pooled->highest_metric = MAX(pooled->highest_metric, metric);
    g_array_append_val(values, ((struct pooled_value){metric, value, value, value, 1, rank}));
}

/* Ranks are separate processes, so their working sets do not overlap. */
static double combined(const struct pooled_value *value, const struct metric *metric)
{
    if (metric->kind == METRIC_LABEL)
        return value->min == value->max ? value->min : NAN;
    if (metric->combine == COMBINE_SUM || g_str_has_suffix(metric->name, "_set_bytes"))
        return value->sum;
    return metric->combine == COMBINE_MAX    ? value->max
           : metric->combine == COMBINE_MEAN ? value->sum / (double)value->count
                                             : NAN;
}

static void compare_ranks(struct run *out, const struct pooled_value *value, const struct metric *metric,
                          int64_t rank_count)
{
    if (value->count < rank_count)
        run_add_finding(out, RUN_TOTALS, 0,
                        "Only %" PRId64 " of the %" PRId64 " ranks have %s, so the pooled figure covers only those.",
                        value->count, rank_count, metric->name);
    double mean = value->sum / (double)value->count;
    if (!(mean > 0) || value->count < 2)
        return;
    item_id item = run_add_item(out, "imbalance", RUN_TOTALS, metric->name);
    run_set_real(out, item, "imbalance", value->max / mean);
    run_set_int(out, item, "busiest_rank", value->max_rank);
    run_set_number(out, item, "rank_min", value->min);
    run_set_number(out, item, "rank_mean", mean);
    run_set_number(out, item, "rank_max", value->max);
    if (metric->ranks && value->max / mean >= NOTABLE_IMBALANCE)
        run_add_finding(out, item, value->max - mean, "Rank %" PRId64 " has %.2f times the ranks' mean %s.",
                        value->max_rank, value->max / mean, metric->name);
}

static void store_pooled(struct run *out, const struct pooled *pooled, int64_t rank_count)
{
    const struct pooled_value *weightiest = NULL;
    bool weightiest_ranks = false;
    for (guint i = 0; i < pooled->values->len; i++) {
        const struct pooled_value *value = &g_array_index(pooled->values, struct pooled_value, i);
        const struct metric *metric = run_metric_by_id(out, value->metric);
        if (!metric)
            continue;
        run_set_number(out, pooled->item, metric->name, combined(value, metric));
        if (pooled->item == RUN_TOTALS && metric->headline && metric->kind != METRIC_LABEL)
            compare_ranks(out, value, metric, rank_count);
        bool is_weightier = !weightiest || metric->ranks > weightiest_ranks ||
                            (metric->ranks == weightiest_ranks && value->sum > weightiest->sum);
        if (metric->kind == METRIC_COUNT && metric->headline && value->sum > 0 && is_weightier) {
            weightiest = value;
            weightiest_ranks = metric->ranks;
        }
    }
    /* A rank that lacks the item did none of its work. */
    if (weightiest && !pooled->is_site && pooled->item != RUN_TOTALS) {
        run_set_real(out, pooled->item, "imbalance", weightiest->max / (weightiest->sum / (double)rank_count));
        run_set_int(out, pooled->item, "busiest_rank", weightiest->max_rank);
    }
}

void merge_pool_store(struct merge_pool *pool, int64_t rank_count)
{
    for (guint i = 0; i < pool->all->len; i++)
        store_pooled(pool->out, pool->all->pdata[i], rank_count);
}
