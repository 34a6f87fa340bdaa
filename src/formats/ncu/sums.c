#include "formats/ncu/sums.h"

#include <math.h>

enum { SECTOR_BYTES = 32 };

struct cell {
    double total, weight;
};

struct ncu_sums {
    item_id item;
    double launches, time_ns;
    GArray *cells; /* by column */
};

struct ncu_sums *ncu_sums_new(item_id item)
{
    struct ncu_sums *sums = g_new(struct ncu_sums, 1);
    *sums = (struct ncu_sums){item, .cells = g_array_new(false, true, sizeof(struct cell))};
    return sums;
}

void ncu_sums_free(void *sums)
{
    g_array_unref(((struct ncu_sums *)sums)->cells);
    g_free(sums);
}

item_id ncu_sums_item(const struct ncu_sums *sums)
{
    return sums->item;
}

static void add_to_cell(struct ncu_sums *sums, guint index, double total, double weight)
{
    if (index >= sums->cells->len)
        g_array_set_size(sums->cells, index + 1);
    g_array_index(sums->cells, struct cell, index).total += total;
    g_array_index(sums->cells, struct cell, index).weight += weight;
}

void ncu_sums_add(struct ncu_sums *sums, const struct ncu_reading *reading)
{
    double launches = MAX(reading->launch.count, 1);
    double weight_of_means = launches * (reading->time_ns > 0 ? reading->time_ns : 1);
    sums->launches += launches;
    sums->time_ns += reading->time_ns * launches;
    for (const struct ncu_value *value = reading->values; value < reading->values + reading->value_count; value++) {
        double weight = value->column->adds_up ? launches : weight_of_means;
        if (!isnan(value->number) && !value->column->is_of_device)
            add_to_cell(sums, value->column->index, value->number * weight, weight);
    }
}

#define L1(operation) "l1tex__t_sectors_pipe_lsu_mem_global_op_" operation ".sum"
#define L2(operation) "lts__t_sectors_op_" operation ".sum"

/* Levels count sectors. The second of two sources is MemSysExplorer's label for the first. */
static const struct level_figure {
    const char *level, *metric, *bytes_metric;
    const char *sources[2];
} level_figures[] = {
    {"l1", "reads", "read_bytes", {L1("ld")}},
    {"l1", "writes", "write_bytes", {L1("st")}},
    {"l1", "read_misses", NULL, {L1("ld_lookup_miss")}},
    {"l1", "write_misses", NULL, {L1("st_lookup_miss")}},
    {"l2", "reads", "read_bytes", {L2("read"), "total l2 sectors normal read"}},
    {"l2", "writes", "write_bytes", {L2("write"), "total l2 sectors normal write"}},
    {"l2", "read_misses", NULL, {L2("read_lookup_miss")}},
    {"l2", "write_misses", NULL, {L2("write_lookup_miss")}},
    {"dram", "reads", "read_bytes", {"dram__sectors_read.sum", "dram reads"}},
    {"dram", "writes", "write_bytes", {"dram__sectors_write.sum", "dram writes"}},
};

static void store_level_figure(const struct ncu_sums *sums, const struct ncu_columns *columns, struct import *import,
                               const struct level_figure *figure)
{
    for (size_t i = 0; i < G_N_ELEMENTS(figure->sources) && figure->sources[i]; i++) {
        const struct ncu_column *column = ncu_columns_find(columns, figure->sources[i]);
        if (!column || column->index >= sums->cells->len)
            continue;
        const struct cell *cell = &g_array_index(sums->cells, struct cell, column->index);
        if (cell->weight == 0)
            continue;
        item_id level = import_item(import, "level", RUN_TOTALS, figure->level);
        import_set(import, level, figure->metric, round(cell->total));
        if (figure->bytes_metric)
            import_set(import, level, figure->bytes_metric, round(cell->total) * SECTOR_BYTES);
    }
}

/* A sum over only some launches is too low. The first such counter stands for all. */
static void note_partial_sums(const struct ncu_sums *sums, const struct ncu_columns *columns, struct run *run)
{
    for (guint i = 0; i < sums->cells->len; i++) {
        const struct ncu_column *column = columns->all->pdata[i];
        double counted = g_array_index(sums->cells, struct cell, i).weight;
        if (column->adds_up && counted > 0 && counted < sums->launches) {
            run_add_gap(run, sums->item, 0, "some launches have no number for %s, so its sums leave them out",
                        column->name);
            return;
        }
    }
}

static void store_sums(const struct ncu_sums *sums, const struct ncu_columns *columns, struct import *import)
{
    import_set(import, sums->item, "launches", sums->launches);
    import_set(import, sums->item, "gpu_time_ns", sums->launches > 0 ? sums->time_ns : NAN);
    for (guint i = 0; i < sums->cells->len; i++) {
        const struct ncu_column *column = columns->all->pdata[i];
        const struct cell *cell = &g_array_index(sums->cells, struct cell, i);
        if (cell->weight > 0 && (column->adds_up || sums->item != RUN_TOTALS))
            import_set(import, sums->item, column->metric.name,
                       ncu_scaled(cell->total, column->adds_up ? 1 : 1 / cell->weight));
    }
}

void ncu_sums_store_all(GHashTable *kernels, const struct ncu_columns *columns, struct import *import)
{
    struct ncu_sums *all = ncu_sums_new(RUN_TOTALS);
    GHashTableIter each;
    g_hash_table_iter_init(&each, kernels);
    for (const struct ncu_sums *sums; g_hash_table_iter_next(&each, NULL, (void **)&sums);) {
        store_sums(sums, columns, import);
        note_partial_sums(sums, columns, import->run);
        all->launches += sums->launches;
        all->time_ns += sums->time_ns;
        for (guint i = 0; i < sums->cells->len; i++) {
            const struct cell *cell = &g_array_index(sums->cells, struct cell, i);
            add_to_cell(all, i, cell->total, cell->weight);
        }
    }
    store_sums(all, columns, import);
    if (run_complete(import->run))
        note_partial_sums(all, columns, import->run);
    for (size_t i = 0; i < G_N_ELEMENTS(level_figures); i++)
        store_level_figure(all, columns, import, &level_figures[i]);
    ncu_sums_free(all);
}
