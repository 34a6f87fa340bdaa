#include "gpu/collect/memory/allocations.h"

#include "gpu/collect/memory/objects.h"
#include "gpu/collect/memory/transfers.h"

#define ARGUMENTS(function) ((const function##_params *)arguments)

bool allocations_start(void)
{
    static const char *const prefixes[] = {
        "cuMemAlloc", "cuMemHostAlloc", "cuMemHostRegister", "cuMemHostUnregister", "cuMemFree", "cuMemMap",
        "cuMemUnmap", "cuIpc",          "cuModuleGetGlobal", "cuLibraryGetGlobal",
    };
    bool ok = transfers_start();
    for (size_t i = 0; ok && i < sizeof prefixes / sizeof *prefixes; i++)
        ok = gpu_listen_to_driver(prefixes[i]);
    return ok;
}

static struct gpu_context *current_context(void)
{
    CUcontext handle = NULL;
    cuda.cuCtxGetCurrent(&handle);
    return gpu_context_find(handle);
}

/* The context gets its workspace now, as copies may come before any launch. */
static void add(enum object_kind kind, uint64_t address, uint64_t bytes, const char *name)
{
    struct gpu_context *context = current_context();
    workspace_note_memory(address, bytes);
    if (context && !workspace_peek(context)) {
        CUstreamCaptureMode mode = workspace_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
        workspace_of(context);
        workspace_capture_mode(mode);
    }
    objects_add(context, kind, address, bytes, name);
}

void allocations_add_variable(const char *name, uint64_t address, uint64_t bytes)
{
    objects_add(current_context(), OBJECT_VARIABLE, address, bytes, name);
}

void allocations_add_to_pool(uint64_t address, uint64_t bytes)
{
    add(OBJECT_POOL, address, bytes, NULL);
}

/* For functions whose first two arguments are a place for the address, and the size. */
static void add_allocation(enum object_kind kind, const void *arguments)
{
    add(kind, *ARGUMENTS(cuMemAlloc_v2)->dptr, ARGUMENTS(cuMemAlloc_v2)->bytesize, NULL);
}

/* The caller need not have asked for both the address and the size. */
static void add_symbol(CUpti_CallbackId id, const cuModuleGetGlobal_v2_params *lookup)
{
    CUdeviceptr address;
    size_t bytes;
    CUresult result = id == CUPTI_DRIVER_TRACE_CBID_cuLibraryGetGlobal
                          ? cuda.cuLibraryGetGlobal(&address, &bytes, (CUlibrary)lookup->hmod, lookup->name)
                          : cuda.cuModuleGetGlobal(&address, &bytes, lookup->hmod, lookup->name);
    if (result == CUDA_SUCCESS)
        add(OBJECT_SYMBOL, address, bytes, lookup->name);
}

static void add_imported(CUdeviceptr address)
{
    size_t bytes = 0;
    if (CUDA_OK(cuMemGetAddressRange, &address, &bytes, address))
        add(OBJECT_IMPORTED, address, bytes, NULL);
}

/* True if the call made an object. */
static bool follow_birth(CUpti_CallbackId id, const void *arguments)
{
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2:
        add_allocation(OBJECT_DEVICE, arguments);
        return true;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged:
        add_allocation(OBJECT_MANAGED, arguments);
        return true;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync_ptsz:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync_ptsz:
        add_allocation(OBJECT_POOL, arguments);
        return true;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocHost_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc:
        add_allocation(OBJECT_PINNED, arguments);
        return true;
    case CUPTI_DRIVER_TRACE_CBID_cuMemMap:
        add(OBJECT_MAPPED, ARGUMENTS(cuMemMap)->ptr, ARGUMENTS(cuMemMap)->size, NULL);
        return true;
    case CUPTI_DRIVER_TRACE_CBID_cuMemHostRegister_v2:
        add(OBJECT_REGISTERED, (uintptr_t)ARGUMENTS(cuMemHostRegister_v2)->p, ARGUMENTS(cuMemHostRegister_v2)->bytesize,
            NULL);
        return true;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2:
        add(OBJECT_PITCHED, *ARGUMENTS(cuMemAllocPitch_v2)->dptr,
            *ARGUMENTS(cuMemAllocPitch_v2)->pPitch * ARGUMENTS(cuMemAllocPitch_v2)->Height, NULL);
        return true;
    case CUPTI_DRIVER_TRACE_CBID_cuIpcOpenMemHandle:
    case CUPTI_DRIVER_TRACE_CBID_cuIpcOpenMemHandle_v2:
        add_imported(*ARGUMENTS(cuIpcOpenMemHandle_v2)->pdptr);
        return true;
    case CUPTI_DRIVER_TRACE_CBID_cuModuleGetGlobal_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuLibraryGetGlobal:
        add_symbol(id, arguments);
        return true;
    default:
        return false;
    }
}

void allocations_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    static thread_local uint32_t newest_before_call;
    const void *arguments = call->functionParams;
    if (call->callbackSite == CUPTI_API_ENTER)
        newest_before_call = objects_newest();
    if (!gpu_call_succeeded(call) || follow_birth(id, arguments))
        return;
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuMemFreeHost:
    case CUPTI_DRIVER_TRACE_CBID_cuMemHostUnregister:
    case CUPTI_DRIVER_TRACE_CBID_cuIpcCloseMemHandle:
        objects_end(ARGUMENTS(cuMemFree_v2)->dptr, 1, newest_before_call);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemUnmap:
        objects_end(ARGUMENTS(cuMemUnmap)->ptr, ARGUMENTS(cuMemUnmap)->size, newest_before_call);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuIpcGetMemHandle:
        objects_note_export(ARGUMENTS(cuIpcGetMemHandle)->dptr);
        break;
    default:
        transfers_on_call(id, call);
        break;
    }
}
