#include "formats/sniper/statistics.h"

#include <math.h>
#include <string.h>

const struct sniper_level sniper_levels[] = {
    {"l1i", "L1-I", "l1_icache"},
    {"l1d", "L1-D", "l1_dcache"},
    {"l2", "L2", "l2_cache"},
    {"l3", "L3", "l3_cache"},
    {"l4", "L4", "l4_cache"},
    {"dram", "dram", "dram"},
    {0},
};

item_id sniper_core(struct import *import, int core)
{
    g_autofree char *name = g_strdup_printf("core %d", core);
    return import_item(import, "core", RUN_TOTALS, name);
}

void sniper_keep(struct import *import, int core, const char *name, double value)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *metric = g_strconcat("sniper.", valid, NULL);
    import_set(import, sniper_core(import, core), metric, value);
}

const char *sniper_level(const char *object, size_t length)
{
    for (const struct sniper_level *level = sniper_levels; level->ours; level++) {
        if (strlen(level->theirs) == length && g_ascii_strncasecmp(object, level->theirs, length) == 0)
            return level->ours;
    }
    return NULL;
}

static void set_on_cores(struct import *import, const char *level, const char *metric, const double *values, int cores)
{
    g_autofree char *name = g_strconcat(level ? level : "", level ? "." : "", metric, NULL);
    struct metric described = *metric_find(metric);
    described.name = name;
    import_define(import, &described);
    for (int core = 0; core < cores; core++)
        import_set(import, sniper_core(import, core), name, values[core]);
}

void sniper_set_counts(struct import *import, const char *level, const char *metric, const double *values, int cores)
{
    double sum = 0;
    for (int core = 0; core < cores; core++)
        sum += values[core];
    set_on_cores(import, level, metric, values, cores);
    if (!isnan(sum))
        import_set(import, level ? import_item(import, "level", RUN_TOTALS, level) : RUN_TOTALS, metric, sum);
}

/* What memlens calls a cache's or DRAM's statistic; the caller frees it. */
static char *level_metric(const char *statistic)
{
    static const char *const names[][2] = {
        {"loads", "reads"}, {"stores", "writes"}, {"load-misses", "read_misses"}, {"store-misses", "write_misses"},
        {"reads", "reads"}, {"writes", "writes"}, {"load-size-", "read_sizes."},  {"store-size-", "write_sizes."}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        size_t length = strlen(names[i][0]);
        if (g_ascii_strncasecmp(statistic, names[i][0], length) == 0 &&
            (statistic[length] == '\0') != g_str_has_suffix(names[i][0], "-"))
            return g_strconcat(names[i][1], statistic + length, NULL);
    }
    return NULL;
}

void sniper_add_statistic(struct import *import, const char *name, const double *values, int cores)
{
    for (int core = 0; core < cores; core++)
        sniper_keep(import, core, name, values[core]);
    const char *dot = strchr(name, '.');
    const char *level = dot ? sniper_level(name, (size_t)(dot - name)) : NULL;
    g_autofree char *metric = level && g_str_is_ascii(dot) ? level_metric(dot + 1) : NULL;
    bool is_first_level = g_strcmp0(level, "l1d") == 0;
    bool is_size = metric && strchr(metric, '.');
    if (metric && !is_size)
        sniper_set_counts(import, level, metric, values, cores);
    else if (metric && is_first_level)
        set_on_cores(import, level, metric, values, cores);
    /* What reaches the first data cache is the program's own accesses. */
    if (metric && is_first_level && !strstr(metric, "misses"))
        sniper_set_counts(import, NULL, metric, values, cores);
    if (level && g_ascii_strcasecmp(dot, ".workingset-size") == 0)
        set_on_cores(import, level, "working_set_bytes", values, cores);
    if (strcmp(name, "performance_model.instruction_count") == 0)
        sniper_set_counts(import, NULL, "instructions", values, cores);
    if (strcmp(name, "barrier.global_time") == 0 && cores > 0)
        import_set(import, RUN_TOTALS, "simulated_time_ns", values[0] / SNIPER_FS_PER_NS);
}
