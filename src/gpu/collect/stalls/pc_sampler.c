#include "gpu/collect/stalls/pc_sampler.h"

#include "gpu/settings.h"

#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

enum {
    MAX_REASONS = 128,
    DRAIN_PCS = 4096,
    FINAL_PCS = 64 * 1024, /* what does not fit when sampling ends is discarded */
    SCRATCH_BYTES = 16 << 20,
    HARDWARE_BUFFER_BYTES = 256 << 20,
    DEFAULT_PERIOD_EXPONENT = 16,
};

struct pc_buffer {
    CUpti_PCSamplingData data;
    CUpti_PCSamplingStallReason *counts;
};

struct pc_sampler {
    const struct gpu_context *context;
    bool on_demand;
    size_t reason_count;
    uint32_t reasons[MAX_REASONS];
    struct pc_buffer drained; /* filled on request */
    struct pc_buffer final;   /* CUPTI's own staging area, which ends up with the last samples */
};

struct function {
    struct function_key {
        uint64_t cubin, symbol_index;
    } key;
    uint32_t id;
    UT_hash_handle hh;
};

static struct function *functions;
static pthread_mutex_t functions_lock = PTHREAD_MUTEX_INITIALIZER;

static uint32_t function_id(const CUpti_PCSamplingPCData *pc)
{
    struct function_key key;
    memset(&key, 0, sizeof key); /* it is hashed as bytes */
    key.cubin = pc->cubinCrc;
    key.symbol_index = pc->functionIndex;
    struct function *function = NULL;
    pthread_mutex_lock(&functions_lock);
    HASH_FIND(hh, functions, &key, sizeof key, function);
    if (!function && (function = gpu_allocate(1, sizeof *function))) {
        *function = (struct function){.key = key, .id = HASH_COUNT(functions) + 1};
        HASH_ADD(hh, functions, key, sizeof key, function);
        struct gpu_stall_function_record record = {pc->cubinCrc, function->id, pc->functionIndex};
        gpu_record_text(GPU_RECORD_STALL_FUNCTION, &record, sizeof record, pc->functionName ? pc->functionName : "");
    }
    pthread_mutex_unlock(&functions_lock);
    return function ? function->id : 0;
}

static void record_batch(const struct pc_sampler *sampler, const CUpti_PCSamplingData *data,
                         const struct launch *launch)
{
    static_assert(sizeof(CUpti_PCSamplingStallReason) == sizeof(struct gpu_stall_count), "counts are copied as is");
    if (!data->totalSamples && !data->totalNumPcs)
        return;
    struct gpu_stall_batch_record batch = {
        .samples = data->totalSamples,
        .dropped = data->droppedSamples,
        .outside = data->nonUsrKernelsTotalSamples,
        .context = sampler->context->id,
        .correlation = launch ? launch->correlation : 0,
        .path = launch ? launch->path : 0,
    };
    gpu_record(GPU_RECORD_STALL_BATCH, &batch, sizeof batch, NULL, 0);
    for (const CUpti_PCSamplingPCData *pc = data->pPcData; pc < data->pPcData + data->totalNumPcs; pc++) {
        struct gpu_stall_pc_record record = {batch.context, function_id(pc), (uint32_t)pc->pcOffset};
        gpu_record(GPU_RECORD_STALL_PC, &record, sizeof record, pc->stallReason,
                   pc->stallReasonCount * sizeof *pc->stallReason);
    }
}

static bool buffer_allocate(struct pc_buffer *buffer, size_t pcs, size_t reasons)
{
    buffer->counts = gpu_allocate(pcs * reasons, sizeof *buffer->counts);
    buffer->data = (CUpti_PCSamplingData){
        .size = sizeof buffer->data, .collectNumPcs = pcs, .pPcData = gpu_allocate(pcs, sizeof *buffer->data.pPcData)};
    if (!buffer->counts || !buffer->data.pPcData)
        return false;
    for (size_t i = 0; i < pcs; i++)
        buffer->data.pPcData[i] = (CUpti_PCSamplingPCData){.size = sizeof(CUpti_PCSamplingPCData),
                                                           .stallReason = buffer->counts + i * reasons};
    return true;
}

static void sampler_free(struct pc_sampler *sampler)
{
    free(sampler->drained.counts);
    free(sampler->drained.data.pPcData);
    free(sampler->final.counts);
    free(sampler->final.data.pPcData);
    free(sampler);
}

static bool record_reasons(struct pc_sampler *sampler)
{
    CUcontext handle = sampler->context->handle;
    CUpti_PCSamplingGetNumStallReasonsParams count = {
        .size = CUpti_PCSamplingGetNumStallReasonsParamsSize, .ctx = handle, .numStallReasons = &sampler->reason_count};
    if (!CUPTI_OK(cuptiPCSamplingGetNumStallReasons, &count))
        return false;
    if (!sampler->reason_count || sampler->reason_count > MAX_REASONS)
        return gpu_problem("CUPTI offers %zu stall reasons: it may be older than the driver, so name the one of the "
                           "driver's CUDA version with --cupti",
                           sampler->reason_count);

    char texts[MAX_REASONS][CUPTI_STALL_REASON_STRING_SIZE] = {0};
    char *names[MAX_REASONS];
    for (size_t i = 0; i < MAX_REASONS; i++)
        names[i] = texts[i];
    CUpti_PCSamplingGetStallReasonsParams list = {.size = CUpti_PCSamplingGetStallReasonsParamsSize,
                                                  .ctx = handle,
                                                  .numStallReasons = sampler->reason_count,
                                                  .stallReasonIndex = sampler->reasons,
                                                  .stallReasons = names};
    if (!CUPTI_OK(cuptiPCSamplingGetStallReasons, &list))
        return false;
    for (size_t i = 0; i < sampler->reason_count; i++) {
        struct gpu_stall_reason_record record = {.context = sampler->context->id, .reason = sampler->reasons[i]};
        gpu_record_text(GPU_RECORD_STALL_REASON, &record, sizeof record, names[i]);
    }
    return true;
}

