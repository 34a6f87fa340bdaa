#include "gpu/collect/memory/binding.h"

#include "gpu/collect/memory/tracing.h"

static uint32_t list_sets(const struct launch *launch, uint32_t *sets)
{
    uint32_t *ranges = sets + FIRST_SET_OF_RANGE;
    uint32_t range_count = gpu_path_names(launch->path, ranges, MAX_SETS - FIRST_SET_OF_RANGE);
    sets[SET_OF_RUN] = 0;
    sets[SET_OF_KERNEL] = 2 * launch->kernel->id;
    for (uint32_t i = 0; i < range_count; i++)
        ranges[i] = 2 * ranges[i] + 1;
    return FIRST_SET_OF_RANGE + range_count;
}

bool lane_bind(struct workspace *workspace, struct lane *lane, const struct code *code, const struct launch *launch,
               const struct arguments *arguments, struct fold_parameters *parameters)
{
    *parameters = (struct fold_parameters){
        .probe = {.pool = workspace->pool,
                  .pages = workspace->pages.base,
                  .lane = lane->memory,
                  .directory = lane->memory + offsetof(struct probe_lane, directory),
                  .stamp = ++workspace->last_stamp},
        .nodes = workspace->nodes,
        .cells = workspace->cells.base,
        .ledger = workspace->ledger,
        .ring = (uintptr_t)lane->ring,
        .ring_words = lane->ring_words,
        .constants_from = code->constants_from,
        .constants_to = code->constants_to,
        .slot_map = code->slot_map,
        .constant_bytes = code->rewritten.constant_bytes,
        .slot_count = code->slot_count,
        .counter_copies = code->rewritten.counter_copies,
    };
    if (launch->selected)
        parameters->set_count = list_sets(launch, parameters->sets);
    if (launch->selected && workspace->tracing)
        tracing_bind(workspace->tracing, lane, &parameters->probe);
    return !code->rewritten.has_copies ||
           copy_room_bind(&lane->copies, workspace, &arguments->packed, &parameters->probe);
}

bool lane_helper(const struct workspace *workspace, enum helper helper, const struct code *code,
                 CUDA_KERNEL_NODE_PARAMS *step)
{
    static const unsigned blocks_per_sm[HELPER_COUNT] = {
        [HELPER_JOURNAL] = 2, [HELPER_COPIES] = 4, [HELPER_FOLD] = FOLD_BLOCKS_PER_SM};
    unsigned blocks = helper == HELPER_CONSTANTS ? (code->rewritten.constant_bytes + FOLD_THREADS - 1) / FOLD_THREADS
                                                 : blocks_per_sm[helper] * workspace->multiprocessors;
    if (helper == HELPER_HANDOVER)
        blocks = code->slot_map != 0;
    *step = (CUDA_KERNEL_NODE_PARAMS){workspace->helpers[helper], blocks, 1, 1, FOLD_THREADS, 1, 1};
    return blocks && ((helper != HELPER_JOURNAL && helper != HELPER_COPIES) || code->rewritten.has_copies);
}

void lane_end_round(const struct workspace *workspace, struct lane *lane, CUstream stream)
{
    struct fold_parameters parameters = {.ring = (uintptr_t)lane->ring, .ring_words = lane->ring_words};
    lane->round += CUDA_OK(cuLaunchKernel, workspace->helpers[HELPER_ROUND], 1, 1, 1, 1, 1, 1, 0, stream,
                           (void *[]){&parameters}, NULL);
}
