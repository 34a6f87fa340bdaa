#include "formats/memsys/pattern.h"

#include <math.h>
#include <string.h>

#include "formats/memsys/memsys.h"
#include "formats/sniper/statistics.h"

/* Of several simulated machines, the first gives the totals and so the patterns. */
#define IN_FIRST_CONFIG                                                                                          \
    "NOT EXISTS (SELECT 1 FROM item_values WHERE item = i.id AND metric = (SELECT id FROM metrics WHERE name = " \
    "'config') AND value != (SELECT name FROM items WHERE kind = 'config' ORDER BY id))"

enum { SECTOR_BYTES = 32 };
enum { READ, WRITE, DIRECTIONS };

const struct memsys_profiler_names memsys_profilers[MEMSYS_OTHER + 1] = {
    [MEMSYS_NVBIT] = {"nvbit", "NVBitProfilers", "gpu-memory"},
    [MEMSYS_NCU] = {"ncu", "NsightComputeProfilers", "gpu-counters"},
    [MEMSYS_DYNAMORIO] = {"dynamorio", "DynamoRIOProfilers", "cpu-memory"},
    [MEMSYS_PERF] = {"perf", "PerfProfilers", "cpu-counters"},
    [MEMSYS_SNIPER] = {"sniper", "SniperProfilers", "cpu-sim"},
    [MEMSYS_OTHER] = {"", "memlens", ""},
};

static const char *const words[DIRECTIONS] = {"read", "write"};

/* One pattern's numbers; NAN where unknown. */
struct pattern {
    enum memsys_profiler profiler;
    const char *name;
    const char *counts_what, *size_unit, *working_set_unit;
    double counts[DIRECTIONS], misses[DIRECTIONS], sizes[DIRECTIONS];
    double histogram[DIRECTIONS][MEMSYS_SIZE_COUNT];
    double working_set, time_ns;
};

static G_GNUC_PRINTF(3, 4) double number(struct run *run, item_id item, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *metric = g_strdup_vprintf(format, args);
    va_end(args);
    return run_number(run, item, metric);
}

static double either(double value, double otherwise)
{
    return isnan(value) ? otherwise : value;
}

/* The plain reading of an item: `prefix` is a level's name and a dot, or empty. */
static struct pattern pattern_of(struct run *run, enum memsys_profiler profiler, item_id item, const char *prefix)
{
    struct pattern pattern = {profiler, "Unnamed", "count", "bytes", "bytes"};
    for (int way = READ; way < DIRECTIONS; way++) {
        pattern.counts[way] = number(run, item, "%s%ss", prefix, words[way]);
        pattern.misses[way] = number(run, item, "%s%s_misses", prefix, words[way]);
        pattern.sizes[way] = NAN;
        double most = 0;
        for (int i = 0; i < MEMSYS_SIZE_COUNT; i++) {
            double count = pattern.histogram[way][i] =
                number(run, item, "%s%s_sizes.%s", prefix, words[way], memsys_sizes[i]);
            if (count > most && g_ascii_isdigit(*memsys_sizes[i])) {
                most = count;
                pattern.sizes[way] = g_ascii_strtod(memsys_sizes[i], NULL);
            }
        }
    }
    pattern.working_set = number(run, item, "%sworking_set_bytes", prefix);
    pattern.time_ns = number(run, RUN_TOTALS, "native_time_ns");
    return pattern;
}

static json_t *json_of(double value)
{
    if (!isfinite(value))
        return json_null();
    return value == trunc(value) && fabs(value) < 0x1p63 ? json_integer((json_int_t)value) : json_real(value);
}

static void put(json_t *object, const char *format, const char *word, json_t *owned)
{
    g_autofree char *key = g_strdup_printf(format, word);
    json_object_set_new(object, key, owned);
}

