/* The parameters of a probed launch on a lane, and the helpers that run around it. */
#pragma once

#include "gpu/collect/memory/arguments.h"
#include "gpu/collect/memory/lanes.h"

/* Fills in the parameters of a launch on a taken lane, for `launch`'s kernel and NVTX path. False if the GPU has no
 * room. */
bool lane_bind(struct workspace *workspace, struct lane *lane, const struct code *code, const struct launch *launch,
               const struct arguments *arguments, struct fold_parameters *parameters);

/* The helper that goes before a kernel, if that code needs any. */
static inline enum helper lane_helper_before(const struct code *code)
{
    return code->slot_map ? HELPER_HANDOVER : HELPER_CONSTANTS;
}

/* The helper's launch for those parameters, or false if that code does not need it. */
bool lane_helper(const struct workspace *workspace, enum helper helper, const struct code *code,
                 CUDA_KERNEL_NODE_PARAMS *step);

/* Call for a taken, open lane once its graph is queued and the results are expected. */
void lane_end_round(const struct workspace *workspace, struct lane *lane, CUstream stream);
