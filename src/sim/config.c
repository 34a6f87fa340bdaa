#include "sim/config.h"

#include <string.h>

#include "base/error.h"
#include "sim/config_reader.h"
#include "sim/settings.h"

/* Limits far above any real machine's. They keep times from overflowing and the simulator's memory bounded. */
enum {
    MAX_CYCLES = 1000000,
    MAX_NS = 10000000,
    MAX_CACHE_KIB = 4 << 20,
    MAX_CACHE_LINES = 1 << 26,
    MAX_ENTRIES = 1 << 16,
    MIN_LINE_BYTES = 8,
    MAX_LINE_BYTES = 1 << SIM_PAGE_SHIFT,
};

const char *sim_level_name(enum sim_level level)
{
    static const char *const names[SIM_LEVEL_COUNT] = {"l1i", "l1d", "l2", "l3", "l4", "dram"};
    return names[level];
}

const char *sim_level_section(enum sim_level level)
{
    static const char *const sections[SIM_LEVEL_COUNT] = {
        "perf_model/l1_icache", "perf_model/l1_dcache", "perf_model/l2_cache",
        "perf_model/l3_cache",  "perf_model/l4_cache",  "perf_model/dram",
    };
    return sections[level];
}

static bool is_power_of_two(uint64_t value)
{
    return (value & (value - 1)) == 0;
}

static uint64_t read_ns(struct config_reader *reader, const char *name, double fallback)
{
    return (uint64_t)llround(config_number(reader, name, fallback, 0, MAX_NS) * SIM_FS_PER_NS);
}

static uint64_t read_cycles(struct config_reader *reader, const char *name, double fallback, uint64_t cycle_fs)
{
    return (uint64_t)llround(config_number(reader, name, fallback, 0, MAX_CYCLES) * (double)cycle_fs);
}

/* Users' files carry these keys with 0 for "no special time". */
static void read_asymmetry(struct config_reader *reader, uint64_t *read_fs, uint64_t *write_fs)
{
    if (!config_flag(reader, "rw_enabled", true))
        return;
    *read_fs = read_ns(reader, "read_access_time", 0) ?: *read_fs;
    *write_fs = read_ns(reader, "write_access_time", 0) ?: *write_fs;
}

static struct cache_shape read_shape(struct config_reader *reader, unsigned line_bytes)
{
    static const char *const hashes[] = {"mask", "mod", NULL};
    const char *policies[CACHE_POLICY_COUNT + 1] = {0};
    for (int i = 0; i < CACHE_POLICY_COUNT; i++)
        policies[i] = cache_policy_name(i);

    double bytes = config_number(reader, "cache_size", CONFIG_REQUIRED, 1.0 / 128, MAX_CACHE_KIB) * 1024;
    struct cache_shape shape = {
        .ways = config_integer(reader, "associativity", CONFIG_REQUIRED, 1, CACHE_MAX_WAYS),
        .policy = config_choice(reader, "replacement_policy", policies),
        .srrip_bits = config_integer(reader, "srrip/bits", 2, 1, 8),
        .qbs_attempts = config_integer(reader, "qbs/attempts", 2, 1, MAX_ENTRIES),
    };
    double sets = bytes / line_bytes / shape.ways;
    shape.sets = (uint32_t)sets;
    bool masks = config_nearest(reader, "address_hash", hashes, 1) == 0;
    if (sets != shape.sets)
        config_refuse(reader, "cache_size", "not a whole number of sets with associativity %u and %u-byte lines",
                      shape.ways, line_bytes);
    else if (bytes / line_bytes > MAX_CACHE_LINES)
        config_refuse(reader, "cache_size", "more than %d lines", MAX_CACHE_LINES);
    else if (masks && !is_power_of_two(shape.sets))
        config_refuse(reader, "cache_size",
                      "with associativity %u that is %u sets, but address_hash = mask needs a power of two; "
                      "set %s/address_hash=mod",
                      shape.ways, shape.sets, reader->section);
    else if (shape.policy == CACHE_PLRU && (!is_power_of_two(shape.ways) || shape.ways > CACHE_MAX_PLRU_WAYS))
        config_refuse(reader, "associativity", "plru needs a power of two up to %d", CACHE_MAX_PLRU_WAYS);
    return shape;
}

