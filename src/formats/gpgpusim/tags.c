#include "formats/gpgpusim/tags.h"

#include <string.h>

#define SCALAR(tag, metric, kind, unit, text) {tag, metric, GPGPUSIM_SCALAR, GPGPUSIM_##kind, unit, text}
#define CORES(tag, metric, kind, unit, text) {tag, metric, GPGPUSIM_BY_CORE, GPGPUSIM_##kind, unit, text}
#define CHANNELS(tag, metric, kind, unit, text) {tag, metric, GPGPUSIM_BY_CHANNEL, GPGPUSIM_##kind, unit, text}
#define BANKS(tag, text) {tag, tag, GPGPUSIM_BY_BANK, GPGPUSIM_TOTAL, "requests", text}
#define STACK(tag, kind, unit, text) {tag, tag, GPGPUSIM_STACKED, GPGPUSIM_##kind, unit, text}

static const struct gpgpusim_meaning meanings[] = {
    SCALAR(GPGPUSIM_CYCLE_TAG, "globalCycle", KERNEL_TOTAL, "cycles",
           "Sampled cycles, kernel after kernel; what a kernel ran after its last sample is left out"),
    SCALAR(GPGPUSIM_INSTRUCTIONS_TAG, "globalInsn", KERNEL_TOTAL, "instructions",
           "Thread instructions executed so far; the slope is IPC"),
    SCALAR(GPGPUSIM_EARLIER_INSTRUCTIONS_TAG, "globalTotInsn", TOTAL, "instructions",
           "Thread instructions of the kernels that have ended"),
    SCALAR("averagemflatency", "averagemflatency", LEVEL, "cycles",
           "Mean wait for an off-chip request: over the interval in 2.x, since the run began in later versions"),
    /* Whether these four are totals depends on the version, which derived.c works out from their values. */
    SCALAR("Ltworeadhit", "L2ReadHit", INTERVAL, "requests", "Reads that hit in L2, over all its banks"),
    SCALAR("Ltworeadmiss", "L2ReadMiss", INTERVAL, "requests", "Reads that missed L2, over all its banks"),
    SCALAR("Ltwowritehit", "L2WriteHit", INTERVAL, "requests", "Writes that hit in L2, over all its banks"),
    SCALAR("Ltwowritemiss", "L2WriteMiss", INTERVAL, "requests", "Writes that missed L2, over all its banks"),
    SCALAR("Lonereadmiss", "L1ReadMiss", TOTAL, "requests", "Global and local reads that missed L1, over all cores"),
    SCALAR("Lonewritemiss", "L1WriteMiss", TOTAL, "requests", "Global and local writes that missed L1, over all cores"),
    SCALAR("Loneconstmiss", "L1ConstMiss", TOTAL, "requests", "Constant cache misses, over all cores"),
    SCALAR("Lonetexturemiss", "L1TextMiss", TOTAL, "requests", "Texture cache misses, over all cores"),
    SCALAR("gpucompletedthreads", "globalCompletedThreads", KERNEL_TOTAL, "threads", "Threads that have ended"),
    SCALAR("gpgpunsentwrites", "globalSentWrites", TOTAL, "requests", "Writes that the cores have issued"),
    SCALAR("gpgpunprocessedwrites", "globalProcessedWrites", TOTAL, "requests", "Writes that DRAM has finished"),
    SCALAR("gpu_stall_by_MSHRwb", "gpu_stall_by_MSHRwb", TOTAL, "cycles",
           "Pipeline stalls while data back from memory is written to registers"),
    SCALAR("gpgpu_n_shmem_bkconflict", "gpgpu_n_shmem_bkconflict", TOTAL, "conflicts",
           "Bank conflicts in shared memory"),
    SCALAR("gpgpu_n_cache_bkconflict", "gpgpu_n_cache_bkconflict", TOTAL, "conflicts", "Bank conflicts in L1"),
    SCALAR("gpgpu_n_l1cache_bkconflict", "gpgpu_n_l1cache_bkconflict", TOTAL, "conflicts", "Bank conflicts in L1"),
    SCALAR("ctas_completed", "ctas_completed", INTERVAL, "blocks", "Thread blocks that ended"),

    CORES("shaderinsncount", "shaderInsn", TOTAL, "instructions",
          "Thread instructions executed so far by each core; the slope is its IPC"),
    CORES("shaderwarpinsncount", "shaderwarpinsncount", TOTAL, "instructions",
          "Warp instructions executed so far by each core"),
    CORES("shaderwarpdiv", "shaderWarpDiv", TOTAL, "branches",
          "Times that a warp diverged on each core; 3.2.2 and 4.x leave it at 0"),
    CORES("ShdrCTACount", "shdrctacount", LEVEL, "blocks", "Thread blocks resident on each core"),
    CORES("CacheMissRate_GlobalLocalL1_All", "cacheMissRate_globalL1_all", LEVEL, "ratio",
          "Each core's L1 miss rate for global and local memory"),
    CORES("CacheMissRate_TextureL1_All", "cacheMissRate_textureL1_all", LEVEL, "ratio",
          "Each core's texture cache miss rate"),
    CORES("CacheMissRate_ConstL1_All", "cacheMissRate_constL1_all", LEVEL, "ratio",
          "Each core's constant cache miss rate"),
    CORES("CacheMissRate_GlobalLocalL1_noMgHt", "cacheMissRate_globalL1_noMgHt", LEVEL, "ratio",
          "Each core's L1 miss rate for global and local memory, less misses that joined a request under way"),
    CORES("CacheMissRate_TextureL1_noMgHt", "cacheMissRate_textureL1_noMgHt", LEVEL, "ratio",
          "Each core's texture cache miss rate, less misses that joined a request under way"),
    CORES("CacheMissRate_ConstL1_noMgHt", "cacheMissRate_constL1_noMgHt", LEVEL, "ratio",
          "Each core's constant cache miss rate, less misses that joined a request under way"),

    CHANNELS("dramncmd", "dramCMD", INTERVAL, "commands", "Command slots that each DRAM channel had"),
    CHANNELS("dramnop", "dramNOP", INTERVAL, "commands", "Command slots that each DRAM channel left empty"),
    CHANNELS("dramnact", "dramNACT", INTERVAL, "commands", "Rows that each DRAM channel activated"),
    CHANNELS("dramnpre", "dramNPRE", INTERVAL, "commands", "Precharges on each DRAM channel"),
    CHANNELS("dramnreq", "dramNREQ", INTERVAL, "requests", "Reads and writes on each DRAM channel"),
    CHANNELS("dramavemrqs", "dramAveMRQS", LEVEL, "requests", "Mean length of each DRAM channel's request queue"),
    CHANNELS("dramutil", "dramUtil", LEVEL, "%", "Share of each DRAM channel's capacity in use, over all cycles"),
    CHANNELS("drameff", "dramEff", LEVEL, "%",
             "Share of each DRAM channel's capacity in use, over the cycles with a request waiting"),

    BANKS("dramglobal_acc_r", "Reads of global memory that reached each DRAM bank"),
    BANKS("dramglobal_acc_w", "Writes to global memory that reached each DRAM bank"),
    BANKS("dramlocal_acc_r", "Reads of local memory that reached each DRAM bank"),
    BANKS("dramlocal_acc_w", "Writes to local memory that reached each DRAM bank"),
    BANKS("dramconst_acc_r", "Reads of constant memory that reached each DRAM bank"),
    BANKS("dramtexture_acc_r", "Texture reads that reached each DRAM bank"),

    STACK("WarpDivergenceBreakdown", INTERVAL, "slots",
          "A core's issue slots: those that went unused by cause, the others by the warp's active threads"),
    STACK("WarpIssueSlotBreakdown", INTERVAL, "instructions", "Instructions issued from each warp slot of one core"),
    STACK("WarpIssueDynamicIdBreakdown", INTERVAL, "instructions",
          "Instructions that one core issued, by groups of 32 warps in launch order"),
    STACK("LDmemlatdist", LEVEL, "cycles", "Where a load's latency goes; only 2.x fills it in"),
    STACK("STmemlatdist", LEVEL, "cycles", "Where a store's latency goes; only 2.x fills it in"),
};

