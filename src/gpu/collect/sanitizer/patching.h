/* Decides when a module has patches.
 *
 * The API patches a whole module in place, after which even a launch that counts nothing pays for a call at each
 * access. So a module is patched at its first selected launch, and restored once only others have come for a while.
 * Its code must not change under a running kernel, nor under an executable graph, which has noted how many registers
 * and how much stack each kernel needs. */
#pragma once

#include "gpu/collect/memory/modules.h"

/* `spaces` is a mask of those to count. */
bool patching_start(unsigned spaces);

/* Call before each selected launch of one of its kernels. Returns NULL, or why the module has no patches. */
const char *patching_patch(const struct gpu_context *context, struct module *module);

/* Whether this release of the library calls the patches for bulk copies. Known once a module has been patched. */
bool patching_sees_bulk_copies(void);

/* Call as each kernel is queued. Returns whether it has patches. */
bool patching_note_launch(CUcontext context, CUmodule handle);

/* Between the collector's work on a call of the driver and the driver's own. */
void patching_before_call(const CUpti_CallbackData *call);
void patching_after_call(void);
