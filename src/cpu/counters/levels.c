#include "cpu/counters/levels.h"

#include <math.h>
#include <string.h>

enum {
    INTEL = COUNTER_INTEL_CLIENT | COUNTER_INTEL_SERVER,
    HYBRID = COUNTER_INTEL_HYBRID,
    ZEN = COUNTER_ZEN2 | COUNTER_ZEN3,
    MAX_TERMS = 5,
};

#define L2_HIT "mem_load_retired.l2_hit"
#define L2_MISS "mem_load_retired.l2_miss"
#define L3_HIT "mem_load_retired.l3_hit"
#define L3_MISS "mem_load_retired.l3_miss"
#define LOCAL_DRAM "mem_load_l3_miss_retired.local_dram"
#define REMOTE_DRAM "mem_load_l3_miss_retired.remote_dram"
#define ZEN_L2_HIT "l2_cache_req_stat.ic_dc_hit_in_l2"
#define ZEN_L2_MISS "l2_cache_req_stat.ic_dc_miss_in_l2"
#define ZEN2(source) "ls_refills_from_sys.ls_mabresp_" source
#define ZEN3(source) "ls_dmnd_fills_from_sys." source

const struct counter_code counter_codes[] = {
    {L2_HIT, INTEL | HYBRID, 0x02d1},
    {L2_MISS, INTEL, 0x10d1},
    {L3_HIT, INTEL | HYBRID, 0x04d1},
    {L3_MISS, INTEL | HYBRID, 0x20d1, 0x80d1},
    {"l2_rqsts.all_rfo", INTEL, 0xe224},
    {"l2_rqsts.rfo_miss", INTEL, 0x2224},
    {LOCAL_DRAM, COUNTER_INTEL_SERVER, 0x01d3},
    {REMOTE_DRAM, COUNTER_INTEL_SERVER, 0x02d3},
    {"ls_dispatch.store_dispatch", ZEN, 0x0229},
    {ZEN_L2_HIT, ZEN, 0xf664},
    {ZEN_L2_MISS, ZEN, 0x0964},
    {"l2_request_g1.rd_blk_x", ZEN, 0x4060},
    {ZEN2("lcl_cache"), COUNTER_ZEN2, 0x0243},
    {ZEN2("lcl_dram"), COUNTER_ZEN2, 0x0843},
    {ZEN2("rmt_cache"), COUNTER_ZEN2, 0x1043},
    {ZEN2("rmt_dram"), COUNTER_ZEN2, 0x4043},
    {ZEN3("int_cache"), COUNTER_ZEN3, 0x0243},
    {ZEN3("ext_cache_local"), COUNTER_ZEN3, 0x0443},
    {ZEN3("mem_io_local"), COUNTER_ZEN3, 0x0843},
    {ZEN3("ext_cache_remote"), COUNTER_ZEN3, 0x1043},
    {ZEN3("mem_io_remote"), COUNTER_ZEN3, 0x4043},
    {0},
};

const char *const counter_level_names[] = {"l1", "l2", "l3", "dram", NULL};

/* A level's metric is the sum of its events. Where several rows give one metric, the first that is known counts. */
static const struct formula {
    const char *level, *metric;
    unsigned families;
    const char *events[MAX_TERMS];
} FORMULAS[] = {
    {"l1i", "read_misses", COUNTER_ANY_FAMILY, {"L1-icache-load-misses"}},
    {"l1d", "reads", COUNTER_ANY_FAMILY, {"L1-dcache-loads"}},
    {"l1d", "read_misses", COUNTER_ANY_FAMILY, {"L1-dcache-load-misses"}},
    {"l1d", "writes", COUNTER_ANY_FAMILY & ~ZEN, {"L1-dcache-stores"}},
    {"l1d", "writes", ZEN, {"ls_dispatch.store_dispatch"}},

    {"l2", "reads", INTEL, {L2_HIT, L2_MISS}},
    {"l2", "reads", HYBRID, {L2_HIT, L3_HIT, L3_MISS}},
    {"l2", "reads", ZEN, {ZEN_L2_HIT, ZEN_L2_MISS}},
    {"l2", "read_misses", INTEL, {L2_MISS}},
    {"l2", "read_misses", HYBRID, {L3_HIT, L3_MISS}},
    {"l2", "read_misses", ZEN, {ZEN_L2_MISS}},
    {"l2", "writes", INTEL, {"l2_rqsts.all_rfo"}},
    {"l2", "writes", ZEN, {"l2_request_g1.rd_blk_x"}},
    {"l2", "write_misses", INTEL, {"l2_rqsts.rfo_miss"}},

    {"l3", "reads", INTEL | HYBRID, {L3_HIT, L3_MISS}},
    {"l3", "reads", COUNTER_ZEN2, {ZEN2("lcl_cache"), ZEN2("rmt_cache"), ZEN2("lcl_dram"), ZEN2("rmt_dram")}},
    {"l3",
     "reads",
     COUNTER_ZEN3,
     {ZEN3("int_cache"), ZEN3("ext_cache_local"), ZEN3("ext_cache_remote"), ZEN3("mem_io_local"),
      ZEN3("mem_io_remote")}},
    {"l3", "reads", COUNTER_GENERIC, {"LLC-loads"}},
    {"l3", "read_misses", INTEL | HYBRID, {L3_MISS}},
    {"l3", "read_misses", COUNTER_ZEN2, {ZEN2("rmt_cache"), ZEN2("lcl_dram"), ZEN2("rmt_dram")}},
    {"l3",
     "read_misses",
     COUNTER_ZEN3,
     {ZEN3("ext_cache_local"), ZEN3("ext_cache_remote"), ZEN3("mem_io_local"), ZEN3("mem_io_remote")}},
    {"l3", "read_misses", COUNTER_GENERIC, {"LLC-load-misses"}},
    {"l3", "writes", COUNTER_GENERIC | INTEL | HYBRID, {"LLC-stores"}},
    {"l3", "write_misses", COUNTER_GENERIC | INTEL | HYBRID, {"LLC-store-misses"}},

    {"dram", "reads", COUNTER_INTEL_SERVER, {LOCAL_DRAM, REMOTE_DRAM}},
    {"dram", "reads", COUNTER_INTEL_CLIENT | HYBRID, {L3_MISS}},
    {"dram", "reads", COUNTER_ZEN2, {ZEN2("lcl_dram"), ZEN2("rmt_dram")}},
    {"dram", "reads", COUNTER_ZEN3, {ZEN3("mem_io_local"), ZEN3("mem_io_remote")}},
    {"dram", "reads", COUNTER_GENERIC, {"LLC-load-misses"}},
};

