#include "formats/ncu/columns.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "formats/ncu/units.h"

#define DEVICE_PREFIX "device__attribute_"

static void free_column(void *pointer)
{
    struct ncu_column *column = pointer;
    g_free((char *)column->metric.name);
    g_free((char *)column->metric.unit);
    g_free((char *)column->metric.description);
    g_free(column->name);
    g_free(column->section);
    g_free(column->printed_name);
    g_free(column->printed_section);
    g_free(column);
}

void ncu_columns_init(struct ncu_columns *columns)
{
    columns->all = g_ptr_array_new_with_free_func(free_column);
    columns->printed_units = g_ptr_array_new_with_free_func(g_free);
    columns->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    columns->name_uses = g_hash_table_new(g_str_hash, g_str_equal);
}

void ncu_columns_clear(struct ncu_columns *columns)
{
    g_hash_table_unref(columns->by_key);
    g_hash_table_unref(columns->name_uses);
    g_ptr_array_unref(columns->printed_units);
    g_ptr_array_unref(columns->all);
}

static bool is_counter(const char *name)
{
    return strstr(name, "__");
}

/* The details page and MemSysExplorer have labels in place of the counters' names. */
static bool adds_up(const char *name)
{
    if (is_counter(name))
        return g_str_has_suffix(name, ".sum") || g_str_has_suffix(name, ".avg");
    return import_head_matches(
        name, "^(duration|execution time|(executed|issued|branch) instructions|dram (active .*|[a-z]+s))$|"
              "(elapsed|active) cycles$|\\b(requests|requested|sectors|hits|misses)\\b(?!.*(rate|per|/))");
}

static struct ncu_column *add_column(struct ncu_columns *columns, const char *section, const char *name,
                                     const char *unit)
{
    static const char *const times[] = {"gpu__time_duration.sum", "Duration", "gpu__time_active.sum", "execution time",
                                        NULL};
    struct ncu_column *column = g_new(struct ncu_column, 1);
    *column = (struct ncu_column){.index = columns->all->len,
                                  .name = g_utf8_make_valid(name, -1),
                                  .section = g_utf8_make_valid(section, -1),
                                  .adds_up = adds_up(name),
                                  .is_time = g_strv_contains(times, name),
                                  .is_of_device = g_str_has_prefix(name, DEVICE_PREFIX)};
    ncu_unit_scale(column->is_time ? "ns" : unit, (char **)&column->metric.unit);
    g_ptr_array_add(columns->printed_units, NULL);
    g_ptr_array_add(columns->all, column);
    int uses = GPOINTER_TO_INT(g_hash_table_lookup(columns->name_uses, column->name));
    g_hash_table_insert(columns->name_uses, column->name, GINT_TO_POINTER(uses + 1));
    return column;
}

/* A counter is the same in every section and letter case. */
static struct ncu_column *look_up(struct ncu_columns *columns, const char *section, const char *name, const char *unit)
{
    g_autofree char *counter = is_counter(name) ? g_ascii_strdown(name, -1) : NULL;
    g_autofree char *key = counter ? g_strconcat("/", counter, NULL) : g_strconcat(section, "/", name, NULL);
    struct ncu_column *column = g_hash_table_lookup(columns->by_key, key);
    columns->is_full |= !column && columns->all->len == NCU_MAX_COLUMNS;
    if (column || columns->is_full)
        return column;
    column = add_column(columns, counter ? "" : section, counter ? counter : name, unit);
    column->printed_name = g_strdup(name);
    column->printed_section = g_strdup(section);
    g_hash_table_insert(columns->by_key, g_steal_pointer(&key), column);
    return column;
}

/* Every launch lists its metrics in the same order, so the one after the last is nearly always the one wanted. */
struct ncu_column *ncu_columns_get(struct ncu_columns *columns, const char *section, const char *name, const char *unit)
{
    struct ncu_column *column = columns->next < columns->all->len ? columns->all->pdata[columns->next] : NULL;
    if (!column || strcmp(column->printed_name, name) != 0 || strcmp(column->printed_section, section) != 0)
        column = look_up(columns, section, name, unit);
    if (!column)
        return NULL;
    columns->next = column->index + 1;
    char **printed_unit = (char **)&columns->printed_units->pdata[column->index];
    if (!*printed_unit || strcmp(*printed_unit, unit) != 0) {
        g_free(*printed_unit);
        *printed_unit = g_strdup(unit);
        columns->scales[column->index] = ncu_unit_scale(unit, NULL);
    }
    return column;
}

const struct ncu_column *ncu_columns_find(const struct ncu_columns *columns, const char *name)
{
    g_autofree char *key = g_strconcat("/", name, NULL);
    return g_hash_table_lookup(columns->by_key, key);
}

void ncu_columns_name_metric(struct ncu_columns *columns, guint index)
{
    struct ncu_column *column = columns->all->pdata[index];
    struct metric *metric = &column->metric;
    if (metric->name)
        return;
    bool is_shared = GPOINTER_TO_INT(g_hash_table_lookup(columns->name_uses, column->name)) > 1 && *column->section;
    bool is_label = column->is_text || column->is_of_device;
    metric->name =
        g_strconcat(METRIC_COUNTER_PREFIX, is_shared ? column->section : "", is_shared ? "/" : "", column->name, NULL);
    metric->description = g_strdup_printf("From Nsight Compute%s%s.", *column->section ? ": " : "", column->section);
    metric->kind = is_label ? METRIC_LABEL : column->adds_up ? METRIC_COUNT : METRIC_GAUGE;
    metric->combine = is_label ? COMBINE_NONE : column->adds_up ? COMBINE_SUM : COMBINE_MEAN;
}

double ncu_scaled(double value, double scale)
{
    value *= scale;
    if (!isfinite(value))
        return NAN;
    if (scale == 1)
        return value;
    double whole = rint(value);
    return fabs(value - whole) <= 2 * DBL_EPSILON * fabs(value) ? whole : value;
}
