/*
 * The CUDA driver and CUPTI, found at run time so that the library loads anywhere and needs only libc. To call another
 * function, add it to its table. One that the loaded library lacks stays NULL, and CUDA_OK and CUPTI_OK report it.
 */
#pragma once

#include <cuda.h>
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#define CUDA_FUNCTIONS(X)                          \
    X(cuCtxGetCurrent)                             \
    X(cuCtxGetDevice)                              \
    X(cuCtxGetStreamPriorityRange)                 \
    X(cuCtxPopCurrent)                             \
    X(cuCtxPushCurrent)                            \
    X(cuCtxRecordEvent)                            \
    X(cuCtxSynchronize)                            \
    X(cuDeviceGetAttribute)                        \
    X(cuDeviceGetName)                             \
    X(cuDriverGetVersion)                          \
    X(cuEventCreate)                               \
    X(cuEventDestroy)                              \
    X(cuEventQuery)                                \
    X(cuFuncGetAttribute)                          \
    X(cuFuncGetModule)                             \
    X(cuFuncGetName)                               \
    X(cuFuncLoad)                                  \
    X(cuFuncSetAttribute)                          \
    X(cuGetErrorName)                              \
    X(cuGraphAddDependencies)                      \
    X(cuGraphAddKernelNode)                        \
    X(cuGraphChildGraphNodeGetGraph)               \
    X(cuGraphClone)                                \
    X(cuGraphCreate)                               \
    X(cuGraphDestroy)                              \
    X(cuGraphDestroyNode)                          \
    X(cuGraphEventRecordNodeSetEvent)              \
    X(cuGraphEventWaitNodeSetEvent)                \
    X(cuGraphExecDestroy)                          \
    X(cuGraphExecGetFlags)                         \
    X(cuGraphExecKernelNodeSetParams)              \
    X(cuGraphExecUpdate)                           \
    X(cuGraphGetEdges)                             \
    X(cuGraphGetNodes)                             \
    X(cuGraphHostNodeSetParams)                    \
    X(cuGraphInstantiateWithFlags)                 \
    X(cuGraphKernelNodeCopyAttributes)             \
    X(cuGraphKernelNodeGetAttribute)               \
    X(cuGraphKernelNodeGetParams)                  \
    X(cuGraphKernelNodeSetParams)                  \
    X(cuGraphMemAllocNodeGetParams)                \
    X(cuGraphMemcpyNodeGetParams)                  \
    X(cuGraphMemcpyNodeSetParams)                  \
    X(cuGraphMemsetNodeGetParams)                  \
    X(cuGraphMemsetNodeSetParams)                  \
    X(cuGraphNodeFindInClone)                      \
    X(cuGraphNodeGetType)                          \
    X(cuGraphNodeSetEnabled)                       \
    X(cuGraphNodeSetParams)                        \
    X(cuKernelGetFunction)                         \
    X(cuKernelGetName)                             \
    X(cuLaunchKernel)                              \
    X(cuLaunchKernelEx)                            \
    X(cuLibraryGetGlobal)                          \
    X(cuLibraryGetModule)                          \
    X(cuMemAddressFree)                            \
    X(cuMemAddressReserve)                         \
    X(cuMemAlloc)                                  \
    X(cuMemCreate)                                 \
    X(cuMemGetAddressRange)                        \
    X(cuMemGetInfo)                                \
    X(cuMemHostAlloc)                              \
    X(cuMemMap)                                    \
    X(cuMemRelease)                                \
    X(cuMemSetAccess)                              \
    X(cuMemUnmap)                                  \
    X(cuMemcpyDtoHAsync)                           \
    X(cuMemcpyHtoDAsync)                           \
    X(cuMemsetD32Async)                            \
    X(cuMemsetD8Async)                             \
    X(cuModuleEnumerateFunctions)                  \
    X(cuModuleGetFunction)                         \
    X(cuModuleGetFunctionCount)                    \
    X(cuModuleGetGlobal)                           \
    X(cuModuleLoadData)                            \
    X(cuModuleUnload)                              \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
    X(cuStreamCreate)                              \
    X(cuStreamCreateWithPriority)                  \
    X(cuStreamGetId)                               \
    X(cuStreamIsCapturing)                         \
    X(cuStreamQuery)                               \
    X(cuStreamSynchronize)                         \
    X(cuThreadExchangeStreamCaptureMode)