static struct sim_prefetch_config read_prefetcher(struct config_reader *reader)
{
    static const char *const types[] = {"none", "simple", "stride", NULL};
    if (config_nearest(reader, "prefetcher", types, 2) == 0)
        return (struct sim_prefetch_config){0};
    config_expect(reader, "prefetcher/simple/flows_per_core", "false");
    return (struct sim_prefetch_config){
        .flows = config_integer(reader, "prefetcher/simple/flows", 16, 1, SIM_MAX_PREFETCH_FLOWS),
        .degree = config_integer(reader, "prefetcher/simple/num_prefetches", 4, 1, SIM_MAX_PREFETCH_DEGREE),
        .stop_at_page = config_flag(reader, "prefetcher/simple/stop_at_page_boundary", true),
        .on_prefetch_hit = config_flag(reader, "prefetcher/prefetch_on_prefetch_hit", true),
    };
}

static void read_cache(struct config_reader *reader, struct sim_parameters *machine, enum sim_level level)
{
    static const char *const domains[] = {"core", "global", NULL};
    static const char *const lookups[] = {"parallel", "sequential", NULL};
    struct sim_cache_config *cache = &machine->cores[reader->core].caches[level];
    int line_bytes = 1 << machine->line_shift;
    reader->section = sim_level_section(level);
    if (config_integer(reader, "cache_block_size", line_bytes, MIN_LINE_BYTES, MAX_LINE_BYTES) != line_bytes)
        config_refuse(reader, "cache_block_size", "every level needs the line size of l1_dcache, %d", line_bytes);
    cache->shape = read_shape(reader, line_bytes);

    uint64_t cycle_fs = machine->cores[config_choice(reader, "dvfs_domain", domains) ? 0 : reader->core].cycle_fs;
    cache->read_fs = cache->write_fs = read_cycles(reader, "data_access_time", CONFIG_REQUIRED, cycle_fs);
    read_asymmetry(reader, &cache->read_fs, &cache->write_fs);
    cache->miss_fs = read_cycles(reader, "tags_access_time", 1, cycle_fs);
    if (config_choice(reader, "perf_model_type", lookups)) {
        cache->read_fs += cache->miss_fs;
        cache->write_fs += cache->miss_fs;
    }
    cache->handover_fs = read_cycles(reader, "writeback_time", 0, cycle_fs);
    cache->write_through = config_flag(reader, "writethrough", false);
    cache->perfect = config_flag(reader, "perfect", false);
    cache->prefetch = read_prefetcher(reader);
    config_expect(reader, "passthrough", "false");
    config_expect(reader, "coherent", "true");
    config_expect(reader, "next_level_read_bandwidth", "0");
}

static struct cache_shape read_tlb(struct config_reader *reader, const char *section)
{
    reader->section = section;
    unsigned entries = config_integer(reader, "size", 0, 0, MAX_ENTRIES);
    unsigned ways = config_integer(reader, "associativity", 1, 1, CACHE_MAX_WAYS);
    if (entries % ways != 0)
        config_refuse(reader, "size", "not a multiple of the associativity, %u", ways);
    return (struct cache_shape){.sets = entries / ways, .ways = ways};
}

static void read_pipeline(struct config_reader *reader, struct sim_core_config *core)
{
    static const char *const types[] = {"oneipc", "interval", NULL};
    static const char *const predictors[] = {"none", "one_bit", "tagged", NULL};
    reader->section = "perf_model/core";
    core->cycle_fs = (uint64_t)llround(SIM_FS_PER_NS / config_number(reader, "frequency", 1, 0.001, 100));
    bool one_ipc = core->one_ipc = config_nearest(reader, "type", types, 1) == 0;
    core->in_order = config_flag(reader, "rob_timer/in_order", false) || one_ipc;
    config_expect(reader, "logical_cpus", "1");
    core->dispatch_width = one_ipc ? 1 : config_integer(reader, "interval_timer/dispatch_width", 4, 1, 64);
    core->window = one_ipc ? 1 : config_integer(reader, "interval_timer/window_size", 128, 1, MAX_ENTRIES);
    core->outstanding_misses = config_integer(reader, "interval_timer/num_outstanding_loadstores", 8, 1, MAX_ENTRIES);
    reader->section = sim_level_section(SIM_L1D);
    core->outstanding_misses =
        (unsigned)config_integer(reader, "outstanding_misses", 0, 0, MAX_ENTRIES) ?: core->outstanding_misses;

    reader->section = "perf_model/branch_predictor";
    core->predictor = config_nearest(reader, "type", predictors, SIM_PREDICT_TAGGED);
    core->mispredict_fs = read_cycles(reader, "mispredict_penalty", 14, core->cycle_fs);
}

