/* The two ways to get probes into a kernel. The inline engine launches a rewritten copy of it (code.h). The sanitizer
 * engine has NVIDIA's Compute Sanitizer API patch it in place (gpu/collect/sanitizer). Both fill the same lanes. */
#pragma once

#include "gpu/collect/memory/code.h"

struct graph_plan;
struct lane;

struct engine {
    const struct event_source *source;
    bool (*start)(void);
    bool (*supports)(unsigned architecture);
    /* See code_for_launch. */
    struct code *(*code_for_launch)(struct workspace *workspace, const struct launch *launch, const char **refusal);

    /* The rest are only for an engine that patches code in place, so that it takes no added argument. */

    /* Tell the patches which lanes the launch has that this thread is about to make. */
    void (*aim_kernel)(const struct code *code, const struct lane *lane);
    void (*aim_graph)(const struct graph_plan *plan);
    /* Turns a result's counters into those that are recorded. */
    void (*read_counters)(struct code *code, uint64_t *counters);
};

extern const struct engine inline_engine, sanitizer_engine, *engine;

/* Sets `engine` as the command asked, and returns its source. NULL if this build lacks it. */
const struct event_source *engine_choose(void);
