#include "gpu/collect/memory/allocations.h"

#include "gpu/collect/memory/workspace.h"

bool allocations_start(void)
{
    return gpu_listen_to_driver("cuMemAlloc") && gpu_listen_to_driver("cuMemHostAlloc") &&
           gpu_listen_to_driver("cuMemHostRegister") && gpu_listen_to_driver("cuMemMap");
}

void allocations_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (call->callbackSite != CUPTI_API_EXIT || *(const CUresult *)call->functionReturnValue != CUDA_SUCCESS)
        return;
    /* In each group the address and the size are the first two arguments. */
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync_ptsz:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync_ptsz:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocHost_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc: {
        const cuMemAlloc_v2_params *allocation = call->functionParams;
        workspace_note_memory(*allocation->dptr, allocation->bytesize);
        break;
    }
    case CUPTI_DRIVER_TRACE_CBID_cuMemMap:
    case CUPTI_DRIVER_TRACE_CBID_cuMemHostRegister_v2: {
        const cuMemMap_params *mapping = call->functionParams;
        workspace_note_memory(mapping->ptr, mapping->size);
        break;
    }
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2: {
        const cuMemAllocPitch_v2_params *pitched = call->functionParams;
        workspace_note_memory(*pitched->dptr, *pitched->pPitch * pitched->Height);
        break;
    }
    default:
        break;
    }
}