/* Model numbers in Intel's family 6, from Haswell on. */
static const struct {
    enum counter_family family;
    const char *models;
} INTEL_MODELS[] = {
    {COUNTER_INTEL_CLIENT, "\x3c\x45\x46\x3d\x47\x4e\x5e\x8e\x9e\xa5\xa6\x7d\x7e\x8c\x8d\xa7"},
    {COUNTER_INTEL_SERVER, "\x55\x6a\x6c\x8f\xcf\xad\xae"},
    {COUNTER_INTEL_CLIENT, "\x3f\x4f\x56"}, /* servers whose DRAM events have other codes or errata */
    {COUNTER_INTEL_HYBRID, "\x97\x9a\xb7\xba\xbf"},
};

enum counter_family counter_family_of(struct processor processor)
{
    enum { INTEL_CORE_FAMILY = 6, ZEN2_FAMILY = 0x17, ZEN3_FAMILY = 0x19, ZEN5_FAMILY = 0x1a };
    if (processor.vendor == PROCESSOR_AMD && processor.family == ZEN2_FAMILY)
        return COUNTER_ZEN2;
    if (processor.vendor == PROCESSOR_AMD && (processor.family == ZEN3_FAMILY || processor.family == ZEN5_FAMILY))
        return COUNTER_ZEN3;
    bool intel = processor.vendor == PROCESSOR_INTEL && processor.family == INTEL_CORE_FAMILY && processor.model;
    for (size_t i = 0; intel && i < G_N_ELEMENTS(INTEL_MODELS); i++)
        if (strchr(INTEL_MODELS[i].models, (int)processor.model))
            return INTEL_MODELS[i].family;
    return COUNTER_GENERIC;
}

const struct counter_code *counter_code_find(enum counter_family family, const char *name)
{
    for (const struct counter_code *code = counter_codes; code->name; code++)
        if (code->families & family && g_ascii_strcasecmp(code->name, name) == 0)
            return code;
    return NULL;
}

void counter_level_events(enum counter_family family, const char *level, GPtrArray *names)
{
    for (const struct formula *formula = FORMULAS; formula < FORMULAS + G_N_ELEMENTS(FORMULAS); formula++) {
        if (!(formula->families & family) || !g_str_has_prefix(formula->level, level))
            continue;
        for (size_t i = 0; i < MAX_TERMS && formula->events[i]; i++)
            if (!g_ptr_array_find_with_equal_func(names, formula->events[i], g_str_equal, NULL))
                g_ptr_array_add(names, (char *)formula->events[i]);
    }
}

static double evaluate(const char *level, const char *metric, unsigned families, counter_lookup *lookup, void *context)
{
    for (const struct formula *formula = FORMULAS; formula < FORMULAS + G_N_ELEMENTS(FORMULAS); formula++) {
        if (!(formula->families & families) || strcmp(formula->level, level) != 0 ||
            strcmp(formula->metric, metric) != 0)
            continue;
        double sum = 0;
        for (size_t i = 0; i < MAX_TERMS && formula->events[i]; i++)
            sum += lookup(context, formula->events[i]);
        if (!isnan(sum))
            return sum;
    }
    return NAN;
}

void counters_add_levels(struct run *run, unsigned families, counter_lookup *lookup, void *context, int64_t time_ns)
{
    static const char *const levels[] = {"l1d", "l1i", "l2", "l3", "dram"};
    static const char *const metrics[] = {"reads", "writes", "read_misses", "write_misses"};
    for (size_t level = 0; level < G_N_ELEMENTS(levels); level++) {
        item_id item = 0;
        for (size_t metric = 0; metric < G_N_ELEMENTS(metrics); metric++) {
            double value = evaluate(levels[level], metrics[metric], families, lookup, context);
            if (isnan(value))
                continue;
            item = item ? item : run_add_item(run, "level", RUN_TOTALS, levels[level]);
            run_set_int(run, item, metrics[metric], llround(value));
        }
        if (item && time_ns)
            run_set_int(run, item, "native_time_ns", time_ns);
    }
}
