#include "sim/host.h"

#include <glib.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "base/processor.h"
#include "sim/config.h"

/* What sysfs does not tell. Times are in cycles, from the start of a load to the use of its data. */
struct core_family {
    enum processor_vendor vendor;
    unsigned first_family, first_model;
    unsigned min_l1d_kib; /* tells Intel's generations apart, as their family number does not */
    unsigned width, window, outstanding_misses, mispredict_penalty, dtlb_entries, stlb_entries;
    unsigned latencies[3];
};

/* The first row that fits is taken. Widths are what a core sustains on ordinary code, below its peak. */
static const struct core_family FAMILIES[] = {
    {PROCESSOR_AMD, 0x1a, 0, 0, 6, 448, 32, 15, 96, 4096, {4, 14, 47}},
    {PROCESSOR_AMD, 0x19, 0, 0, 3, 256, 24, 14, 64, 2048, {4, 12, 46}},
    {PROCESSOR_AMD, 0x17, 0x30, 0, 3, 224, 22, 16, 64, 2048, {4, 12, 39}},
    {PROCESSOR_AMD, 0, 0, 0, 2, 192, 22, 19, 64, 1536, {4, 12, 39}},
    {PROCESSOR_INTEL, 0, 0, 48, 4, 448, 16, 15, 96, 2048, {5, 15, 80}},
    {PROCESSOR_OTHER, 0, 0, 0, 3, 224, 12, 15, 64, 1536, {4, 14, 55}},
};

enum {
    DRAM_LATENCY_NS = 95,
    DRAM_GB_PER_S_PER_CONTROLLER = 20,
    CORES_PER_CONTROLLER = 8,
    PAGE_WALK_CYCLES = 30,
    NESTED_PAGE_WALK_CYCLES = 200,
    MAX_CACHE_FOLDERS = 8,
};

struct host_cache {
    unsigned kib, ways, line_bytes, cores;
};

/* An empty string if the file is missing. */
static char *read_attribute(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : g_strdup("");
}

static unsigned read_number(const char *folder, const char *name)
{
    g_autofree char *text = read_attribute(folder, name);
    return (unsigned)g_ascii_strtoull(text, NULL, 10);
}

/* How many CPUs a list such as "0-3,8-11" names; at least one. */
static unsigned count_cpus(const char *folder, const char *name)
{
    g_autofree char *text = read_attribute(folder, name);
    g_auto(GStrv) ranges = g_strsplit(text, ",", -1);
    unsigned count = 0;
    for (char **range = ranges; *range; range++) {
        char *end = NULL;
        uint64_t first = g_ascii_strtoull(*range, &end, 10);
        count += *end == '-' ? g_ascii_strtoull(end + 1, NULL, 10) - first + 1 : 1;
    }
    return MAX(count, 1);
}

static void read_caches(const char *cpu_folder, unsigned threads_per_core, struct host_cache *caches)
{
    for (unsigned index = 0; index < MAX_CACHE_FOLDERS; index++) {
        g_autofree char *folder = g_strdup_printf("%s/cpu0/cache/index%u", cpu_folder, index);
        g_autofree char *type = read_attribute(folder, "type");
        unsigned level = read_number(folder, "level");
        if (level < 1 || SIM_L1I + level > SIM_L4)
            continue;
        caches[strcmp(type, "Instruction") == 0 ? SIM_L1I : SIM_L1I + level] = (struct host_cache){
            .kib = read_number(folder, "size"),
            .ways = read_number(folder, "ways_of_associativity"),
            .line_bytes = read_number(folder, "coherency_line_size"),
            .cores = MAX(count_cpus(folder, "shared_cpu_list") / threads_per_core, 1),
        };
    }
}

/* Times a chain of multiplications, each three cycles long. The fastest round is the one that nothing disturbed. */
static double measure_gigahertz(void)
{
    enum { ROUNDS = 1000, MULTIPLICATIONS = 30000, CYCLES_EACH = 3 };
    double least_ns = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        struct timespec start, stop;
        uint64_t value = 1;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int i = 0; i < MULTIPLICATIONS; i++)
            __asm__ volatile("imul %0, %0" : "+r"(value));
        clock_gettime(CLOCK_MONOTONIC, &stop);
        least_ns = fmin(least_ns, (double)(stop.tv_sec - start.tv_sec) * 1e9 + (double)(stop.tv_nsec - start.tv_nsec));
    }
    return MULTIPLICATIONS * CYCLES_EACH / least_ns;
}

/*
 * A virtual machine tells only the base clock, which can be a third below the real one. A measurement varies, so the
 * first is kept for each host: simulations must repeat.
 */
