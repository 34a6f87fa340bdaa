#include "formats/ncu/store.h"

#include <math.h>

#include "formats/ncu/samples.h"
#include "formats/ncu/sums.h"

struct ncu_store {
    struct import *import;
    struct ncu_samples *samples;
    int64_t *metrics;           /* by column */
    struct run_number *numbers; /* room for a launch's */
    GHashTable *kernels;        /* struct ncu_sums by name */
    GHashTable *rules;          /* those kept for each kernel */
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

static item_id add_launch(struct ncu_store *store, const struct ncu_reading *reading, item_id kernel)
{
    const struct ncu_launch *launch = &reading->launch;
    struct run *run = store->import->run;
    item_id item = run_add_item(run, launch->count > 0 ? "launch_group" : "launch", kernel, NULL);
    if (launch->count > 0) {
        import_set(store->import, item, "launches", launch->count);
    } else {
        if (!store->track)
            store->track = run_add_track(run, "launches", "launches");
        run_set_span(run, item, store->track, store->number, store->number + 1);
        store->number++;
    }
    if (*launch->grid)
        run_set_text(run, item, "grid", launch->grid);
    if (*launch->block)
        run_set_text(run, item, "block", launch->block);
    import_set(store->import, item, "gpu_time_ns", reading->time_ns * MAX(launch->count, 1));
    return item;
}

bool ncu_store_launch(struct ncu_store *store, const struct ncu_reading *reading, struct error *err)
{
    struct run *run = store->import->run;
    const struct ncu_launch *launch = &reading->launch;
    bool is_summary = launch->count > 0;
    struct ncu_sums *sums = kernel_sums(store, launch->kernel);
    g_autofree char *device_name = *launch->device ? g_strconcat("device ", launch->device, NULL) : NULL;
    item_id device = device_name ? import_item(store->import, "device", RUN_TOTALS, device_name) : 0;
    item_id item = add_launch(store, reading, ncu_sums_item(sums));
    ncu_sums_add(sums, reading);

    size_t count = 0;
    for (const struct ncu_value *value = reading->values; value < reading->values + reading->value_count; value++) {
        struct run_number number = {metric_of(store, value->column), value->number};
        if (isnan(value->number))
            continue;
        if (value->column->is_of_device)
            run_set_numbers(run, device, &number, 1);
        else if (is_summary)
            store_figure(store, item, value->column, "average", value->number);
        else
            store->numbers[count++] = number;
    }
    run_set_numbers(run, item, store->numbers, count);
    for (guint i = 0; i < reading->details->len; i++) {
        const struct ncu_detail *detail = &g_array_index(reading->details, struct ncu_detail, i);
        const struct ncu_column *column = detail->column;
        if (detail->text) {
            run_set_text(run, column->is_of_device ? device : item, column->metric.name, detail->text);
        } else if (is_summary && !column->is_of_device) {
            store_figure(store, item, column, "minimum", detail->minimum);
            store_figure(store, item, column, "maximum", detail->maximum);
        }
    }
    return run_ok(run, err) && (is_summary || ncu_samples_add(store->samples, reading, err));
}

void ncu_store_advice(struct ncu_store *store, const char *kernel, const char *rule, const char *text, double weight)
{
    if (g_hash_table_add(store->rules, g_strconcat(rule, "\n", kernel, NULL)))
        run_add_finding(store->import->run, ncu_sums_item(kernel_sums(store, kernel)), isnan(weight) ? 0 : weight,
                        "Nsight Compute: %s", text);
}

struct ncu_store *ncu_store_new(struct import *import)
{
    struct ncu_store *store = g_new(struct ncu_store, 1);
    *store = (struct ncu_store){
        .import = import,
        .samples = ncu_samples_new(import->run),
        .metrics = g_new0(int64_t, NCU_MAX_COLUMNS),
        .numbers = g_new(struct run_number, NCU_MAX_COLUMNS),
        .kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, ncu_sums_free),
        .rules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return store;
}

bool ncu_store_finish(struct ncu_store *store, const struct ncu_columns *columns, bool ok, struct error *err)
{
    ok = ncu_samples_finish(store->samples, ok, err);
    if (ok)
        ncu_sums_store_all(store->kernels, columns, store->import);
    g_free(store->metrics);
    g_free(store->numbers);
    g_hash_table_unref(store->kernels);
    g_hash_table_unref(store->rules);
    g_free(store);
    return ok;
}
