#include "run/metric.h"

#include <glib.h>
#include <string.h>

const char *const metric_kind_names[] = {"count", "cumulative", "gauge", "label", NULL};
const char *const metric_combine_names[] = {"sum", "max", "mean", "none", NULL};

#define COUNT(name, unit, ...) {name, unit, METRIC_COUNT, COMBINE_SUM, __VA_ARGS__},
#define CUMULATIVE(name, unit, combine, ...) {name, unit, METRIC_CUMULATIVE, combine, __VA_ARGS__},
#define GAUGE(name, unit, combine, ...) {name, unit, METRIC_GAUGE, combine, __VA_ARGS__},
#define LABEL(name, unit, ...) {name, unit, METRIC_LABEL, COMBINE_NONE, __VA_ARGS__},
#define RATIO(name, unit, over, under, ...) \
    {name, unit, METRIC_GAUGE, COMBINE_NONE, __VA_ARGS__, .numerator = (over), .denominator = (under)},

static const struct metric catalogue[] = {
#include "catalogue.def"
    {0},
};

static const struct group {
    const char *prefix;
    const char *scope;
    bool headline;
} groups[] = {
    {"global.", "In global memory.", true},
    {"shared.", "In shared memory.", false},
    {"local.", "In local memory.", false},
    {"l1i.", "At the first-level instruction cache.", false},
    {"l1d.", "At the first-level data cache.", false},
    {"l2.", "At the second-level cache.", false},
    {"l3.", "At the third-level cache.", false},
    {"l4.", "At the fourth-level cache.", false},
    {"dram.", "At main memory.", false},
};

const struct metric *metric_catalogue(void)
{
    return catalogue;
}

static const struct group *group_of(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
        if (g_str_has_prefix(name, groups[i].prefix))
            return &groups[i];
    return NULL;
}

int metric_group_length(const char *name)
{
    const struct group *group = group_of(name);
    return group ? (int)strlen(group->prefix) : 0;
}

/* An exact entry wins over a family. */
static const struct metric *entry_for(const char *name)
{
    const struct metric *family = NULL;
    for (const struct metric *entry = catalogue; entry->name; entry++) {
        if (strcmp(entry->name, name) == 0)
            return entry;
        if (g_str_has_suffix(entry->name, ".*") && strncmp(entry->name, name, strlen(entry->name) - 1) == 0)
            family = entry;
    }
    return family;
}

static struct metric *describe(const char *name)
{
    const struct metric *entry = entry_for(name);
    const struct group *group = entry ? NULL : group_of(name);
    if (group)
        entry = entry_for(name + strlen(group->prefix));
    if (!entry)
        return NULL;

    struct metric *metric = g_memdup2(entry, sizeof *entry);
    metric->name = g_strdup(name);
    if (group) {
        metric->description = g_strjoin(" ", entry->description, group->scope, NULL);
        metric->headline &= group->headline;
        metric->ranks &= group->headline;
        if (entry->numerator) {
            metric->numerator = g_strconcat(group->prefix, entry->numerator, NULL);
            bool is_rate = g_str_has_suffix(entry->denominator, "_time_ns"); /* groups share their item's time */
            metric->denominator = g_strconcat(is_rate ? "" : group->prefix, entry->denominator, NULL);
        }
    }
    return metric;
}

const struct metric *metric_find(const char *name)
{
    static GMutex lock;
    static GHashTable *described;

    g_mutex_lock(&lock);
    if (!described)
        described = g_hash_table_new(g_str_hash, g_str_equal);
    struct metric *metric = g_hash_table_lookup(described, name);
    if (!metric && (metric = describe(name)))
        g_hash_table_insert(described, (char *)metric->name, metric);
    g_mutex_unlock(&lock);
    return metric;
}
