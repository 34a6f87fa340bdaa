#include "gpu/collect/sanitizer/patching.h"

#include <string.h>

#include "gpu/collect/launch.h"
#include "gpu/collect/memory/workspace.h"
#include "gpu/collect/sanitizer/library.h"
#include "gpu/sass/slot.h"

enum {
    GLOBAL = 1 << SPACE_GLOBAL,
    SHARED = 1 << SPACE_SHARED,
    LOCAL = 1 << SPACE_LOCAL,

    /* A module is restored after this many launches that were not selected, and each time it takes twice as many. */
    FIRST_PATIENCE = 2,

    /* Waits are bounded, for a running kernel may itself wait for the launch that is being held up. */
    PATCH_WAIT_MS = 5000,
    RESTORE_WAIT_MS = 200,
};

static const struct patch {
    Sanitizer_InstructionId instruction;
    const char *name;
    unsigned spaces;
    bool bulk; /* older releases of the library lack these */
} patches[] = {
    {SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS, "memlens_global", GLOBAL},
    {SANITIZER_INSTRUCTION_SHARED_MEMORY_ACCESS, "memlens_shared", SHARED},
    {SANITIZER_INSTRUCTION_REMOTE_SHARED_MEMORY_ACCESS, "memlens_shared", SHARED},
    {SANITIZER_INSTRUCTION_LOCAL_MEMORY_ACCESS, "memlens_local", LOCAL},
    {SANITIZER_INSTRUCTION_MATRIX_MEMORY_ACCESS, "memlens_matrix", SHARED},
    {SANITIZER_INSTRUCTION_MEMCPY_ASYNC, "memlens_staged", GLOBAL | SHARED},
    {SANITIZER_INSTRUCTION_ASYNC_STORE, "memlens_remote_store", SHARED},
    {SANITIZER_INSTRUCTION_ASYNC_REDUCTION, "memlens_remote_reduction", SHARED},
    {SANITIZER_INSTRUCTION_BULK_COPY_GLOBAL_TO_SHARED, "memlens_bulk_load", GLOBAL | SHARED, true},
    {SANITIZER_INSTRUCTION_BULK_COPY_SHARED_TO_GLOBAL, "memlens_bulk_store", GLOBAL | SHARED, true},
    {SANITIZER_INSTRUCTION_BULK_REDUCTION_SHARED_TO_GLOBAL, "memlens_bulk_reduction", GLOBAL | SHARED, true},
    {SANITIZER_INSTRUCTION_BULK_COPY_SHARED_TO_SHARED, "memlens_bulk_shared_store", SHARED, true},
    {SANITIZER_INSTRUCTION_BULK_REDUCTION_SHARED_TO_SHARED, "memlens_bulk_shared_reduction", SHARED, true},
};

extern const char patches_image[];

/* Launches hold it for reading. Whoever changes code holds it for writing, as the API also asks. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct vector loaded_in; /* const struct gpu_context * */
static unsigned spaces;
static _Atomic bool bulk_refused;

static thread_local bool launching;
static thread_local struct module *in_use, *to_restore;

bool patching_start(unsigned counted_spaces)
{
    spaces = counted_spaces;
    return gpu_listen_to_driver("cuGraphInstantiate") && gpu_listen_to_driver("cuGraphExec");
}

bool patching_sees_bulk_copies(void)
{
    return !bulk_refused;
}

static bool load_patches(const struct gpu_context *context)
{
    if (vector_holds(&loaded_in, context))
        return true;
    return SANITIZER_OK(sanitizerAddPatches, patches_image, context->handle) &&
           VECTOR_PUSH(&loaded_in, const struct gpu_context *, context);
}

static bool insert_patches(CUmodule handle)
{
    for (const struct patch *patch = patches; patch < patches + sizeof patches / sizeof *patches; patch++) {
        if (!(patch->spaces & spaces))
            continue;
        SanitizerResult result = sanitizer.sanitizerPatchInstructions(patch->instruction, handle, patch->name);
        if (patch->bulk && result != SANITIZER_SUCCESS)
            bulk_refused = true;
        else if (!library_check(result, "sanitizerPatchInstructions"))
            return false;
    }
    return SANITIZER_OK(sanitizerPatchModule, handle);
}

