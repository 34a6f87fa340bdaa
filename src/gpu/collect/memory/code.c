#include "gpu/collect/memory/code.h"

#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "gpu/collect/memory/allocations.h"
#include "gpu/collect/memory/callees.h"
#include "gpu/collect/memory/objects.h"
#include "gpu/collect/memory/tracing.h"
#include "gpu/sass/encoding.h"
#include "gpu/settings.h"

/* An SM has four register files, and gives a thread its registers eight at a time. */
enum { REGISTER_FILES = 4, REGISTERS_PER_FILE = 16384, REGISTER_STEP = 8 };

enum { GLANCE_MS = 1, PATIENCE_MS = 10 * 1000 };

/* One of the program's functions. */
struct function {
    CUfunction handle; /* as the program launches it */
    CUfunction original;
    struct function *same; /* if `handle` is a CUkernel: the entry of its function, which holds the rest */
    struct module *module;
    const char *refusal;
    int registers, max_threads;
    struct code *codes; /* with fewer registers as the list goes on */

    /* The last answer of choose_code. */
    struct {
        uint32_t threads, shared_bytes;
        uint64_t blocks;
        struct code *code;
    } last;
    UT_hash_handle hh;
};

static unsigned spaces;
static bool keep_occupancy;
static _Atomic uint32_t attribute_epoch = 1, code_count;

bool code_start(void)
{
    spaces = (unsigned)gpu_setting(GPU_SPACES_VARIABLE, ALL_SPACES);
    keep_occupancy = gpu_setting(GPU_KEEP_OCCUPANCY_VARIABLE, 0);
    return modules_start() && gpu_listen_to_driver("cuModuleGetFunction") &&
           gpu_listen_to_driver("cuFuncSetAttribute") && gpu_listen_to_driver("cuKernelSetAttribute");
}

static int attribute_of(CUfunction function, CUfunction_attribute attribute)
{
    int value = 0;
    cuda.cuFuncGetAttribute(&value, attribute, function);
    return value;
}

static void carry_attributes(const struct function *function, struct code *code)
{
    static const CUfunction_attribute settable[] = {
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
        CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
    };
    uint32_t epoch = attribute_epoch;
    for (size_t i = 0; code->attribute_epoch != epoch && i < sizeof settable / sizeof *settable; i++) {
        int value = attribute_of(function->original, settable[i]);
        if (value != attribute_of(code->function, settable[i]))
            cuda.cuFuncSetAttribute(code->function, settable[i], value);
    }
    code->attribute_epoch = epoch;
}

static bool find_variable(CUmodule module, const char *name, uint64_t *address, size_t *bytes)
{
    CUdeviceptr found = 0;
    bool ok = cuda.cuModuleGetGlobal(&found, bytes, module, name) == CUDA_SUCCESS;
    workspace_note_memory(found, *bytes);
    *address = found;
    return ok;
}

static bool locate_variable(void *module, const char *name, uint64_t *address)
{
    size_t bytes = 0;
    bool ok = find_variable(module, name, address, &bytes);
    allocations_add_variable(name, *address, bytes);
    return ok;
}

static bool locate_constants(const struct function *function, struct code *code)
{
    const struct rewritten *rewritten = &code->rewritten;
    uint64_t from, to;
    size_t bytes = 0;
    if (!rewritten->constant_name)
        return true;
    if (!find_variable(function->module->handle, rewritten->constant_name, &from, &bytes) ||
        !find_variable(code->module, rewritten->constant_name, &to, &bytes))
        return false;
    code->constants_from = from - rewritten->constant_offset;
    code->constants_to = to - rewritten->constant_offset;
    return true;
}