static void read_core(struct config_reader *reader, struct sim_parameters *machine)
{
    struct sim_core_config *core = &machine->cores[reader->core];
    read_pipeline(reader, core);
    reader->section = "perf_model/tlb";
    core->page_walk_fs = read_cycles(reader, "penalty", 0, core->cycle_fs);
    config_expect(reader, "penalty_parallel", "true");
    core->tlbs[SIM_ITLB] = read_tlb(reader, "perf_model/itlb");
    core->tlbs[SIM_DTLB] = read_tlb(reader, "perf_model/dtlb");
    core->tlbs[SIM_STLB] = read_tlb(reader, "perf_model/stlb");
    for (enum sim_level level = SIM_L1I; level < SIM_DRAM; level++)
        if (sim_has_level(machine, level))
            read_cache(reader, machine, level);
}

/* The caches must form a tree: whatever cores share a level also share the next. */
static void read_sharing(struct config_reader *reader, struct sim_parameters *machine)
{
    for (enum sim_level level = SIM_L1I; level <= machine->last_cache; level++) {
        reader->section = sim_level_section(level);
        machine->shared_cores[level] = config_integer(reader, "shared_cores", 1, 1, SIM_MAX_CORES);
        for (enum sim_level before = SIM_L1I; before < level && level > SIM_L1D; before++)
            if (machine->shared_cores[level] % machine->shared_cores[before] != 0)
                config_refuse(reader, "shared_cores", "must be a multiple of %s/shared_cores, %u",
                              sim_level_section(before), machine->shared_cores[before]);
    }
}

static void read_layout(struct config_reader *reader, struct sim_parameters *machine)
{
    static const char *const protocols[] = {"mesi", "msi", NULL};
    reader->section = "general";
    machine->has_icache = config_flag(reader, "enable_icache_modeling", false);
    reader->section = "perf_model";
    machine->last_cache = SIM_L1I + config_integer(reader, "cache/levels", 2, 1, SIM_L4 - SIM_L1I);
    machine->evict_buffers = config_integer(reader, "llc/evict_buffers", 8, 1, MAX_ENTRIES);
    machine->wake_fs = read_ns(reader, "sync/reschedule_cost", 0);
    config_expect(reader, "nuca/enabled", "false");
    reader->section = sim_level_section(SIM_L1D);
    unsigned line_bytes = config_integer(reader, "cache_block_size", 64, MIN_LINE_BYTES, MAX_LINE_BYTES);
    if (!is_power_of_two(line_bytes))
        config_refuse(reader, "cache_block_size", "must be a power of two");
    machine->line_shift = __builtin_ctz(line_bytes);
    reader->section = "caching_protocol";
    machine->grants_exclusive = config_nearest(reader, "variant", protocols, 0) == 0;
    config_expect(reader, "type", "parametric_dram_directory_msi");
    reader->section = "clock_skew_minimization/barrier";
    machine->skew_fs = read_ns(reader, "quantum", 100);
    reader->section = "scheduler";
    machine->time_slice_fs = (uint64_t)config_integer(reader, "pinned/quantum", 1e6, 1, INT_MAX) * SIM_FS_PER_NS;
    config_expect(reader, "type", "pinned");
    read_sharing(reader, machine);
}

static void read_dram(struct config_reader *reader, struct sim_parameters *machine)
{
    struct sim_dram_config *dram = &machine->dram;
    reader->section = "perf_model/dram_directory";
    machine->directory_fs = read_cycles(reader, "directory_cache_access_time", 10, machine->cores[0].cycle_fs);
    config_expect(reader, "directory_type", "full_map");
    reader->section = sim_level_section(SIM_DRAM);
    dram->read_fs = dram->write_fs = read_ns(reader, "latency", CONFIG_REQUIRED);
    read_asymmetry(reader, &dram->read_fs, &dram->write_fs);
    double bytes_per_ns = config_number(reader, "per_controller_bandwidth", CONFIG_REQUIRED, 0.001, 1e6);
    dram->transfer_fs = (uint64_t)llround((1 << machine->line_shift) / bytes_per_ns * SIM_FS_PER_NS);
    dram->queueing = config_flag(reader, "queue_model/enabled", true);
    int controllers = config_integer(reader, "num_controllers", -1, -1, SIM_MAX_CORES);
    unsigned cores_each = config_integer(reader, "controllers_interleaving", 0, 0, SIM_MAX_CORES) ?: 1;
    if (controllers == 0)
        config_refuse(reader, "num_controllers", "expected at least 1, or -1 for one to each group of cores");
    dram->controllers = controllers > 0 ? (unsigned)controllers : (machine->core_count + cores_each - 1) / cores_each;
    config_expect(reader, "type", "constant");
    config_expect(reader, "cache/enabled", "false");
    config_expect(reader, "direct_access", "false");
}