static const char *patch_locked(const struct gpu_context *context, struct module *module)
{
    struct module_patches *state = &module->patches;
    if (state->present || state->refusal)
        return state->refusal;
    if (state->launches && !workspace_becomes_idle(context->handle, PATCH_WAIT_MS))
        return "its module could not be patched while the GPU stayed busy, or a stream was being captured";
    state->launches = 0;
    state->present = load_patches(context) && insert_patches(module->handle);
    return state->refusal = state->present ? NULL : "the Compute Sanitizer API would not patch its module";
}

static void stop_using(void)
{
    if (in_use) {
        in_use->patches.launches = 0;
        in_use->patches.users--;
    }
    in_use = NULL;
}

const char *patching_patch(const struct gpu_context *context, struct module *module)
{
    stop_using();
    pthread_rwlock_rdlock(&lock);
    module->patches.users++;
    bool present = module->patches.present;
    pthread_rwlock_unlock(&lock);
    const char *refusal = NULL;
    if (!present) {
        pthread_rwlock_wrlock(&lock);
        refusal = patch_locked(context, module);
        pthread_rwlock_unlock(&lock);
    }
    if (refusal)
        module->patches.users--;
    else
        in_use = module;
    return refusal;
}

static bool is_due(const struct module_patches *state)
{
    return state->present && !state->settled && !state->users &&
           state->launches > (uint64_t)FIRST_PATIENCE << state->attempts;
}

bool patching_note_launch(CUcontext context, CUmodule handle)
{
    struct module *module = modules_with_handle(context, handle);
    if (!module)
        return false;
    module->patches.launches++;
    if (is_due(&module->patches))
        to_restore = module;
    return module->patches.present;
}

static void restore(struct module *module)
{
    struct module_patches *state = &module->patches;
    pthread_rwlock_wrlock(&lock);
    if (!module->unloaded && is_due(state)) {
        state->attempts++;
        if (workspace_becomes_idle(module->context, RESTORE_WAIT_MS) &&
            SANITIZER_OK(sanitizerUnpatchModule, module->handle)) {
            state->present = false;
            state->launches = 0;
        }
    }
    pthread_rwlock_unlock(&lock);
}

static bool has_wanted_kernel(const struct cubin *cubin)
{
    for (size_t i = 0; i < cubin->symbol_count; i++)
        if (cubin_symbol(cubin, i).st_other & STO_CUDA_ENTRY && filter_wants(cubin_symbol_name(cubin, i)))
            return true;
    return false;
}

/* Any module that is loaded may be in the graph, so each is given patches for good if it can ever need them. */
static void settle_modules(const struct gpu_context *context)
{
    struct vector modules = {0};
    modules_list(context->handle, &modules);
    for (size_t i = 0; i < VECTOR_COUNT(&modules, struct module *); i++) {
        struct module *module = VECTOR_ITEMS(&modules, struct module *)[i];
        if (module->patches.settled)
            continue;
        pthread_rwlock_wrlock(&lock);
        if (!module->unloaded && has_wanted_kernel(&module->cubin))
            module->patches.refusal = patch_locked(context, module);
        module->patches.settled = true;
        pthread_rwlock_unlock(&lock);
    }
    vector_free(&modules);
}

void patching_before_call(const CUpti_CallbackData *call)
{
    const struct gpu_context *context = gpu_context_find(call->context);
    if (context && (gpu_call_is(call, "cuGraphInstantiate") || gpu_call_is(call, "cuGraphExecUpdate") ||
                    (gpu_call_is(call, "cuGraphExec") && strstr(call->functionName, "SetParams"))))
        settle_modules(context);
    if (!gpu_call_is(call, "cuLaunch"))
        return;
    if (to_restore && to_restore->context == call->context)
        restore(to_restore);
    to_restore = NULL;
    launching = pthread_rwlock_rdlock(&lock) == 0;
}

void patching_after_call(void)
{
    if (launching)
        pthread_rwlock_unlock(&lock);
    launching = false;
    stop_using();
}