#define ATTRIBUTE(type, member, ...)                                                                 \
    {                                                                                                \
        .attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##type, .attributeData.member = { \
            __VA_ARGS__                                                                              \
        } /* NOLINT(bugprone-macro-parentheses) */                                                   \
    }

static bool configure(struct pc_sampler *sampler)
{
    uint32_t period = (uint32_t)gpu_setting(GPU_PERIOD_VARIABLE, DEFAULT_PERIOD_EXPONENT);
    CUpti_PCSamplingConfigurationInfo attributes[] = {
        ATTRIBUTE(SAMPLING_PERIOD, samplingPeriodData, period),
        ATTRIBUTE(COLLECTION_MODE, collectionModeData, CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS),
        ATTRIBUTE(ENABLE_START_STOP_CONTROL, enableStartStopControlData, sampler->on_demand),
        ATTRIBUTE(SAMPLING_DATA_BUFFER, samplingDataBufferData, &sampler->final.data),
        ATTRIBUTE(SCRATCH_BUFFER_SIZE, scratchBufferSizeData, SCRATCH_BYTES),
        ATTRIBUTE(HARDWARE_BUFFER_SIZE, hardwareBufferSizeData, HARDWARE_BUFFER_BYTES),
    };
    CUpti_PCSamplingConfigurationInfoParams params = {.size = CUpti_PCSamplingConfigurationInfoParamsSize,
                                                      .ctx = sampler->context->handle,
                                                      .numAttributes = sizeof attributes / sizeof *attributes,
                                                      .pPCSamplingConfigurationInfo = attributes};
    if (!CUPTI_OK(cuptiPCSamplingSetConfigurationAttribute, &params))
        return false;
    struct gpu_stall_setup_record record = {sampler->context->device, sampler->context->id, period, sampler->on_demand};
    gpu_record(GPU_RECORD_STALL_SETUP, &record, sizeof record, NULL, 0);
    return true;
}

static CUptiResult disable(const struct pc_sampler *sampler)
{
    CUpti_PCSamplingDisableParams params = {.size = CUpti_PCSamplingDisableParamsSize, .ctx = sampler->context->handle};
    return cupti.cuptiPCSamplingDisable(&params);
}

struct pc_sampler *pc_sampler_open(const struct gpu_context *context, bool on_demand)
{
    struct pc_sampler *sampler = gpu_allocate(1, sizeof *sampler);
    CUpti_PCSamplingEnableParams enable = {.size = CUpti_PCSamplingEnableParamsSize, .ctx = context->handle};
    if (!sampler || !CUPTI_OK(cuptiPCSamplingEnable, &enable)) {
        free(sampler);
        return NULL;
    }
    sampler->context = context;
    sampler->on_demand = on_demand;
    if (record_reasons(sampler) && buffer_allocate(&sampler->drained, DRAIN_PCS, sampler->reason_count) &&
        buffer_allocate(&sampler->final, FINAL_PCS, sampler->reason_count) && configure(sampler))
        return sampler;
    (void)disable(sampler);
    sampler_free(sampler);
    return NULL;
}

bool pc_sampler_start(struct pc_sampler *sampler)
{
    CUpti_PCSamplingStartParams params = {.size = CUpti_PCSamplingStartParamsSize, .ctx = sampler->context->handle};
    return CUPTI_OK(cuptiPCSamplingStart, &params);
}

bool pc_sampler_stop(struct pc_sampler *sampler)
{
    CUpti_PCSamplingStopParams params = {.size = CUpti_PCSamplingStopParamsSize, .ctx = sampler->context->handle};
    return CUPTI_OK(cuptiPCSamplingStop, &params);
}

bool pc_sampler_drain(struct pc_sampler *sampler, const struct launch *launch)
{
    CUpti_PCSamplingData *data = &sampler->drained.data;
    const CUpti_PCSamplingData *staged = &sampler->final.data;
    CUpti_PCSamplingGetDataParams params = {
        .size = CUpti_PCSamplingGetDataParamsSize, .ctx = sampler->context->handle, .pcSamplingData = data};
    do {
        data->totalSamples = data->droppedSamples = data->nonUsrKernelsTotalSamples = data->totalNumPcs = 0;
        CUptiResult result = cupti.cuptiPCSamplingGetData(&params);
        if (result == CUPTI_ERROR_OUT_OF_MEMORY)
            return gpu_problem(
                "samples came faster than CUPTI could decode them, and those of %s were lost: raise --period",
                launch ? "some launches" : "the rest of the run");
        if (api_check_cupti(result, "cuptiPCSamplingGetData"))
            record_batch(sampler, data, launch);
    } while (data->totalNumPcs && (data->remainingNumPcs || staged->totalNumPcs || staged->remainingNumPcs));
    return true;
}

void pc_sampler_close(struct pc_sampler *sampler)
{
    if (!sampler->on_demand)
        (void)pc_sampler_drain(sampler, NULL);
    CUpti_PCSamplingData *data = &sampler->final.data;
    data->totalSamples = data->droppedSamples = data->nonUsrKernelsTotalSamples = 0;
    if (!api_check_cupti(disable(sampler), "cuptiPCSamplingDisable"))
        return; /* CUPTI may still write to the buffers */
    record_batch(sampler, data, NULL);
    if (data->remainingNumPcs)
        gpu_report("the last samples of %zu instructions did not fit CUPTI's buffer", data->remainingNumPcs);
    sampler_free(sampler);
}