/* A size that the run does not list never occurred, and whatever the listed ones leave over is "other". */
static json_t *histogram_of(const struct pattern *pattern, int way)
{
    json_t *histogram = json_object();
    bool is_known = pattern->counts[way] == 0 || !isnan(pattern->sizes[way]);
    double left = pattern->counts[way];
    for (int i = 0; i < MEMSYS_SIZE_COUNT; i++) {
        double count = i + 1 < MEMSYS_SIZE_COUNT ? either(pattern->histogram[way][i], 0)
                                                 : either(pattern->histogram[way][i], fmax(left, 0));
        json_object_set_new(histogram, memsys_sizes[i], json_of(is_known ? count : NAN));
        left -= count;
    }
    return histogram;
}

static json_t *units_of(const struct pattern *pattern)
{
    bool is_in_us = pattern->profiler == MEMSYS_DYNAMORIO;
    const char *rate = is_in_us ? "accesses/us" : "count/s";
    return json_pack("{ss ss ss ss ss ss ss ss ss}", "read_freq", rate, "write_freq", rate, "total_reads",
                     pattern->counts_what, "total_writes", pattern->counts_what, "read_size", pattern->size_unit,
                     "write_size", pattern->size_unit, "workingset_size", pattern->working_set_unit, "execution_time",
                     is_in_us ? "microseconds" : "seconds", "peak_memory_kb", "KB");
}

static json_t *json_of_pattern(struct run *run, const struct pattern *pattern)
{
    static const char *const operations[DIRECTIONS] = {"load", "store"};
    enum memsys_profiler profiler = pattern->profiler;
    bool is_cpu = profiler == MEMSYS_DYNAMORIO || profiler == MEMSYS_PERF || profiler == MEMSYS_SNIPER;
    double time = pattern->time_ns / (profiler == MEMSYS_DYNAMORIO ? 1e3 : 1e9);
    json_t *object = json_object();
    for (int way = READ; way < DIRECTIONS && (profiler == MEMSYS_DYNAMORIO || profiler == MEMSYS_SNIPER); way++)
        put(object, "%s_size_histogram", words[way], histogram_of(pattern, way));
    for (int way = READ; way < DIRECTIONS && profiler >= MEMSYS_PERF; way++) {
        put(object, "%s_hits", operations[way], json_of(pattern->counts[way] - pattern->misses[way]));
        put(object, "%s_misses", operations[way], json_of(pattern->misses[way]));
    }
    json_object_set_new(object, "exp_name", json_string(memsys_profilers[profiler].experiment));
    json_object_set_new(object, "benchmark_name", json_string(pattern->name));
    for (int way = READ; way < DIRECTIONS; way++) {
        put(object, "%s_freq", words[way], json_of(pattern->counts[way] / time));
        put(object, "total_%ss", words[way], json_of(pattern->counts[way]));
    }
    for (int way = READ; way < DIRECTIONS; way++)
        put(object, "%s_size", words[way], json_of(pattern->sizes[way]));
    json_object_update_new(object,
                           json_pack("{sn so so sn so so so sn so}", "total_writes_i", "total_writes_d",
                                     json_of(is_cpu ? pattern->counts[WRITE] : NAN), "total_reads_d",
                                     json_of(is_cpu ? pattern->counts[READ] : NAN), "total_reads_i", "workingset_size",
                                     json_of(pattern->working_set), "execution_time", json_of(time), "peak_memory_kb",
                                     json_of(round(number(run, RUN_TOTALS, "peak_memory_bytes") / 1024)), "metadata",
                                     "unit", units_of(pattern)));
    return object;
}

