#include "formats/ncu/store.h"

#include <math.h>

#include "formats/ncu/sums.h"

enum { BATCH_COUNT = 3, STRING_BLOCK_BYTES = 1 << 14 };

struct ncu_store {
    struct import *import;
    GThreadPool *thread;
    GAsyncQueue *empty;
    struct ncu_batch batches[BATCH_COUNT];
    gint has_failed;

    int64_t *metrics;    /* by column */
    GHashTable *kernels; /* struct ncu_sums by name */
    GHashTable *rules;   /* those kept for each kernel */
    int64_t track, number;
};

static struct ncu_sums *kernel_sums(struct ncu_store *store, const char *name)
{
    struct ncu_sums *sums = g_hash_table_lookup(store->kernels, name);
    if (!sums) {
        sums = ncu_sums_new(import_item(store->import, "kernel", RUN_TOTALS, name));
        g_hash_table_insert(store->kernels, g_strdup(name), sums);
    }
    return sums;
}

static int64_t metric_of(struct ncu_store *store, const struct ncu_column *column)
{
    int64_t *metric = &store->metrics[column->index];
    if (G_UNLIKELY(!*metric)) {
        run_define_metric(store->import->run, &column->metric);
        *metric = run_metric_id(store->import->run, column->metric.name);
    }
    return *metric;
}

static void store_figure(struct ncu_store *store, item_id item, const struct ncu_column *column, const char *suffix,
                         double value)
{
    g_autofree char *name = g_strdup_printf("%s %s", column->metric.name, suffix);
    run_define_metric(store->import->run, &(struct metric){name, column->metric.unit, METRIC_GAUGE, COMBINE_NONE,
                                                           "From Nsight Compute's summary of several launches."});
    import_set(store->import, item, name, value);
}

static item_id add_launch(struct ncu_store *store, const struct ncu_launch *launch, item_id kernel)
{
    struct run *run = store->import->run;
    item_id item = run_add_item(run, launch->count > 0 ? "launch_group" : "launch", kernel, NULL);
    if (launch->count > 0) {
        import_set(store->import, item, "launches", launch->count);
    } else {
        if (!store->track)
            store->track = run_add_track(run, "launches", "launches");
        run_set_span(run, item, store->track, store->number, store->number + 1);
    }
    if (*launch->grid)
        run_set_text(run, item, "grid", launch->grid);
    if (*launch->block)
        run_set_text(run, item, "block", launch->block);
    import_set(store->import, item, "gpu_time_ns", launch->time_ns * MAX(launch->count, 1));
    return item;
}

static void store_launch(struct ncu_store *store, const struct ncu_batch *batch, const struct ncu_launch *launch)
{
    struct run *run = store->import->run;
    guint first = launch > batch->launches ? launch[-1].values_end : 0;
    struct ncu_sums *sums = kernel_sums(store, launch->kernel);
    g_autofree char *device_name = *launch->device ? g_strconcat("device ", launch->device, NULL) : NULL;
    item_id device = device_name ? import_item(store->import, "device", RUN_TOTALS, device_name) : 0;
    item_id item = add_launch(store, launch, ncu_sums_item(sums));
    ncu_sums_add(sums, launch, batch->values + first, launch->values_end - first);

    for (const struct ncu_value *value = batch->values + first; value < batch->values + launch->values_end; value++) {
        struct run_number number = {metric_of(store, value->column), value->number};
        if (isnan(value->number))
            continue;
        if (launch->count > 0 && !value->column->is_of_device)
            store_figure(store, item, value->column, "average", value->number);
        else
            run_set_numbers(run, value->column->is_of_device ? device : item, &number, 1);
    }
    for (guint i = launch > batch->launches ? launch[-1].details_end : 0; i < launch->details_end; i++) {
        const struct ncu_detail *detail = &g_array_index(batch->details, struct ncu_detail, i);
        const struct ncu_column *column = batch->values[detail->value].column;
        if (detail->text) {
            run_set_text(run, column->is_of_device ? device : item, column->metric.name, detail->text);
        } else if (launch->count > 0 && !column->is_of_device) {
            store_figure(store, item, column, "minimum", detail->minimum);
            store_figure(store, item, column, "maximum", detail->maximum);
        }
    }
    store->number += !(launch->count > 0);
}

/* A rule is kept once for each kernel. */
static void store_advice(struct ncu_store *store, const struct ncu_advice *advice)
{
    if (g_hash_table_add(store->rules, g_strconcat(advice->rule, "\n", advice->kernel, NULL)))
        run_add_finding(store->import->run, ncu_sums_item(kernel_sums(store, advice->kernel)),
                        isnan(advice->weight) ? 0 : advice->weight, "Nsight Compute: %s", advice->text);
}

static void store_batch(void *full, void *context)
{
    struct ncu_store *store = context;
    struct ncu_batch *batch = full;
    for (guint i = 0; i < batch->launch_count; i++)
        store_launch(store, batch, &batch->launches[i]);
    for (guint i = 0; i < batch->advice->len; i++)
        store_advice(store, &g_array_index(batch->advice, struct ncu_advice, i));
    g_atomic_int_set(&store->has_failed, !run_ok(store->import->run, &(struct error){""}));

    batch->launch_count = batch->value_count = 0;
    g_array_set_size(batch->details, 0);
    g_array_set_size(batch->advice, 0);
    g_string_chunk_clear(batch->strings);
    g_async_queue_push(store->empty, batch);
}

struct ncu_store *ncu_store_new(struct import *import)
{
    struct ncu_store *store = g_new(struct ncu_store, 1);
    *store = (struct ncu_store){
        .import = import,
        .thread = g_thread_pool_new(store_batch, store, 1, true, NULL),
        .empty = g_async_queue_new(),
        .metrics = g_new0(int64_t, NCU_MAX_COLUMNS),
        .kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, ncu_sums_free),
        .rules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    for (struct ncu_batch *batch = store->batches; batch < store->batches + BATCH_COUNT; batch++) {
        batch->value_capacity = NCU_BATCH_LAUNCHES;
        batch->values = g_new(struct ncu_value, batch->value_capacity);
        batch->details = g_array_new(false, false, sizeof(struct ncu_detail));
        batch->advice = g_array_new(false, false, sizeof(struct ncu_advice));
        batch->strings = g_string_chunk_new(STRING_BLOCK_BYTES);
        g_async_queue_push(store->empty, batch);
    }
    return store;
}

struct ncu_batch *ncu_store_swap(struct ncu_store *store, struct ncu_batch *full)
{
    if (full)
        g_thread_pool_push(store->thread, full, NULL);
    return g_async_queue_pop(store->empty);
}

bool ncu_store_has_failed(const struct ncu_store *store)
{
    return g_atomic_int_get(&store->has_failed);
}

bool ncu_store_finish(struct ncu_store *store, const struct ncu_columns *columns, bool ok, struct error *err)
{
    g_thread_pool_free(store->thread, false, true);
    ok = run_ok(store->import->run, err) && ok;
    if (ok)
        ncu_sums_store_all(store->kernels, columns, store->import);
    for (struct ncu_batch *batch = store->batches; batch < store->batches + BATCH_COUNT; batch++) {
        g_free(batch->values);
        g_array_unref(batch->details);
        g_array_unref(batch->advice);
        g_string_chunk_free(batch->strings);
    }
    g_async_queue_unref(store->empty);
    g_free(store->metrics);
    g_hash_table_unref(store->kernels);
    g_hash_table_unref(store->rules);
    g_free(store);
    return ok;
}
