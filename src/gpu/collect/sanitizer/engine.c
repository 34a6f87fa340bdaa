/* The sanitizer engine: see gpu/collect/memory/engine.h. Its code is the program's own function, with a slot map. */
#include "gpu/collect/memory/engine.h"

#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "gpu/collect/sanitizer/aim.h"
#include "gpu/collect/sanitizer/events.h"
#include "gpu/collect/sanitizer/patching.h"
#include "gpu/collect/sanitizer/slots.h"
#include "gpu/settings.h"

enum { OLDEST_ARCHITECTURE = 75 };

struct patched {
    struct key {
        CUfunction handle; /* as the program launches it */
        const struct workspace *workspace;
    } key;
    struct module *module;
    const char *refusal;
    struct code *code;
    UT_hash_handle hh;
};

static unsigned spaces;
static struct patched *functions;
static pthread_mutex_t functions_lock = PTHREAD_MUTEX_INITIALIZER;

static bool start(void)
{
    spaces = (unsigned)gpu_setting(GPU_SPACES_VARIABLE, ALL_SPACES);
    return patching_start(spaces);
}

static bool supports(unsigned architecture)
{
    return architecture >= OLDEST_ARCHITECTURE;
}

static bool locate_function(void *module, const char *name, uint64_t *address, uint64_t *bytes)
{
    return sanitizer.sanitizerGetFunctionPcAndSize(module, name, address, bytes) == SANITIZER_SUCCESS && *bytes;
}

static CUdeviceptr upload(struct workspace *workspace, const struct vector *bytes)
{
    CUdeviceptr copy = workspace_allocate(workspace, bytes->size);
    bool ok = copy && CUDA_OK(cuMemcpyHtoDAsync, copy, bytes->bytes, bytes->size, workspace->stream) &&
              CUDA_OK(cuStreamSynchronize, workspace->stream);
    return ok ? copy : 0;
}

static const char *build(struct workspace *workspace, const struct kernel *kernel, struct module *module,
                         struct code *code)
{
    if (cuda.cuFuncLoad)
        cuda.cuFuncLoad(code->function);
    const char *refusal = patching_patch(workspace->context, module);
    if (refusal)
        return refusal;
    struct slots_request request = {
        &module->cubin, kernel->name, spaces, patching_sees_bulk_copies(), locate_function, module->handle,
    };
    struct vector map = {0};
    if (!slots_plan(&request, &code->rewritten, &map))
        refusal = code->rewritten.refusal;
    else if (!(code->slot_map = upload(workspace, &map)))
        refusal = "the GPU had no memory left for memlens";
    else
        code_announce(code, kernel, module, code->function,
                      ((const struct mapped_function *)(map.bytes + sizeof(struct slot_map)))->start);
    vector_free(&map);
    return refusal;
}

static void prepare(struct workspace *workspace, const struct kernel *kernel, struct patched *function)
{
    struct code *code = gpu_allocate(1, sizeof *code);
    function->module =
        code ? modules_find(workspace->context->handle, function->key.handle, kernel->name, &code->function) : NULL;
    function->refusal =
        function->module ? build(workspace, kernel, function->module, code) : "its cubin could not be identified";
    function->code = function->refusal ? NULL : code;
    if (code && function->refusal) {
        rewritten_free(&code->rewritten);
        free(code);
    }
}

static struct patched *find_function(const struct key *key)
{
    struct patched *function;
    pthread_mutex_lock(&functions_lock);
    HASH_FIND(hh, functions, key, sizeof *key, function);
    if (!function && (function = gpu_allocate(1, sizeof *function))) {
        function->key = *key;
        HASH_ADD(hh, functions, key, sizeof *key, function);
    }
    pthread_mutex_unlock(&functions_lock);
    return function;
}

static struct code *patched_for_launch(struct workspace *workspace, const struct launch *launch, const char **refusal)
{
    struct patched *function = find_function(&(struct key){*launch->function, workspace});
    *refusal = "memory ran out";
    if (!function)
        return NULL;
    pthread_mutex_lock(&workspace->kernel_lock);
    /* Handles are reused once their module is gone. */
    if (!function->code || function->module->unloaded)
        prepare(workspace, launch->kernel, function);
    else
        function->refusal = patching_patch(workspace->context, function->module);
    struct code *code = function->refusal ? NULL : function->code;
    *refusal = function->refusal;
    pthread_mutex_unlock(&workspace->kernel_lock);
    return code;
}

/* Takes the slots' descriptions out of the counters, and records those that are new. */
static void read_counters(struct code *code, uint64_t *counters)
{
    uint64_t *described = counters + (size_t)COUNTER_BYTES * code->slot_count;
    for (uint32_t i = 0; i < code->slot_count; i++) {
        union slot_description description = {.bits = described[i] >> DESCRIPTION_SHIFT};
        struct probe_slot *slot = &VECTOR_ITEMS(&code->rewritten.slots, struct probe_slot)[i];
        described[i] &= (UINT64_C(1) << DESCRIPTION_SHIFT) - 1;
        if (!description.bits || slot->lanes)
            continue;
        slot->space = description.is.space;
        slot->direction = description.is.direction;
        slot->bytes = description.is.bytes;
        slot->lanes = description.is.lanes;
        struct memory_slot_record record = {code->id, i, *slot};
        gpu_record(MEMORY_RECORD_SLOT, &record, sizeof record, NULL, 0);
    }
}

const struct engine sanitizer_engine = {
    .source = &sanitizer_source,
    .start = start,
    .supports = supports,
    .code_for_launch = patched_for_launch,
    .aim_kernel = aim_kernel,
    .aim_graph = aim_graph,
    .read_counters = read_counters,
};
