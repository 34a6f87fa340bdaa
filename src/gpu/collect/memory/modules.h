/* The cubin behind each of the program's modules.
 *
 * CUPTI hands over a cubin as the driver loads it, but not the module's handle, and names alone are ambiguous: Triton
 * gives every variant of a kernel the same one. So a cubin is tied to the handle that the call which loaded it was
 * about. */
#pragma once

#include "gpu/collect/collector.h"
#include "gpu/sass/cubin.h"
#include "gpu/sass/vector.h"

/* The sanitizer engine's: see gpu/collect/sanitizer/patching.h. */
struct module_patches {
    _Atomic bool present;
    _Atomic bool settled;      /* a graph may hold its kernels, so its code stays as it is */
    _Atomic uint64_t launches; /* since its code last changed, or a launch was selected */
    _Atomic unsigned users;    /* selected launches that are being made */
    _Atomic unsigned attempts; /* to restore it */
    const char *refusal;
};

struct module {
    uint32_t id; /* CUPTI's */
    CUcontext context;
    CUmodule handle;    /* NULL until known */
    struct cubin cubin; /* its own copy, until it is unloaded */
    _Atomic bool unloaded;
    uint32_t recorded; /* the number of its cubin in the records, once that is there whole */
    bool has_callees;
    struct vector callees; /* struct function_address: see callees.h */
    struct module_patches patches;
    struct module *next;
};

bool modules_start(void);
void modules_on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource);
void modules_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* Takes a CUfunction or a CUkernel, and gives the current context's function. NULL if its cubin cannot be told. */
struct module *modules_find(CUcontext context, CUfunction handle, const char *name, CUfunction *function);

/* For a source of events that does give the handle. modules_find then knows the module. */
void modules_note(CUcontext context, CUmodule handle, const void *image, size_t bytes);
void modules_forget(CUcontext context, CUmodule handle);
struct module *modules_with_handle(CUcontext context, CUmodule handle);
void modules_list(CUcontext context, struct vector *list); /* appends struct module * */

/* Records as much of the cubin as a listing of these functions (const char *) needs, and returns its number. */
uint32_t modules_record(struct module *module, const struct vector *functions);

/* cuModuleLoadData for a module that is not the program's. */
CUresult modules_load_own(CUmodule *handle, const void *image);