/* NVBit counts warp instructions in every space. The size is theirs too, so that count times size gives the bytes. */
json_t *memsys_nvbit_pattern(struct run *run)
{
    struct pattern pattern = pattern_of(run, MEMSYS_NVBIT, RUN_TOTALS, "");
    pattern.counts_what = "warp instructions";
    pattern.size_unit = "bytes per warp instruction";
    for (int way = READ; way < DIRECTIONS; way++) {
        double count = either(number(run, RUN_TOTALS, "global.warp_%ss", words[way]),
                              number(run, RUN_TOTALS, "warp_%ss", words[way]));
        double bytes = number(run, RUN_TOTALS, "%s_bytes", words[way]);
        for (const char *const *space = (const char *const[]){"shared", "local", NULL}; *space; space++) {
            count += either(number(run, RUN_TOTALS, "%s.warp_%ss", *space, words[way]), 0);
            bytes += either(number(run, RUN_TOTALS, "%s.%s_bytes", *space, words[way]), 0);
        }
        pattern.counts[way] = count;
        pattern.sizes[way] = bytes / count;
    }
    return json_of_pattern(run, &pattern);
}

/* A counter, or MemSysExplorer's label for it. */
static double counter(struct run *run, item_id launch, const char *name, const char *label, const char *word)
{
    g_autofree char *by_name = g_strdup_printf(name, word);
    g_autofree char *by_label = g_strdup_printf(label, word);
    return either(number(run, launch, METRIC_COUNTER_PREFIX "%s", by_name),
                  number(run, launch, METRIC_COUNTER_PREFIX "%s", by_label));
}

static void count_l2_requests(struct run *run, item_id launch, struct pattern *pattern)
{
    double atomics =
        either(counter(run, launch, "lts__t_requests_op_atom_dot_%s.sum", "total atomic %s requested", "alu"), 0) +
        either(counter(run, launch, "lts__t_requests_op_atom_dot_%s.sum", "total atomic %s requested", "cas"), 0) +
        either(counter(run, launch, "lts__t_requests_op_%s.sum", "total %suction requested", "red"), 0);
    for (int way = READ; way < DIRECTIONS; way++) {
        double requests = counter(run, launch, "lts__t_requests_op_%s.sum", "total %s requested", words[way]);
        double sectors = counter(run, launch, "lts__t_sectors_op_%s.sum", "total l2 sectors normal %s", words[way]);
        pattern->counts_what = isnan(requests) ? "sectors" : "requests";
        pattern->counts[way] = either(requests + atomics, either(sectors, pattern->counts[way]));
        pattern->sizes[way] = SECTOR_BYTES * (sectors / either(requests, sectors));
    }
}

static json_t *ncu_pattern(struct run *run, item_id launch, const char *kernel, const char *level)
{
    static const char *const l1_operations[DIRECTIONS] = {"ld", "st"};
    struct pattern pattern = pattern_of(run, MEMSYS_NCU, launch, "");
    pattern.name = kernel;
    pattern.time_ns =
        either(number(run, launch, "gpu_time_ns"), number(run, launch, METRIC_COUNTER_PREFIX "gpu__time_active.sum"));
    if (!level || strcmp(level, "l2") == 0)
        count_l2_requests(run, launch, &pattern);
    bool is_l1 = g_strcmp0(level, "l1") == 0;
    for (int way = READ; way < DIRECTIONS && (level ? is_l1 || strcmp(level, "dram") == 0 : isnan(pattern.counts[way]));
         way++) {
        pattern.counts_what = "sectors";
        pattern.sizes[way] = SECTOR_BYTES;
        pattern.counts[way] =
            is_l1 ? number(run, launch, METRIC_COUNTER_PREFIX "l1tex__t_sectors_pipe_lsu_mem_global_op_%s.sum",
                           l1_operations[way])
                  : counter(run, launch, "dram__sectors_%s.sum", "dram %ss", words[way]);
    }
    return json_of_pattern(run, &pattern);
}

