#include "gpu/collect/memory/modules.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "gpu/collect/memory/callees.h"
#include "gpu/memory_records.h"
#include "gpu/sass/excerpt.h"

enum { NAMES_COMPARED = 64, HUGE_PAGE_BYTES = 2 << 20 };

/* The driver may hold locks of its own in a resource callback, so no CUDA call is made under this one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules;

static thread_local bool loading_own;
static thread_local struct module *just_loaded;

bool modules_start(void)
{
    static const char *const loaders[] = {"cuModuleLoad",        "cuLibraryLoad",       "cuLibraryGetModule",
                                          "cuLibraryGetGlobal",  "cuKernelGetFunction", "cuKernelGetAttribute",
                                          "cuKernelSetAttribute"};
    bool ok = gpu_listen(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED) &&
              gpu_listen(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
    for (size_t i = 0; ok && i < sizeof loaders / sizeof *loaders; i++)
        ok = gpu_listen_to_driver(loaders[i]);
    return ok;
}

CUresult modules_load_own(CUmodule *handle, const void *image)
{
    loading_own = true;
    CUresult result = cuda.cuModuleLoadData(handle, image);
    loading_own = false;
    return result;
}

/* A library's cubins run to 100 MB, and taking that a small page at a time costs more than the copy itself. */
static void *allocate_image(size_t bytes)
{
    size_t whole_pages = bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    void *image = NULL;
    if (posix_memalign(&image, whole_pages ? HUGE_PAGE_BYTES : sizeof image, bytes) == 0 && whole_pages)
        madvise(image, whole_pages, MADV_HUGEPAGE);
    return image;
}

static struct module *add(CUcontext context, const CUpti_ModuleResourceData *loaded)
{
    struct module *module = gpu_allocate(1, sizeof *module);
    void *image = allocate_image(loaded->cubinSize);
    if (!module || !image ||
        !cubin_open(&module->cubin, memcpy(image, loaded->pCubin, loaded->cubinSize), loaded->cubinSize)) {
        free(module);
        free(image);
        return NULL;
    }
    module->id = loaded->moduleId; /* NOLINT(clang-analyzer-unix.Malloc): the cubin keeps the image */
    module->context = context;
    pthread_mutex_lock(&lock);
    module->next = modules;
    modules = module;
    pthread_mutex_unlock(&lock);
    return module;
}

/* The struct itself stays, for the functions that point to it. */
static void drop(CUcontext context, const CUpti_ModuleResourceData *unloading)
{
    pthread_mutex_lock(&lock);
    for (struct module **link = &modules, *module; (module = *link);) {
        if (module->context != context || (unloading && module->id != unloading->moduleId)) {
            link = &module->next;
            continue;
        }
        *link = module->next;
        module->unloaded = true;
        free((void *)module->cubin.bytes);
        cubin_close(&module->cubin);
        vector_free(&module->callees);
    }
    pthread_mutex_unlock(&lock);
}

void modules_on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED && !loading_own)
        just_loaded = add(resource->context, resource->resourceDescriptor);
    else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING)
        drop(resource->context, resource->resourceDescriptor);
    else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        drop(resource->context, NULL);
}

static CUmodule module_of_kernel(CUkernel kernel, CUfunction *function)
{
    CUmodule handle = NULL;
    if (cuda.cuKernelGetFunction(function, kernel) == CUDA_SUCCESS)
        cuda.cuFuncGetModule(&handle, *function);
    return handle;
}

static CUmodule module_of_library(CUlibrary library)
{
    CUmodule handle = NULL;
    cuda.cuLibraryGetModule(&handle, library);
    return handle;
}

static CUmodule module_of_call(CUpti_CallbackId id, const void *arguments)
{
    CUfunction function;
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuModuleLoad:
    case CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData:
    case CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx:
    case CUPTI_DRIVER_TRACE_CBID_cuModuleLoadFatBinary:
    case CUPTI_DRIVER_TRACE_CBID_cuLibraryGetModule:
        return **(CUmodule *const *)arguments;
    case CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadData:
    case CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadFromFile:
        return module_of_library(**(CUlibrary *const *)arguments);
    case CUPTI_DRIVER_TRACE_CBID_cuLibraryGetGlobal:
        return module_of_library(((const cuLibraryGetGlobal_params *)arguments)->library);
    case CUPTI_DRIVER_TRACE_CBID_cuKernelGetFunction:
        return module_of_kernel(((const cuKernelGetFunction_params *)arguments)->kernel, &function);
    case CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute:
        return module_of_kernel(((const cuKernelGetAttribute_params *)arguments)->kernel, &function);
    case CUPTI_DRIVER_TRACE_CBID_cuKernelSetAttribute:
        return module_of_kernel(((const cuKernelSetAttribute_params *)arguments)->kernel, &function);
    default:
        return NULL;
    }
}

static void claim(CUcontext context, CUmodule handle)
{
    pthread_mutex_lock(&lock);
    struct module *module = handle && just_loaded && just_loaded->context == context ? just_loaded : NULL;
    if (module)
        module->handle = handle;
    just_loaded = NULL;
    pthread_mutex_unlock(&lock);
    if (module)
        callees_read(module, true);
}