static unsigned measured_megahertz(struct processor processor)
{
    enum { ROUNDED_TO = 50 };
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "memlens", NULL);
    g_autofree char *name = g_strdup_printf("mhz-%s-%u-%u", g_get_host_name(), processor.family, processor.model);
    unsigned mhz = read_number(folder, name);
    if (mhz)
        return mhz;
    mhz = ROUNDED_TO * (unsigned)fmax(1, round(measure_gigahertz() * 1000 / ROUNDED_TO));
    g_autofree char *path = g_build_filename(folder, name, NULL), *text = g_strdup_printf("%u\n", mhz);
    if (g_mkdir_with_parents(folder, 0700) == 0)
        g_file_set_contents(path, text, -1, NULL);
    return mhz;
}

static const struct core_family *family_of(struct processor processor, unsigned l1d_kib)
{
    const struct core_family *family = FAMILIES;
    while (family->vendor != PROCESSOR_OTHER &&
           (family->vendor != processor.vendor || processor.family < family->first_family ||
            processor.model < family->first_model || l1d_kib < family->min_l1d_kib))
        family++;
    return family;
}

static void describe_caches(GString *text, const struct host_cache *caches, const struct core_family *family)
{
    unsigned levels = 0, cores = 1;
    for (enum sim_level level = SIM_L1I; level <= SIM_L4 && (caches[level].kib || level == SIM_L1I); level++) {
        const struct host_cache *cache = &caches[level];
        if (!cache->kib)
            continue;
        levels = MAX(level, SIM_L1D) - SIM_L1I;
        cores = (cache->cores + cores - 1) / cores * cores;
        unsigned set_bytes = cache->ways * cache->line_bytes;
        unsigned sets = set_bytes ? cache->kib * 1024 / set_bytes : 0;
        g_string_append_printf(text,
                               "[%s]\ncache_size = %u\nassociativity = %u\ncache_block_size = %u\nshared_cores = %u\n"
                               "address_hash = %s\ndata_access_time = %u\ntags_access_time = 0\nwriteback_time = %u\n",
                               sim_level_section(level), cache->kib, cache->ways, cache->line_bytes, cores,
                               sets & (sets - 1) ? "mod" : "mask", family->latencies[MIN(levels, 3) - 1],
                               level == SIM_L2 ? family->latencies[2] : 0);
    }
    g_string_append_printf(text, "[general]\nenable_icache_modeling = %d\n[perf_model/cache]\nlevels = %u\n",
                           caches[SIM_L1I].kib > 0, levels);
}

char *sim_host_config(const char *cpu_folder, struct error *err)
{
    unsigned threads_per_core = count_cpus(cpu_folder, "cpu0/topology/thread_siblings_list");
    unsigned cores = CLAMP(count_cpus(cpu_folder, "online") / threads_per_core, 1, SIM_MAX_CORES);
    struct host_cache caches[SIM_DRAM] = {0};
    read_caches(cpu_folder, threads_per_core, caches);
    if (!caches[SIM_L1D].kib) {
        error_format(err, "%s does not describe this machine's caches; name a machine with --config", cpu_folder);
        return NULL;
    }
    struct processor processor = processor_identify();
    const struct core_family *family = family_of(processor, caches[SIM_L1D].kib);
    unsigned mhz = read_number(cpu_folder, "cpu0/cpufreq/cpuinfo_max_freq") / 1000 ?: measured_megahertz(processor);

    GString *text = g_string_new(NULL);
    g_string_append_printf(
        text,
        "[general]\ntotal_cores = %u\n"
        "[perf_model]\ncore/type = interval\ncore/frequency = %u.%03u\ncore/interval_timer/dispatch_width = %u\n"
        "core/interval_timer/window_size = %u\ncore/interval_timer/num_outstanding_loadstores = %u\n"
        "branch_predictor/type = tagged\nbranch_predictor/mispredict_penalty = %u\n"
        "itlb/size = 64\nitlb/associativity = 8\ndtlb/size = %u\ndtlb/associativity = %u\n"
        "stlb/size = %u\nstlb/associativity = 8\ntlb/penalty = %d\n"
        "l2_cache/prefetcher = stride\nl2_cache/prefetcher/simple/num_prefetches = 16\n"
        "l2_cache/prefetcher/simple/stop_at_page_boundary = false\n"
        "llc/evict_buffers = 64\nsync/reschedule_cost = 2000\n"
        "dram/latency = %d\ndram/per_controller_bandwidth = %d\ndram/num_controllers = %u\n",
        cores, mhz / 1000, mhz % 1000, family->width, family->window, family->outstanding_misses,
        family->mispredict_penalty, family->dtlb_entries, family->dtlb_entries / 8, family->stlb_entries,
        processor.virtual ? NESTED_PAGE_WALK_CYCLES : PAGE_WALK_CYCLES, DRAM_LATENCY_NS, DRAM_GB_PER_S_PER_CONTROLLER,
        (cores + CORES_PER_CONTROLLER - 1) / CORES_PER_CONTROLLER);
    describe_caches(text, caches, family);
    return g_string_free(text, false);
}