#define CUPTI_FUNCTIONS(X)                          \
    X(cuptiActivityEnable)                          \
    X(cuptiActivityFlushAll)                        \
    X(cuptiActivityGetNextRecord)                   \
    X(cuptiActivityGetNumDroppedRecords)            \
    X(cuptiActivityRegisterCallbacks)               \
    X(cuptiDeviceGetChipName)                       \
    X(cuptiEnableCallback)                          \
    X(cuptiGetCallbackName)                         \
    X(cuptiGetCallbackState)                        \
    X(cuptiGetContextId)                            \
    X(cuptiGetCubinCrc)                             \
    X(cuptiGetDeviceId)                             \
    X(cuptiGetResultString)                         \
    X(cuptiGetTimestamp)                            \
    X(cuptiGetVersion)                              \
    X(cuptiPCSamplingDisable)                       \
    X(cuptiPCSamplingEnable)                        \
    X(cuptiPCSamplingGetData)                       \
    X(cuptiPCSamplingGetNumStallReasons)            \
    X(cuptiPCSamplingGetStallReasons)               \
    X(cuptiPCSamplingSetConfigurationAttribute)     \
    X(cuptiPCSamplingStart)                         \
    X(cuptiPCSamplingStop)                          \
    X(cuptiPmSamplingCounterDataGetSampleInfo)      \
    X(cuptiPmSamplingCounterDataImageInitialize)    \
    X(cuptiPmSamplingDecodeData)                    \
    X(cuptiPmSamplingDisable)                       \
    X(cuptiPmSamplingEnable)                        \
    X(cuptiPmSamplingGetCounterDataInfo)            \
    X(cuptiPmSamplingGetCounterDataSize)            \
    X(cuptiPmSamplingSetConfig)                     \
    X(cuptiPmSamplingStart)                         \
    X(cuptiPmSamplingStop)                          \
    X(cuptiProfilerHostConfigAddMetrics)            \
    X(cuptiProfilerHostDeinitialize)                \
    X(cuptiProfilerHostEvaluateToGpuValues)         \
    X(cuptiProfilerHostGetConfigImage)              \
    X(cuptiProfilerHostGetConfigImageSize)          \
    X(cuptiProfilerHostGetMetricProperties)         \
    X(cuptiProfilerHostGetNumOfPasses)              \
    X(cuptiProfilerHostInitialize)                  \
    X(cuptiProfilerInitialize)                      \
    X(cuptiRangeProfilerCounterDataImageInitialize) \
    X(cuptiRangeProfilerDecodeData)                 \
    X(cuptiRangeProfilerDisable)                    \
    X(cuptiRangeProfilerEnable)                     \
    X(cuptiRangeProfilerGetCounterDataInfo)         \
    X(cuptiRangeProfilerGetCounterDataSize)         \
    X(cuptiRangeProfilerPopRange)                   \
    X(cuptiRangeProfilerPushRange)                  \
    X(cuptiRangeProfilerSetConfig)                  \
    X(cuptiRangeProfilerStart)                      \
    X(cuptiRangeProfilerStop)                       \
    X(cuptiSubscribe)

#define API_POINTER(function) typeof(function) *function; /* NOLINT(bugprone-macro-parentheses) */
extern struct cuda_api {
    CUDA_FUNCTIONS(API_POINTER)
} cuda;
extern struct cupti_api {
    CUPTI_FUNCTIONS(API_POINTER)
} cupti;

/* Call a function and tell whether it succeeded. A failure is recorded with its cause and, if one is known, its fix. */
#define CUDA_OK(function, ...) \
    (cuda.function ? api_check_cuda(cuda.function(__VA_ARGS__), #function) : api_lacks_cuda(#function))
#define CUPTI_OK(function, ...) api_check_cupti(CUPTI_TRY(function, __VA_ARGS__), #function)

/* The bare result, for callers to whom some failures are expected. */
#define CUPTI_TRY(function, ...) (cupti.function ? cupti.function(__VA_ARGS__) : CUPTI_ERROR_API_NOT_IMPLEMENTED)

/* Declares a parameter block of the profiler interfaces, whose first field is its own size. */
#define CUPTI_PARAMS(type, name, ...) type name = {.structSize = type##_STRUCT_SIZE, __VA_ARGS__}

bool api_load_driver(void);
bool api_load_cupti(void);
bool api_check_cuda(CUresult result, const char *function);
bool api_check_cupti(CUptiResult result, const char *function);

static inline bool api_lacks_cuda(const char *function)
{
    api_check_cuda(CUDA_ERROR_NOT_FOUND, function);
    return false;
}