void code_announce(struct code *code, const struct kernel *kernel, struct module *module, CUfunction original,
                   uint64_t address)
{
    const struct rewritten *rewritten = &code->rewritten;
    code->id = ++code_count;
    code->slot_count = VECTOR_COUNT(&rewritten->slots, struct probe_slot);
    struct memory_code_record record = {
        .code = code->id,
        .kernel = kernel->id,
        .cubin = modules_record(module, &rewritten->functions),
        .registers = (uint32_t)attribute_of(original, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .static_shared_bytes = (uint32_t)attribute_of(original, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .spills = rewritten->spills,
        .slot_count = code->slot_count,
        .function_count = VECTOR_COUNT(&rewritten->functions, const char *),
    };
    struct vector tail = {0};
    vector_append(&tail, rewritten->slots.bytes, rewritten->slots.size);
    for (size_t i = 0; i < record.function_count; i++) {
        const char *name = VECTOR_ITEMS(&rewritten->functions, const char *)[i];
        vector_append(&tail, name, strlen(name) + 1);
    }
    gpu_record(MEMORY_RECORD_CODE, &record, sizeof record, tail.bytes, tail.size);
    gpu_record(MEMORY_RECORD_ADDRESS, &(struct memory_address_record){code->id, .address = address},
               sizeof(struct memory_address_record), NULL, 0);
    vector_free(&tail);
    for (size_t i = 0; i < VECTOR_COUNT(&rewritten->unprobed, struct unprobed); i++) {
        const struct unprobed *unprobed = &VECTOR_ITEMS(&rewritten->unprobed, struct unprobed)[i];
        struct memory_unprobed_record note = {code->id, unprobed->is_access};
        gpu_record_text(MEMORY_RECORD_UNPROBED, &note, sizeof note, unprobed->mnemonic);
    }
}

static const char *build(const struct function *function, const struct kernel *kernel, unsigned limit,
                         struct code *code)
{
    struct rewrite_request request = {
        .cubin = &function->module->cubin,
        .kernel = kernel->name,
        .spaces = spaces,
        .register_limit = limit,
        .original = {locate_variable, function->module->handle, &function->module->callees},
        .traces = tracing_wanted(),
        .first_instruction = gpu_setting(GPU_FIRST_INSTRUCTION_VARIABLE, 0),
        .end_instruction = gpu_setting(GPU_END_INSTRUCTION_VARIABLE, 0),
    };
    callees_read(function->module, false);
    bool rewritten = rewrite_kernel(&request, &code->rewritten);
    objects_publish_variables();
    if (!rewritten)
        return code->rewritten.refusal;
    if (code->rewritten.original_registers != (unsigned)function->registers)
        return "the driver runs other code than its cubin holds";
    if (modules_load_own(&code->module, code->rewritten.image.bytes) != CUDA_SUCCESS ||
        cuda.cuModuleGetFunction(&code->function, code->module, kernel->name) != CUDA_SUCCESS)
        return "the driver would not load its probed copy";
    if (!locate_constants(function, code))
        return "the driver would not say where its __constant__ variables are";
    code_announce(code, kernel, function->module, function->original, (uintptr_t)function->original);
    vector_free(&code->rewritten.image);
    return NULL;
}

/* Loading a module waits for all running kernels, and one on another stream may be waiting for this very launch. So the
 * wait is given up once the launch's own stream is empty and nothing has ended for a long time. */
static bool can_load(struct workspace *workspace, CUstream stream)
{
    while (!gpu_capture_active()) {
        uint64_t results = workspace->results_taken;
        bool was_empty = cuda.cuStreamQuery(stream) != CUDA_ERROR_NOT_READY;
        if (workspace_becomes_idle(workspace->context->handle,
                                   workspace->stays_busy || !was_empty ? GLANCE_MS : PATIENCE_MS))
            break;
        if (was_empty && results == workspace->results_taken)
            return !(workspace->stays_busy = true);
    }
    workspace->stays_busy = false;
    return true;
}

/* NULL with no refusal if the GPU is too busy just now. Without a `launch`, the driver has itself just waited for it.
 */
static struct code *code_within(struct function *function, const struct kernel *kernel, unsigned limit,
                                const struct launch *launch)
{
    struct code **link = &function->codes;
    while (*link && (*link)->rewritten.registers > limit && !(*link)->rewritten.spills)
        link = &(*link)->next;
    if (*link)
        return *link;
    if (launch && !can_load(workspace_peek(launch->context), launch->stream))
        return NULL;
    struct code *code = gpu_allocate(1, sizeof *code);
    function->refusal = code ? build(function, kernel, limit, code) : "memory ran out";
    if (!function->refusal)
        return *link = code;
    if (code)
        rewritten_free(&code->rewritten);
    free(code);
    return NULL;
}

static unsigned own_registers(const struct function *function)
{
    return (function->registers + REGISTER_STEP - 1) / REGISTER_STEP * REGISTER_STEP;
}

static uint64_t resident_blocks(const struct workspace *workspace, CUfunction function, uint32_t threads,
                                uint32_t shared_bytes)
{
    int blocks = 0;
    cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, (int)threads, shared_bytes);
    return (uint64_t)blocks * workspace->multiprocessors;
}

/* More registers must leave room for the block. They must also leave room for the whole grid at once, if it had that
 * room and its blocks may wait for each other. */
static struct code *choose_code(const struct workspace *workspace, struct function *function,
                                const struct launch *launch, uint32_t threads, uint64_t blocks)
{
    unsigned warps_per_file = (threads + WARP_LANES * REGISTER_FILES - 1) / (WARP_LANES * REGISTER_FILES);
    unsigned limit = REGISTERS_PER_FILE / WARP_LANES / warps_per_file / REGISTER_STEP * REGISTER_STEP;
    unsigned own = own_registers(function);
    struct code *code = code_within(function, launch->kernel, keep_occupancy ? own : limit, launch);
    if (!code || code->rewritten.spills || !(launch->cooperative || code->rewritten.may_wait_for_others))
        return code;
    carry_attributes(function, code);
    if (blocks <= resident_blocks(workspace, code->function, threads, launch->shared_bytes) ||
        blocks > resident_blocks(workspace, function->original, threads, launch->shared_bytes))
        return code;
    return code_within(function, launch->kernel, own, launch);
}

/* Handles are reused once their module is gone. */
static void forget_unloaded(struct workspace *workspace)
{
    struct function *function, *next;
    HASH_ITER (hh, workspace->functions, function, next) {
        if (!function->module || !function->module->unloaded)
            continue;
        for (struct code *code = function->codes; code; code = code->next)
            cuda.cuModuleUnload(code->module);
        HASH_DEL(workspace->functions, function); /* NOLINT(clang-analyzer-unix.Malloc): it misreads uthash */
        free(function);
    }
}

static struct function *find_function(struct workspace *workspace, CUfunction handle, const char *name)
{
    struct function *function;
    HASH_FIND_PTR(workspace->functions, &handle, function);
    if (function && !(function->module && function->module->unloaded))
        return function->same ? function->same : function;
    forget_unloaded(workspace);
    if (!(function = gpu_allocate(1, sizeof *function)))
        return NULL;
    function->handle = handle;
    function->module = modules_find(workspace->context->handle, handle, name, &function->original);
    function->refusal = function->module ? NULL : "its cubin could not be identified";
    function->registers = attribute_of(function->original, CU_FUNC_ATTRIBUTE_NUM_REGS);
    function->max_threads = attribute_of(function->original, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    if (function->module && function->original != handle)
        function->same = find_function(workspace, function->original, name);
    HASH_ADD_PTR(workspace->functions, handle, function);
    return function->same ? function->same : function;
}

/* Loading a module waits for the kernels that are running, so a program whose kernels wait for each other has to load
 * them all first. Those that may be of this kind get their probed copies at the same moment. */
static void preload(CUcontext handle_of_context, CUfunction handle, bool is_kernel)
{
    const char *name;
    CUfunction original;
    struct gpu_context *context = gpu_context_find(handle_of_context);
    if (!context || !cuda.cuFuncGetName ||
        (is_kernel ? cuda.cuKernelGetName(&name, (CUkernel)handle) : cuda.cuFuncGetName(&name, handle)) != CUDA_SUCCESS)
        return;
    const struct module *module = modules_find(context->handle, handle, name, &original);
    const struct kernel *kernel = module && rewrite_may_signal(&module->cubin, name) ? kernel_find(name) : NULL;
    struct workspace *workspace = kernel && kernel->wanted ? workspace_of(context) : NULL;
    if (!workspace || workspace->failure)
        return;
    pthread_mutex_lock(&workspace->kernel_lock);
    struct function *function = find_function(workspace, handle, name);
    if (function && !function->refusal && code_within(function, kernel, MAX_REGISTERS, NULL))
        code_within(function, kernel, own_registers(function), NULL);
    pthread_mutex_unlock(&workspace->kernel_lock);
}

void code_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (!gpu_call_succeeded(call))
        return;
    if (id == CUPTI_DRIVER_TRACE_CBID_cuFuncSetAttribute || id == CUPTI_DRIVER_TRACE_CBID_cuKernelSetAttribute)
        attribute_epoch++;
    const cuKernelGetAttribute_params *query = call->functionParams;
    bool asks_registers =
        id == CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute && query->attrib == CU_FUNC_ATTRIBUTE_NUM_REGS;
    if (!asks_registers && id != CUPTI_DRIVER_TRACE_CBID_cuModuleGetFunction &&
        id != CUPTI_DRIVER_TRACE_CBID_cuKernelGetFunction)
        return;
    CUstreamCaptureMode mode = workspace_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    preload(call->context, asks_registers ? (CUfunction)query->kernel : **(CUfunction *const *)call->functionParams,
            asks_registers);
    workspace_capture_mode(mode);
}

struct code *code_for_launch(struct workspace *workspace, const struct launch *launch, const char **refusal)
{
    uint64_t threads = (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
    uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    struct code *code = NULL;
    pthread_mutex_lock(&workspace->kernel_lock);
    struct function *function = find_function(workspace, *launch->function, launch->kernel->name);
    bool valid = function && threads && threads <= (uint64_t)function->max_threads;
    if (valid && !function->refusal) {
        if (!function->last.code || function->last.threads != threads || function->last.blocks != blocks ||
            function->last.shared_bytes != launch->shared_bytes)
            function->last = (typeof(function->last)){threads, launch->shared_bytes, blocks,
                                                      choose_code(workspace, function, launch, threads, blocks)};
        if ((code = function->last.code))
            carry_attributes(function, code);
    }
    *refusal = function ? function->refusal : "memory ran out";
    if (valid && !code && !*refusal)
        *refusal = "its probed copy could not be loaded while a kernel on another stream kept running";
    pthread_mutex_unlock(&workspace->kernel_lock);
    return code;
}
