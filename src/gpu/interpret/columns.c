#include "gpu/interpret/columns.h"

#include <math.h>
#include <string.h>

#include "gpu/host/metric_list.h"

static const struct {
    const char *nvidia, *ours;
} units[] = {{"byte", "bytes"}, {"byte/second", "bytes/s"}, {"nanosecond", "ns"}, {"percent", "%"}};

void columns_init(struct columns *columns, const struct recording *recording)
{
    const char *list = json_string_value(json_object_get(recording->facts, METRIC_LIST_FACT));
    g_auto(GStrv) names = g_strsplit(list ? list : "", ",", METRIC_LIST_MAX);
    *columns = (struct columns){
        .all = g_new0(struct column, g_strv_length(names)),
        .limit = g_strv_length(names),
        .by_device = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
    };
}

void columns_clear(struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        g_free(columns->all[i].counter);
        g_free(columns->all[i].metric);
    }
    g_free(columns->all);
    g_hash_table_unref(columns->by_device);
}

int columns_find(const struct columns *columns, const char *counter)
{
    for (size_t i = 0; i < columns->count; i++)
        if (strcmp(columns->all[i].counter, counter) == 0)
            return (int)i;
    return -1;
}

static void add_column(struct columns *columns, struct run *run, struct metric metric, const struct column_alias *alias)
{
    while (alias->counter && strcmp(alias->counter, metric.name) != 0)
        alias++;
    /* .sum and .avg are over the GPU's units, so both are amounts that add up over time. */
    struct column *column = &columns->all[columns->count++];
    *column = (struct column){
        .counter = g_strdup(metric.name),
        .metric = alias->counter ? g_strdup(alias->metric) : g_strconcat(METRIC_COUNTER_PREFIX, metric.name, NULL),
        .adds_up = g_str_has_suffix(metric.name, ".sum") || g_str_has_suffix(metric.name, ".avg"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (strcmp(metric.unit, units[i].nvidia) == 0)
            metric.unit = units[i].ours;
    metric.name = column->metric;
    metric.kind = column->adds_up ? METRIC_COUNT : METRIC_GAUGE;
    metric.combine = column->adds_up ? COMBINE_SUM : COMBINE_MEAN;
    if (!alias->counter)
        run_define_metric(run, &metric);
}

bool columns_define(struct columns *columns, struct run *run, const struct record *record,
                    const struct column_alias *aliases)
{
    const struct gpu_metric_record *head = record->payload;
    struct metric metric = {.name = record_text(record, sizeof *head)};
    metric.unit = metric.name ? record_text(record, sizeof *head + strlen(metric.name) + 1) : NULL;
    metric.description =
        metric.unit ? record_text(record, (size_t)(strchr(metric.unit, 0) + 1 - (const char *)head)) : NULL;
    if (!metric.description || head->column >= columns->limit)
        return false;
    if (columns_find(columns, metric.name) < 0) {
        if (columns->count == columns->limit)
            return false;
        add_column(columns, run, metric, aliases);
    }
    columns->most_passes = MAX(columns->most_passes, head->passes);

    GArray *places = g_hash_table_lookup(columns->by_device, GUINT_TO_POINTER(head->device));
    if (!places) {
        places = g_array_new(FALSE, TRUE, sizeof(int));
        g_hash_table_insert(columns->by_device, GUINT_TO_POINTER(head->device), places);
    }
    g_array_set_size(places, head->column + 1);
    g_array_index(places, int, head->column) = columns_find(columns, metric.name);
    return true;
}

bool columns_read(const struct columns *columns, uint32_t device, const struct record *record, size_t head_bytes,
                  double *values)
{
    const GArray *places = g_hash_table_lookup(columns->by_device, GUINT_TO_POINTER(device));
    if (!places || record->size != head_bytes + places->len * sizeof(double))
        return false;
    const double *tail = (const double *)((const char *)record->payload + head_bytes);
    for (size_t i = 0; i < columns->limit; i++)
        values[i] = NAN;
    for (guint i = 0; i < places->len; i++)
        values[g_array_index(places, int, i)] = tail[i];
    return true;
}
