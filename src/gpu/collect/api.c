#include "gpu/collect/api.h"

#include "gpu/collect/collector.h"
#include "gpu/settings.h"

#include <dlfcn.h>
#include <stdlib.h>

enum {
    FIRST_CUPTI_OF_CUDA_12 = 19,
    CUPTI_VERSIONS_PER_MAJOR = 10000, /* from CUDA 13 on; earlier ones were numbered 1, 2, 3... */
    DRIVER_VERSIONS_PER_MAJOR = 1000,
    OLDEST_CUDA = 12,
};

struct cuda_api cuda;
struct cupti_api cupti;

static const char *const cupti_names[] = {"libcupti.so.13", "libcupti.so.12"};
static const char *cupti_path = "libcupti";

static void *open_cupti_by_name(int flags)
{
    void *library = NULL;
    for (size_t i = 0; !library && i < sizeof cupti_names / sizeof *cupti_names; i++)
        library = dlopen(cupti_names[i], RTLD_NOW | flags);
    return library;
}

/* Two copies of CUPTI in a process fight over the driver, so the program's own comes first. */
static void *open_cupti(void)
{
    void *library = open_cupti_by_name(RTLD_NOLOAD);
    const char *candidate = getenv(GPU_CUPTI_VARIABLE);
    if (!library)
        library = candidate ? dlopen(candidate, RTLD_NOW) : open_cupti_by_name(0);
    return library;
}

static bool check_versions(void)
{
    Dl_info place;
    if (dladdr((void *)cupti.cuptiGetVersion, &place))
        cupti_path = place.dli_fname;

    uint32_t cupti_version = 0;
    int driver_version = 0;
    if (!CUPTI_OK(cuptiGetVersion, &cupti_version) || !CUDA_OK(cuDriverGetVersion, &driver_version))
        return false;
    struct gpu_versions_record record = {.driver = (uint32_t)driver_version, .cupti = cupti_version};
    gpu_record_text(GPU_RECORD_VERSIONS, &record, sizeof record, cupti_path);

    int driver_major = driver_version / DRIVER_VERSIONS_PER_MAJOR;
    int cupti_major = (int)cupti_version / CUPTI_VERSIONS_PER_MAJOR;
    if (cupti_version < FIRST_CUPTI_OF_CUDA_12)
        return gpu_problem("%s is older than CUDA %d: name a newer one with --cupti", cupti_path, OLDEST_CUDA);
    if (cupti_major > driver_major)
        return gpu_problem("%s is for CUDA %d but the driver supports CUDA %d: update the driver, or name a CUDA %d "
                           "libcupti with --cupti",
                           cupti_path, cupti_major, driver_major, driver_major);
    return true;
}

/* Expanding the name first yields the versioned symbol that cuda.h chose, such as cuMemAlloc_v2. */
#define SYMBOL(function) #function
#define LOAD_CUDA(function) *(void **)&cuda.function = dlsym(driver, SYMBOL(function));
#define LOAD_CUPTI(function) *(void **)&cupti.function = dlsym(library, SYMBOL(function));

bool api_load_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return gpu_problem("cannot open the CUDA driver: %s", dlerror());
    CUDA_FUNCTIONS(LOAD_CUDA)
    return true;
}

bool api_load_cupti(void)
{
    void *library = open_cupti();
    if (!library)
        return gpu_problem("cannot open CUPTI (%s): install it with the CUDA toolkit, conda's cuda-cupti or pip's "
                           "nvidia-cuda-cupti, or name it with --cupti",
                           dlerror());
    CUPTI_FUNCTIONS(LOAD_CUPTI)
    return check_versions();
}

bool api_check_cuda(CUresult result, const char *function)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *name = NULL;
    cuda.cuGetErrorName(result, &name);
    return gpu_problem("%s failed with %s", function, name ? name : "an unknown error");
}

static const char *cupti_advice(CUptiResult result)
{
    switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
        return "the driver denies this user the GPU's performance counters: " GPU_COUNTERS_FIX;
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
        return "another CUPTI client (PyTorch's profiler, Nsight, cuda-gdb, compute-sanitizer) holds this process, and "
               "CUPTI serves only one. Run the program without it";
    case CUPTI_ERROR_HARDWARE_BUSY:
    case CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED:
        return "another profiler or process is using the GPU's counters. Stop it (for DCGM: dcgmi profile --pause)";
    case CUPTI_ERROR_API_NOT_IMPLEMENTED:
        return "this CUPTI is too old. Use one from CUDA 12.6 or later";
    case CUPTI_ERROR_NOT_COMPATIBLE:
    case CUPTI_ERROR_NOT_INITIALIZED:
    case CUPTI_ERROR_INVALID_CHIP_NAME:
    case CUPTI_ERROR_INVALID_DEVICE:
        return "this CUPTI may not match the driver or the GPU. Name the one of the driver's CUDA version with --cupti";
    case CUPTI_ERROR_OUT_OF_MEMORY:
        return "there is no room for the profiler's buffers. Leave more GPU memory free";
    default:
        return NULL;
    }
}

bool api_check_cupti(CUptiResult result, const char *function)
{
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = NULL;
    (void)CUPTI_TRY(cuptiGetResultString, result, &name);
    const char *advice = cupti_advice(result);
    return gpu_problem("%s%s%s of %s returned %s%s", advice ? advice : "", advice ? " (" : "", function, cupti_path,
                       name ? name : "an unknown error", advice ? ")" : "");
}
