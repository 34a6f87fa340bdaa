#include <string.h>

#include "cpu/interpret/trace.h"
#include "gpu/host/inject.h"
#include "gpu/host/installation.h"
#include "gpu/memory/engine.h"
#include "gpu/memory/memory.h"
#include "gpu/memory/trace_output.h"
#include "gpu/settings.h"

static const struct option_spec memory_options[] = {
    {"spaces", 0, "LIST", "the memory to probe, of global, shared and local; all by default"},
    {"engine", 0, "NAME", "inline (fast; the default on sm_90 GPUs) or sanitizer (the default on all others)",
     "inline, sanitizer"},
    {"sanitizer", 0, "FILE", "the libsanitizer-public.so for the sanitizer engine"},
    {"instructions", 0, "A:B", "probe only each function's instructions from number A (0 is the first) to before B"},
    {"keep-occupancy", 0, NULL, "give probes no registers of their own; slower, but as many blocks run at once"},
    {"trace", 0, NULL, "save every warp access in RUN" CPU_TRACE_SUFFIX ", which `memlens trace` prints"},
    {"reuse", 0, NULL, "add the reuse distances of sectors and the miss-ratio curve"},
    {"activity", 0, NULL, "add requests over time within kernels: by SM, by source line and by active lanes"},
    {0},
};

bool memory_spaces(const json_t *options, unsigned *spaces, struct error *err)
{
    const char *list = options_text(options, "spaces", "all");
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    *spaces = 0;
    for (char **name = names; *name; name++) {
        unsigned mask = g_ascii_strcasecmp(g_strstrip(*name), "all") == 0 ? ALL_SPACES : 0;
        for (unsigned space = 0; space < SPACE_COUNT; space++)
            mask |= (g_ascii_strcasecmp(*name, space_names[space]) == 0) << space;
        if (!mask)
            return error_set(err, "--spaces takes global, shared and local, not '%s'", *name);
        *spaces |= mask;
    }
    return *spaces || error_set(err, "--spaces names no memory");
}

static bool prepare(struct recording *recording, struct error *err)
{
    unsigned spaces;
    if (!gpu_check(err)) {
        error_prepend(err, "gpu-memory cannot run here");
        return false;
    }
    if (!memory_spaces(recording->options, &spaces, err) || (!recording->native && !engine_prepare(recording, err)))
        return false;
    if (options_given(recording->options, "trace") && !cpu_trace_check(recording, err))
        return false;
    if (options_given(recording->options, "reuse") && !(spaces >> SPACE_GLOBAL & 1))
        return error_set(err, "--reuse follows global memory, which --spaces leaves out");
    gpu_pass_number(recording, GPU_ACCESS_TRACE_VARIABLE, trace_output_wanted(recording->options));
    gpu_pass_number(recording, GPU_SPACES_VARIABLE, spaces);
    gpu_pass_number(recording, GPU_KEEP_OCCUPANCY_VARIABLE, options_given(recording->options, "keep-occupancy"));
    return gpu_pass_interval(recording, "instructions", GPU_FIRST_INSTRUCTION_VARIABLE, GPU_END_INSTRUCTION_VARIABLE,
                             err) &&
           gpu_inject(recording, recording->native ? "gpu-memory-native" : "gpu-memory", err);
}

const struct profiler gpu_memory_profiler = {
    .name = "gpu-memory",
    .summary = "every access of every kernel: counts, sizes, coalescing, bank conflicts, the exact working set",
    .options = {memory_options, gpu_filter_options, gpu_options},
    .offers_time = true,
    .check = engine_check,
    .checks_itself = true,
    .prepare = prepare,
    .interpret = gpu_memory_interpret,
};