static json_t *sniper_pattern(struct run *run, item_id core, const char *name, const char *level)
{
    g_autofree char *prefix = g_strconcat(level ? level : "", level ? "." : "", NULL);
    g_autofree char *benchmark = g_strdelimit(g_strdup(g_strrstr(name, "core ") ?: name), " ", '_');
    struct pattern pattern = pattern_of(run, MEMSYS_SNIPER, core, prefix);
    pattern.name = benchmark;
    pattern.time_ns = number(run, RUN_TOTALS, "simulated_time_ns");
    for (int way = READ; way < DIRECTIONS && level; way++) {
        if (strcmp(level, "dram") == 0)
            pattern.misses[way] = 0;
        /* Sniper's own files give sizes only for the program's accesses. The other levels see whole lines. */
        if (!isnan(pattern.sizes[way]) || strcmp(level, "l1d") == 0)
            continue;
        pattern.sizes[way] = MEMSYS_LINE_BYTES;
        for (int i = 0; i < MEMSYS_SIZE_COUNT; i++)
            pattern.histogram[way][i] = strcmp(memsys_sizes[i], "64") == 0 ? pattern.counts[way] : 0;
    }
    return json_of_pattern(run, &pattern);
}

/* GPGPU-Sim gives L2's counts, and gpu-timeline DRAM's. */
static json_t *other_pattern(struct run *run)
{
    static const char *const titles[DIRECTIONS] = {"Read", "Write"};
    struct pattern pattern = pattern_of(run, MEMSYS_OTHER, RUN_TOTALS, "");
    for (int way = READ; way < DIRECTIONS; way++) {
        double misses = number(run, RUN_TOTALS, "L2%sMiss", titles[way]);
        double sectors = round(number(run, RUN_TOTALS, "dram_%s_bytes", words[way]) / SECTOR_BYTES);
        pattern.misses[way] = either(misses, pattern.misses[way]);
        pattern.counts[way] =
            either(misses + number(run, RUN_TOTALS, "L2%sHit", titles[way]), either(sectors, pattern.counts[way]));
        if (!isnan(sectors)) {
            pattern.sizes[way] = SECTOR_BYTES;
            pattern.counts_what = "sectors";
            pattern.time_ns = number(run, RUN_TOTALS, "gpu_time_ns");
        }
    }
    return json_of_pattern(run, &pattern);
}

static json_t *cpu_pattern(struct run *run, enum memsys_profiler profiler, item_id item)
{
    struct pattern pattern = pattern_of(run, profiler, item, "");
    if (profiler == MEMSYS_PERF) {
        pattern.name = "Benchmark1";
        pattern.sizes[READ] = pattern.sizes[WRITE] = MEMSYS_LINE_BYTES;
    } else {
        pattern.name = " ";
        pattern.working_set /= memsys_line_bytes(run);
        pattern.working_set_unit = "lines";
    }
    return json_of_pattern(run, &pattern);
}

enum memsys_profiler memsys_profiler_of(struct run *run)
{
    g_autofree char *imported = run_fact(run, MEMSYS_PROFILER_FACT);
    g_autofree char *name = imported ? g_strdup(imported) : run_fact(run, "profiler");
    enum memsys_profiler profiler = 0;
    while (profiler < MEMSYS_OTHER && g_strcmp0(name, memsys_profilers[profiler].name) != 0 &&
           g_strcmp0(name, memsys_profilers[profiler].ours) != 0)
        profiler++;
    return profiler;
}

/* The level's name in the run, for the caller to free; NULL if the run has no levels at all. `*item` is 0 if it lacks
 * this one. */
static char *find_level(struct run *run, const char *level, item_id *item)
{
    const char *wanted = g_strcmp0(level, "l1") == 0 ? "l1d" : level;
    sqlite3_stmt *query = run_statement(
        run, "SELECT id, substr(name, instr(name, ' ') + 1) AS own FROM items WHERE kind = 'level' AND name NOT NULL "
             "ORDER BY own IS NOT ?, own = 'l1i', own = 'dram', own, id LIMIT 1");
    sqlite3_bind_text(query, 1, wanted, -1, SQLITE_STATIC);
    *item = RUN_TOTALS;
    if (!run_step(run, query))
        return NULL;
    char *name = g_strdup(wanted ? wanted : (const char *)sqlite3_column_text(query, 1));
    *item = strcmp(name, (const char *)sqlite3_column_text(query, 1)) == 0 ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_reset(query);
    return name;
}

