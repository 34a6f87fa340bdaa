#include "sim/presets.h"

#include <glib.h>
#include <string.h>

#include "sim/host.h"

/* Sizes are in KiB and times in cycles, as in the keys. */
#define CACHE(section, size, ways, data_time, tags_time)                                                           \
    "[perf_model/" #section "]\ncache_size = " #size "\nassociativity = " #ways "\ndata_access_time = " #data_time \
    "\ntags_access_time = " #tags_time "\n"
#define TLB(section, entries, ways) "[perf_model/" #section "]\nsize = " #entries "\nassociativity = " #ways "\n"
#define CORE(width, window) "[perf_model/core/interval_timer]\ndispatch_width = " #width "\nwindow_size = " #window "\n"
#define DRAM(latency_ns, controllers, gb_per_s)                                     \
    "[perf_model/dram]\nlatency = " #latency_ns "\nnum_controllers = " #controllers \
    "\nper_controller_bandwidth = " #gb_per_s "\n"

// clang-format off
static const struct {
    const char *name, *text;
} PRESETS[] = {
    /* Sniper's defaults, so that a file written for it means the same here. config.c has those of the other keys. */
    {"base",
     "[general]\ntotal_cores = 64\nenable_icache_modeling = false\n"
     "[perf_model/core]\nfrequency = 1\ntype = oneipc\n"
     "[perf_model/branch_predictor]\ntype = one_bit\nmispredict_penalty = 14\n"
     "[perf_model/cache]\nlevels = 2\n"
     CACHE(l1_icache, 32, 4, 3, 1) CACHE(l1_dcache, 32, 4, 3, 1) CACHE(l2_cache, 512, 8, 9, 3)
     DRAM(100, -1, 5)},
    {"nehalem",
     "[general]\nenable_icache_modeling = true\n"
     "[perf_model/core]\ntype = interval\n"
     CORE(4, 128) "num_outstanding_loadstores = 10\n"
     "[perf_model/branch_predictor]\ntype = tagged\nmispredict_penalty = 8\n"
     "[perf_model/sync]\nreschedule_cost = 1000\n"
     "[perf_model/tlb]\npenalty = 30\n"
     TLB(itlb, 128, 4) TLB(dtlb, 64, 4) TLB(stlb, 512, 4)
     "[perf_model/cache]\nlevels = 3\n"
     CACHE(l1_icache, 32, 4, 4, 1) CACHE(l1_dcache, 32, 8, 4, 1) CACHE(l2_cache, 256, 8, 8, 3) "writeback_time = 50\n"
     "[perf_model/l3_cache]\ndvfs_domain = global\n"},
    {"gainestown",
     "#include nehalem\n"
     "[perf_model/core]\nfrequency = 2.66\n"
     CACHE(l3_cache, 8192, 16, 30, 10) "shared_cores = 4\n"
     DRAM(45, -1, 7.6) "controllers_interleaving = 4\n"},
    {"haswell",
     "#include nehalem\n"
     "[general]\ntotal_cores = 4\n"
     "[perf_model/core]\nfrequency = 3.4\n"
     CORE(4, 192)
     TLB(stlb, 1024, 8)
     CACHE(l1_icache, 32, 8, 4, 1) CACHE(l2_cache, 256, 8, 11, 3) CACHE(l3_cache, 8192, 16, 32, 10) "shared_cores = 4\n"
     DRAM(50, 2, 12.8)},
    /* These two have the parameters of MemSysExplorer's files of the same names. */
    {"skylake",
     "#include nehalem\n"
     "[general]\ntotal_cores = 8\nenable_icache_modeling = false\n"
     "[perf_model/core]\nfrequency = 2.2\n"
     TLB(itlb, 128, 8) TLB(stlb, 1536, 12)
     CACHE(l1_icache, 32, 8, 3, 1) CACHE(l1_dcache, 32, 8, 3, 1) CACHE(l2_cache, 1024, 4, 9, 3) "writeback_time = 0\n"
     CACHE(l3_cache, 16384, 16, 35, 2) "shared_cores = 2\n"
     DRAM(93, 2, 7.6)},
    {"sunnycove",
     "#include skylake\n"
     CORE(5, 352)
     CACHE(l1_icache, 32, 8, 4, 1) CACHE(l1_dcache, 48, 12, 4, 1) CACHE(l2_cache, 512, 8, 10, 3)
     CACHE(l3_cache, 16384, 16, 36, 2)
     DRAM(90, 2, 25.6)},
    {"h100",
     "[gpu]\nl1_cache/cache_size = 256\nl1_cache/associativity = 16\n"
     "l2_cache/cache_size = 51200\nl2_cache/associativity = 16\nl2_cache/partitions = 2\ndram/fetch_bytes = 64\n"},
};
// clang-format on

static const char *fixed_text(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PRESETS); i++)
        if (strcmp(PRESETS[i].name, name) == 0)
            return PRESETS[i].text;
    return NULL;
}

bool sim_preset_exists(const char *name)
{
    return strcmp(name, "host") == 0 || fixed_text(name);
}

char *sim_preset_text(const char *name, struct error *err)
{
    return strcmp(name, "host") == 0 ? sim_host_config("/sys/devices/system/cpu", err) : g_strdup(fixed_text(name));
}
