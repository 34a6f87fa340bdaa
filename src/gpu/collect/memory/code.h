/* The probed copies of the program's kernels. Each is a module of its own, made at the first launch that needs it. */
#pragma once

#include "gpu/collect/launch.h"
#include "gpu/collect/memory/workspace.h"
#include "gpu/sass/rewrite.h"

struct module;

/* Lives until the process ends, as results that are on their way point to it. */
struct code {
    uint32_t id;
    CUmodule module;
    CUfunction function;
    struct rewritten rewritten; /* without its image */
    uint32_t slot_count;
    CUdeviceptr constants_from, constants_to;
    CUdeviceptr slot_map;    /* only if `function` is the program's own, patched in place: see engine.h */
    uint64_t *last_counters; /* of its last recorded launch, under the workspace's `lock` */
    uint32_t attribute_epoch;
    struct code *next;
};

bool code_start(void);

/* Follows the calls that load a function or change its attributes. */
void code_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* The code to run in place of this launch's function. If there is none, `*refusal` says why; if that too is NULL, the
 * driver is going to refuse the launch. */
struct code *code_for_launch(struct workspace *workspace, const struct launch *launch, const char **refusal);

/* Gives a code whose `rewritten` is filled in its id, and records it. `original` is the program's function; for
 * `address` see struct memory_address_record. */
void code_announce(struct code *code, const struct kernel *kernel, struct module *module, CUfunction original,
                   uint64_t address);
