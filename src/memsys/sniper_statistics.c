/* A run's numbers under Sniper's names, in sim.stats.sqlite3 and in the memsys_stats.out that is drawn from it. */
#include <math.h>
#include <string.h>

#include "base/draft.h"
#include "formats/memsys/memsys.h"
#include "formats/sniper/statistics.h"
#include "memsys/sniper.h"

enum { SNAPSHOT_END = 3, SNAPSHOT_STOP };

struct statistic {
    const char *object, *name, *terms;
    const char *times; /* for a mean: how many there were of what it is the mean of */
    bool is_time;      /* ns in the run, and fs in Sniper */
};

static const struct statistic OF_CORES[] = {
    {"core", "instructions", "instructions"},
    {"performance_model", "instruction_count", "instructions"},
    {"performance_model", "elapsed_time", "simulated_time_ns", .is_time = true},
    {"performance_model", "idle_elapsed_time", "idle_time_ns", .is_time = true},
    {"branch_predictor", "num-correct", "branches-branch_misses"},
    {"branch_predictor", "num-incorrect", "branch_misses"},
    {"itlb", "miss", "tlb_misses.itlb"},
    {"dtlb", "access", "reads+writes"},
    {"dtlb", "miss", "tlb_misses.dtlb"},
    {"stlb", "miss", "tlb_misses.stlb"},
    {0},
};

/* The first LISTED of these two tables are in memsys_stats.out, where their object is the level. */
enum { LISTED_OF_CACHES = 5, LISTED_OF_DRAM = 3 };

static const struct statistic OF_CACHES[] = {
    {NULL, "loads", "reads"},
    {NULL, "stores", "writes"},
    {NULL, "workingset-size", "working_set_bytes"},
    {NULL, "load-misses", "read_misses"},
    {NULL, "store-misses", "write_misses"},
    {NULL, "store-misses-I", "write_misses-upgrades"},
    {NULL, "prefetches", "prefetches"},
    {NULL, "hits-prefetch", "useful_prefetches"},
    {0},
};

/* Sniper's tools divide these times by reads and writes together, and so arrive at the means in sim.out. */
static const struct statistic OF_DRAM[] = {
    {NULL, "reads", "reads"},
    {NULL, "writes", "writes"},
    {NULL, "workingset-size", "working_set_bytes"},
    {NULL, "total-access-latency", "read_latency_ns", "reads+writes", true},
    {NULL, "total-queueing-delay", "queue_delay_ns", "reads+writes", true},
    {0},
};

static bool is_dram(const struct sniper_level *level)
{
    return strcmp(level->ours, "dram") == 0;
}

/* One statistic of one level, or of the cores themselves. */
struct entry {
    const char *object, *level;
    struct statistic statistic;
};

typedef void entry_visitor(void *context, const struct sniper_cores *cores, const struct entry *entry);

static double value_at(const struct sniper_cores *cores, unsigned core, const struct entry *entry)
{
    const struct statistic *statistic = &entry->statistic;
    double times = statistic->times ? sniper_sum(cores, core, entry->level, statistic->times) : 1;
    double value = times == 0 ? 0 : times * sniper_sum(cores, core, entry->level, statistic->terms);
    return round(statistic->is_time ? value * SNIPER_FS_PER_NS : value);
}

static void visit_sizes(const struct sniper_cores *cores, entry_visitor *visit, void *context)
{
    for (int i = 0; i < 2 * MEMSYS_SIZE_COUNT; i++) {
        bool stores = i >= MEMSYS_SIZE_COUNT;
        const char *size = memsys_sizes[i % MEMSYS_SIZE_COUNT];
        g_autofree char *name = g_strconcat(stores ? "store" : "load", "-size-", size, NULL);
        g_autofree char *metric = g_strconcat(stores ? "write" : "read", "_sizes.", size, NULL);
        visit(context, cores, &(struct entry){"L1-D", "l1d", {NULL, name, metric}});
    }
}

static void list_entry(void *text, const struct sniper_cores *cores, const struct entry *entry)
{
    g_string_append_printf(text, "%s.%s,", entry->object, entry->statistic.name);
    if (cores->count == 0 || isnan(value_at(cores, 0, entry))) {
        g_string_append(text, "N/A\r\n");
        return;
    }
    bool is_list = cores->count > 1;
    g_string_append(text, is_list ? "\"[" : "");
    for (unsigned core = 0; core < cores->count; core++)
        g_string_append_printf(text, "%s%.0f", core ? ", " : "", value_at(cores, core, entry));
    g_string_append(text, is_list ? "]\"\r\n" : "\r\n");
}