void modules_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (!just_loaded)
        return;
    CUcontext current = NULL;
    if (gpu_call_succeeded(call) && cuda.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == just_loaded->context)
        claim(current, module_of_call(id, call->functionParams));
    just_loaded = NULL;
}

/* What the driver says of a module, to tell it from others that were loaded with it, as a new context loads them all.
 */
struct description {
    unsigned kernel_count, name_count;
    const char *names[NAMES_COMPARED];
};

static void describe(CUmodule handle, struct description *description)
{
    CUfunction functions[NAMES_COMPARED];
    unsigned count = 0;
    if (!cuda.cuModuleGetFunctionCount || cuda.cuModuleGetFunctionCount(&count, handle) != CUDA_SUCCESS)
        return;
    description->kernel_count = count;
    count = count < NAMES_COMPARED ? count : NAMES_COMPARED;
    bool listed = cuda.cuModuleEnumerateFunctions(functions, count, handle) == CUDA_SUCCESS;
    for (unsigned i = 0; listed && i < count; i++)
        description->name_count += !cuda.cuFuncGetName(&description->names[description->name_count], functions[i]);
}

static bool fits(const struct cubin *cubin, const struct description *description)
{
    for (unsigned i = 0; i < description->name_count; i++)
        if (!cubin_find_kernel(cubin, description->names[i]))
            return false;
    unsigned count = 0;
    for (size_t i = 0; description->kernel_count && i < cubin->symbol_count; i++)
        count += cubin_symbol(cubin, i).st_other & STO_CUDA_ENTRY && cubin_code_section(cubin, i);
    return count == description->kernel_count;
}

struct module *modules_with_handle(CUcontext context, CUmodule handle)
{
    pthread_mutex_lock(&lock);
    struct module *module = modules;
    while (module && (module->handle != handle || module->context != context))
        module = module->next;
    pthread_mutex_unlock(&lock);
    return module;
}

void modules_list(CUcontext context, struct vector *list)
{
    pthread_mutex_lock(&lock);
    for (struct module *module = modules; module; module = module->next)
        if (module->context == context && module->handle)
            VECTOR_PUSH(list, struct module *, module);
    pthread_mutex_unlock(&lock);
}

void modules_note(CUcontext context, CUmodule handle, const void *image, size_t bytes)
{
    static _Atomic uint32_t count;
    CUpti_ModuleResourceData loaded = {++count, bytes, image};
    struct module *module = image && !loading_own ? add(context, &loaded) : NULL;
    if (module)
        module->handle = handle;
}

void modules_forget(CUcontext context, CUmodule handle)
{
    const struct module *module = modules_with_handle(context, handle);
    if (module)
        drop(context, &(CUpti_ModuleResourceData){module->id});
}

/* Claims the one unclaimed cubin that could be this module's. Identical ones are as good as one. */
static struct module *deduce(CUcontext context, CUmodule handle, const char *name,
                             const struct description *description)
{
    struct module *found = NULL;
    bool ambiguous = false;
    pthread_mutex_lock(&lock);
    for (struct module *module = modules; module; module = module->next) {
        const struct cubin *cubin = &module->cubin;
        if (module->handle || module->context != context || !cubin_find_kernel(cubin, name) ||
            !fits(cubin, description))
            continue;
        ambiguous |=
            found && (found->cubin.size != cubin->size || memcmp(found->cubin.bytes, cubin->bytes, cubin->size) != 0);
        found = module;
    }
    if (found && !ambiguous)
        found->handle = handle;
    pthread_mutex_unlock(&lock);
    return ambiguous ? NULL : found;
}

struct module *modules_find(CUcontext context, CUfunction handle, const char *name, CUfunction *function)
{
    CUmodule owner = NULL;
    just_loaded = NULL;
    *function = handle;
    if (cuda.cuFuncGetModule(&owner, handle) != CUDA_SUCCESS && !(owner = module_of_kernel((CUkernel)handle, function)))
        return NULL;
    claim(context, owner);

    struct description description = {0};
    struct module *module = modules_with_handle(context, owner);
    if (module || (module = deduce(context, owner, name, &description)))
        return module;
    describe(owner, &description);
    return deduce(context, owner, name, &description);
}

uint32_t modules_record(struct module *module, const struct vector *functions)
{
    static _Atomic uint32_t count;
    if (module->recorded)
        return module->recorded;
    struct memory_cubin_record record = {++count};
    struct vector excerpt = {0};
    if (excerpt_loses_lines(&module->cubin)) {
        gpu_record(MEMORY_RECORD_CUBIN, &record, sizeof record, module->cubin.bytes, module->cubin.size);
        return module->recorded = record.cubin;
    }
    excerpt_write(&module->cubin, functions, &excerpt);
    if (!excerpt.failed)
        gpu_record(MEMORY_RECORD_CUBIN, &record, sizeof record, excerpt.bytes, excerpt.size);
    vector_free(&excerpt);
    return record.cubin;
}
