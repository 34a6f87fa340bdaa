#include "gpu/collect/sanitizer/library.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "gpu/settings.h"

struct sanitizer_api sanitizer;

static const char *path;

#define LOAD(function)                                                \
    if (!(*(void **)&sanitizer.function = dlsym(library, #function))) \
        missing = #function;

bool library_load(void)
{
    const char *missing = NULL;
    path = getenv(GPU_SANITIZER_VARIABLE);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        return gpu_problem("cannot open the Compute Sanitizer API (%s): " GPU_SANITIZER_FIX, dlerror());
    SANITIZER_FUNCTIONS(LOAD)
    if (missing)
        return gpu_problem("%s has no %s: " GPU_SANITIZER_FIX, path, missing);

    int driver_version = 0;
    cuda.cuDriverGetVersion(&driver_version);
    struct gpu_versions_record record = {.driver = (uint32_t)driver_version};
    gpu_record_text(GPU_RECORD_VERSIONS, &record, sizeof record, path);
    return true;
}

bool library_check(SanitizerResult result, const char *function)
{
    if (result == SANITIZER_SUCCESS)
        return true;
    const char *name = NULL;
    sanitizer.sanitizerGetResultString(result, &name);
    return gpu_problem("%s of %s returned %s; it must support this driver and GPU, and be the only NVIDIA tool in the "
                       "process",
                       function, path, name ? name : "an unknown error");
}