GString *sniper_list(const struct sniper_cores *cores, const char *level)
{
    GString *text = g_string_new("Statistic,Value\r\n");
    for (const struct sniper_level *each = sniper_levels; each->ours; each++) {
        bool is_listed = level ? g_str_has_prefix(each->ours, level) : strcmp(each->ours, "l4") != 0;
        for (int i = 0; is_listed && i < (is_dram(each) ? LISTED_OF_DRAM : LISTED_OF_CACHES); i++)
            list_entry(text, cores,
                       &(struct entry){each->theirs, each->ours, (is_dram(each) ? OF_DRAM : OF_CACHES)[i]});
    }
    visit_sizes(cores, list_entry, text);
    return text;
}

/* The database is one script. The first two snapshots have no values, which to Sniper means zeros. */
static const char SCHEMA[] =
    "CREATE TABLE `names` (nameid INTEGER, objectname TEXT, metricname TEXT);"
    "CREATE TABLE `prefixes` (prefixid INTEGER, prefixname TEXT);"
    "CREATE TABLE `values` (prefixid INTEGER, nameid INTEGER, core INTEGER, value INTEGER);"
    "CREATE TABLE `topology` (componentname TEXT, coreid INTEGER, masterid INTEGER);"
    "CREATE TABLE `event` (event INTEGER, time INTEGER, core INTEGER, thread INTEGER, value0 INTEGER, value1 INTEGER, "
    "description TEXT);"
    "INSERT INTO prefixes VALUES (1, 'start'), (2, 'roi-begin'), (3, 'roi-end'), (4, 'stop');";

struct script {
    GString *text;
    unsigned names;
};

/* What was not simulated gets no name, since a name without values would read as zero. */
static void add_values(struct script *script, const struct sniper_cores *cores, unsigned count,
                       const struct entry *entry)
{
    if (isnan(value_at(cores, 0, entry)))
        return;
    g_string_append_printf(script->text, "INSERT INTO names VALUES (%u, '%s', '%s');", ++script->names, entry->object,
                           entry->statistic.name);
    for (unsigned core = 0; core < count; core++) {
        double value = fmax(value_at(cores, core, entry), 0);
        for (int snapshot = SNAPSHOT_END; snapshot <= SNAPSHOT_STOP; snapshot++)
            g_string_append_printf(script->text, "INSERT INTO `values` VALUES (%d, %u, %u, %.0f);", snapshot,
                                   script->names, core, value);
    }
}

static void add_entry(void *script, const struct sniper_cores *cores, const struct entry *entry)
{
    add_values(script, cores, cores->count, entry);
}

/* Each core's cache, and the first of the cores that share it. */
static void add_topology(struct script *script, const struct sniper_cores *cores, const char *component,
                         const struct sim_setting *sharing)
{
    for (unsigned core = 0; core < cores->count; core++) {
        unsigned sharers = sharing ? g_ascii_strtoull(sim_setting_value(sharing, core), NULL, 10) : 1;
        g_string_append_printf(script->text, "INSERT INTO topology VALUES ('%s', %u, %u);", component, core,
                               core - core % MAX(sharers, 1));
    }
}

static void add_level(struct script *script, const struct sniper_cores *cores, struct sim_settings *settings,
                      const struct sniper_level *level)
{
    unsigned names = script->names;
    for (const struct statistic *each = is_dram(level) ? OF_DRAM : OF_CACHES; each->name; each++)
        add_entry(script, cores, &(struct entry){level->theirs, level->ours, *each});
    g_autofree char *key = g_strconcat("perf_model/", level->section, "/shared_cores", NULL);
    if (script->names > names && !is_dram(level))
        add_topology(script, cores, level->theirs, sim_settings_use(settings, key));
}

bool sniper_write_database(const struct sniper_cores *cores, struct sim_settings *settings, const char *path,
                           struct error *err)
{
    g_autoptr(GString) text = g_string_new(SCHEMA);
    struct script script = {text};
    add_values(&script, cores, 1,
               &(struct entry){"barrier", NULL, {NULL, "global_time", "simulated_time_ns", .is_time = true}});
    for (const struct statistic *each = OF_CORES; each->name; each++)
        add_entry(&script, cores, &(struct entry){each->object, NULL, *each});
    add_topology(&script, cores, "hwcontext", NULL);
    for (const struct sniper_level *level = sniper_levels; level->ours; level++)
        add_level(&script, cores, settings, level);
    visit_sizes(cores, add_entry, &script);

    sqlite3 *db = NULL;
    sqlite3_int64 size = 0;
    bool is_built =
        sqlite3_open(":memory:", &db) == SQLITE_OK && sqlite3_exec(db, text->str, NULL, NULL, NULL) == SQLITE_OK;
    char *bytes = is_built ? (char *)sqlite3_serialize(db, "main", &size, 0) : NULL;
    bool ok = bytes ? draft_save(path, bytes, (size_t)size, err) : error_set(err, "%s: %s", path, sqlite3_errmsg(db));
    sqlite3_free(bytes);
    sqlite3_close(db);
    return ok;
}