const struct gpgpusim_meaning *gpgpusim_tag_meaning(const char *tag)
{
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
        if (g_ascii_strcasecmp(tag, meanings[i].tag) == 0)
            return &meanings[i];
    }
    return NULL;
}

bool gpgpusim_tag_may_end_sample(const char *tag, const char *first_tag)
{
    if (g_ascii_strcasecmp(first_tag, "shaderinsncount") == 0)
        return g_ascii_strcasecmp(tag, "WarpDivergenceBreakdown") == 0;
    if (g_ascii_strcasecmp(first_tag, "CFLog00") == 0)
        return g_ascii_strcasecmp(tag, "STmemlatdist") == 0 || !gpgpusim_tag_meaning(tag);
    return true;
}

enum { THREADS_PER_BAND = 4, BANDS = 8, WARPS_PER_GROUP = 32 };

static char *divergence_name(uint32_t component, uint32_t count)
{
    static const char *const unused_in_2x[] = {"Fetch Stalled", "W0"};
    static const char *const unused_later[] = {"Idle", "Data Hazard", "Stall"};
    uint32_t unused = count - BANDS;
    if (unused != G_N_ELEMENTS(unused_in_2x) && unused != G_N_ELEMENTS(unused_later))
        return NULL;
    if (component < unused)
        return g_strdup(unused == G_N_ELEMENTS(unused_in_2x) ? unused_in_2x[component] : unused_later[component]);
    uint32_t before = (component - unused) * THREADS_PER_BAND;
    return g_strdup_printf("W%u:%u", before + 1, before + THREADS_PER_BAND);
}

char *gpgpusim_component_name(const char *metric, uint32_t component, uint32_t count)
{
    static const char *const stages[] = {"UNUSED",
                                         "FQPUSHED",
                                         "ICNT_PUSHED",
                                         "ICNT_INJECTED",
                                         "ICNT_AT_DEST",
                                         "DRAMQ",
                                         "DRAM_PROCESSING_START",
                                         "DRAM_PROCESSING_END",
                                         "DRAM_OUTQ",
                                         "2SH_ICNT_PUSHED",
                                         "2SH_ICNT_INJECTED",
                                         "2SH_ICNT_AT_DEST",
                                         "2SH_FQ_POP",
                                         "RETURN_Q",
                                         "WRITEBACK"};
    char *name = NULL;
    if (strcmp(metric, "WarpDivergenceBreakdown") == 0)
        name = divergence_name(component, count);
    else if (g_str_has_suffix(metric, "memlatdist") && count <= G_N_ELEMENTS(stages))
        name = g_strdup(stages[component]);
    else if (strcmp(metric, "WarpIssueDynamicIdBreakdown") == 0)
        name = g_strdup_printf("%u:%u", component * WARPS_PER_GROUP, (component + 1) * WARPS_PER_GROUP - 1);
    return name ? name : g_strdup_printf("%u", component);
}
