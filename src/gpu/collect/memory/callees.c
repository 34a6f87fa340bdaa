#include "gpu/collect/memory/callees.h"

#include "gpu/collect/memory/workspace.h"
#include "gpu/sass/pointers.h"

static uint64_t read_pointer(const struct module *module, const struct function_pointer *pointer)
{
    struct gpu_context *context = gpu_context_find(module->context);
    const struct workspace *workspace = context ? workspace_of(context) : NULL;
    const char *name = cubin_symbol_name(&module->cubin, pointer->variable);
    CUdeviceptr variable;
    uint64_t address;
    bool ok = workspace && !workspace->failure && !cuda.cuModuleGetGlobal(&variable, NULL, module->handle, name) &&
              !cuda.cuMemcpyDtoHAsync(&address, variable + pointer->offset, sizeof address, workspace->stream) &&
              !cuda.cuStreamSynchronize(workspace->stream);
    return ok ? address : 0;
}

void callees_read(struct module *module, bool untouched)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct vector pointers = {0};
    CUstreamCaptureMode mode = workspace_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    pthread_mutex_lock(&lock);
    if (!module->has_callees)
        pointers_list(&module->cubin, &pointers);
    module->has_callees = true;
    VECTOR_EACH (struct function_pointer, pointer, &pointers) {
        bool wanted = (untouched || pointer->is_constant) && !pointers_address_of(&module->callees, pointer->function);
        uint64_t address = wanted ? read_pointer(module, pointer) : 0;
        if (address)
            VECTOR_PUSH(&module->callees, struct function_address, pointer->function, address);
    }
    pthread_mutex_unlock(&lock);
    workspace_capture_mode(mode);
    vector_free(&pointers);
}
