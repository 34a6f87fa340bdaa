#include <unistd.h>

#include "gpu/host/inject.h"
#include "gpu/host/installation.h"
#include "gpu/settings.h"
#include "gpu/stalls/papi.h"

/* CUPTI decodes some tens of millions of samples a second. At 2^16 cycles an H100 takes four million. */
enum { CONTINUOUS_PERIOD = 16, SERIALIZED_PERIOD = 14, MIN_PERIOD = 5, MAX_PERIOD = 31 };

static const struct option_spec stalls_options[] = {
    {"period", 0, "N", "sample every 2^N cycles: 5 to 31, by default 16, or 14 when serialised"},
    {"serialize", 0, NULL, "run each launch alone, for results by launch and range; any launch filter implies it"},
    {"device", 0, "N", "sample this CUDA device only"},
    {"sass", 0, "FILE", "write the sampled kernels' SASS, with samples and source lines"},
    {"cubins", 0, "FOLDER", "save each sampled cubin"},
    {0},
};

/* Finds out before the program runs that an output has nowhere to go. */
static bool check_outputs(const json_t *options, struct error *err)
{
    const char *sass = options_text(options, "sass", NULL);
    const char *cubins = options_text(options, "cubins", NULL);
    g_autofree char *folder = sass ? g_path_get_dirname(sass) : NULL;
    if (sass && access(sass, F_OK) == 0 && !options_given(options, "force"))
        return error_set(err, "--sass %s: it exists; name another file, or replace it with --force", sass);
    if (sass && access(folder, W_OK | X_OK) != 0)
        return error_set(err, "--sass %s: cannot write in %s: %m", sass, folder);
    if (cubins && g_mkdir_with_parents(cubins, 0777) != 0)
        return error_set(err, "--cubins %s: %m", cubins);
    return true;
}

static bool prepare(struct recording *recording, struct error *err)
{
    const json_t *options = recording->options;
    bool serialized = options_given(options, "serialize") || gpu_is_filtered(options);
    uint64_t period = serialized ? SERIALIZED_PERIOD : CONTINUOUS_PERIOD;
    uint64_t device = 0;
    if (!options_number(options, "period", MIN_PERIOD, MAX_PERIOD, &period, err) ||
        !options_number(options, "device", 0, G_MAXINT32, &device, err) || !check_outputs(options, err))
        return false;
    gpu_pass_number(recording, GPU_PERIOD_VARIABLE, period);
    gpu_pass_number(recording, GPU_SERIALIZE_VARIABLE, serialized);
    gpu_pass_number(recording, GPU_TRACE_VARIABLE, options_given(options, PAPI_OPTION));
    if (options_given(options, "device"))
        gpu_pass_number(recording, GPU_DEVICE_VARIABLE, device);
    return gpu_inject(recording, recording->profiler->name, err);
}

const struct profiler gpu_stalls_profiler = {
    .name = "gpu-stalls",
    .summary = "why warps stall, by kernel, source line and instruction, from PC samples",
    .options = {stalls_options, gpu_filter_options, gpu_options},
    .check = gpu_check,
    .prepare = prepare,
    .interpret = gpu_stalls_interpret,
};