static sqlite3_stmt *items_of_kind(struct run *run, const char *kind)
{
    sqlite3_stmt *query = run_statement(
        run, "SELECT i.id, coalesce(i.name, p.name, '') FROM items i LEFT JOIN items p ON p.id = i.parent "
             "WHERE i.kind = ? AND " IN_FIRST_CONFIG " ORDER BY i.id");
    sqlite3_bind_text(query, 1, kind, -1, SQLITE_STATIC);
    return query;
}

static bool visit_owned(memsys_pattern_visitor *visit, void *context, json_t *pattern, struct error *err)
{
    bool ok = visit(context, pattern, err);
    json_decref(pattern);
    return ok;
}

/* ncu's summary has no launches of its own, so there each kernel stands for its launches together. */
static bool visit_launches(struct run *run, const char *level, memsys_pattern_visitor *visit, void *context,
                           struct error *err)
{
    sqlite3_stmt *query = items_of_kind(run, run_step(run, items_of_kind(run, "launch")) ? "launch" : "kernel");
    bool has_launch = false;
    for (; run_step(run, query); has_launch = true) {
        g_autofree char *name = memsys_kernel_name((const char *)sqlite3_column_text(query, 1));
        if (!visit_owned(visit, context, ncu_pattern(run, sqlite3_column_int64(query, 0), name, level), err))
            return false;
    }
    return run_ok(run, err) && (has_launch || error_set(err, "there are no launches to make pattern files of"));
}

/* Scripts find a core by its place in the array, so those that never ran are in it too. */
static void add_idle_cores(json_t *list, struct run *run, size_t end)
{
    while (json_array_size(list) < MIN(end, SNIPER_MAX_CORES)) {
        g_autofree char *name = g_strdup_printf("core_%zu", json_array_size(list));
        struct pattern idle = {MEMSYS_SNIPER, name, "count", "bytes", "bytes", .sizes = {NAN, NAN}};
        idle.time_ns = number(run, RUN_TOTALS, "simulated_time_ns");
        json_array_append_new(list, json_of_pattern(run, &idle));
    }
}

static json_t *sniper_patterns(struct run *run, const char *level)
{
    json_t *list = json_array();
    sqlite3_stmt *query = items_of_kind(run, "core");
    while (run_step(run, query)) {
        item_id core = sqlite3_column_int64(query, 0);
        g_autofree char *name = g_utf8_make_valid((const char *)sqlite3_column_text(query, 1), -1);
        add_idle_cores(list, run, (size_t)fmin(fmax(number(run, core, "core"), 0), SNIPER_MAX_CORES));
        json_array_append_new(list, sniper_pattern(run, core, name, level));
    }
    g_autofree char *cores = run_fact(run, "config.cores");
    add_idle_cores(list, run, cores ? g_ascii_strtoull(cores, NULL, 10) : 0);
    return list;
}

bool memsys_each_pattern(struct run *run, const char *level, memsys_pattern_visitor *visit, void *context,
                         struct error *err)
{
    if (level && !g_strv_contains((const char *const[]){"l1", "l2", "l3", "dram", NULL}, level))
        return error_set(err, "unknown level '%s'; the levels are l1, l2, l3 and dram", level);
    enum memsys_profiler profiler = memsys_profiler_of(run);
    if (profiler == MEMSYS_NCU)
        return visit_launches(run, level, visit, context, err);
    item_id level_item;
    g_autofree char *level_name = find_level(run, level, &level_item);
    json_auto_t *pattern = profiler == MEMSYS_SNIPER  ? sniper_patterns(run, level_name)
                           : profiler == MEMSYS_NVBIT ? memsys_nvbit_pattern(run)
                           : profiler == MEMSYS_OTHER
                               ? other_pattern(run)
                               : cpu_pattern(run, profiler, profiler == MEMSYS_PERF ? level_item : RUN_TOTALS);
    return run_ok(run, err) && visit(context, pattern, err);
}