static void read_traces(struct config_reader *reader, struct sim_config *config)
{
    for (enum sim_level level = SIM_L1I; level < SIM_LEVEL_COUNT; level++) {
        reader->section = sim_level_section(level);
        if (!sim_has_level(config->parameters, level) || !config_flag(reader, "trace_enabled", false))
            continue;
        const char *file = config_text(reader, "trace_file");
        config->trace_files[level] = file ? g_strdup(file) : g_strconcat(sim_level_name(level), "_trace.out", NULL);
        config->parameters->traced_levels |= 1U << level;
        config_text(reader, "trace_buffer_size"); /* changes nothing in the file */
    }
}

/* Sections that steer Sniper itself say nothing about the machine, unless the user set the key just now. */
static bool describes_machine(const struct sim_setting *setting)
{
    static const char *const tool_sections[] = {
        "bbv/",   "clock_skew_minimization/", "core/",     "fault_injection/", "general/",
        "hooks/", "instruction_tracer/",      "log/",      "loop_tracer/",     "osemu/",
        "power/", "progress_trace/",          "sampling/", "routine_tracer/",  "traceinput/",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(tool_sections); i++)
        if (g_str_has_prefix(setting->key, tool_sections[i]))
            return strcmp(setting->origin, "--set") == 0;
    return true;
}

static void note_unused(const struct sim_settings *settings, GPtrArray *unmodelled)
{
    g_autoptr(GPtrArray) list = sim_settings_list(settings);
    for (unsigned i = 0; i < list->len; i++) {
        const struct sim_setting *setting = list->pdata[i];
        if (!setting->used && !setting->built_in && describes_machine(setting))
            g_ptr_array_add(unmodelled, g_strdup(setting->key));
    }
}

static bool resolve(struct sim_config *config, struct sim_settings *settings, struct error *err)
{
    struct config_reader reader = {.settings = settings, .unmodelled = config->unmodelled, .err = err};
    reader.section = "gpu";
    if (config_text(&reader, "l2_cache/cache_size"))
        config_refuse(&reader, "l2_cache/cache_size", "this is a GPU, and needs a trace of gpu-memory");
    reader.section = "general";
    unsigned core_count = config_integer(&reader, "total_cores", 1, 1, SIM_MAX_CORES);
    struct sim_parameters *machine = config->parameters = g_malloc0(sim_parameters_bytes(core_count));
    machine->core_count = core_count;
    read_layout(&reader, machine);
    for (reader.core = 0; reader.core < core_count && !reader.failed; reader.core++)
        read_core(&reader, machine);
    reader.core = 0;
    read_dram(&reader, machine);
    read_traces(&reader, config);
    note_unused(settings, config->unmodelled);
    config->text = sim_settings_format(settings);
    return !reader.failed;
}

struct sim_config *sim_config_load(const char *name, char *const *overrides, struct error *err)
{
    struct sim_config *config = g_new0(struct sim_config, 1);
    config->name = g_path_get_basename(name);
    if (g_str_has_suffix(config->name, ".cfg"))
        *strrchr(config->name, '.') = '\0';
    config->unmodelled = g_ptr_array_new_with_free_func(g_free);

    struct sim_settings *settings = sim_settings_load(name, err);
    bool ok = settings != NULL;
    for (; ok && overrides && *overrides; overrides++)
        ok = sim_settings_override(settings, *overrides, err);
    ok = ok && resolve(config, settings, err);
    sim_settings_free(settings);
    if (ok)
        return config;
    sim_config_free(config);
    return NULL;
}

void sim_config_free(struct sim_config *config)
{
    if (!config)
        return;
    for (int level = 0; level < SIM_LEVEL_COUNT; level++)
        g_free(config->trace_files[level]);
    g_ptr_array_unref(config->unmodelled);
    g_free(config->parameters);
    g_free(config->text);
    g_free(config->name);
    g_free(config);
}
