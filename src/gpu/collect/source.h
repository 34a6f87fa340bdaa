/* Where the core's callbacks come from. The driver serves one tool library in a process, so a collector that needs
 * another than CUPTI brings a source of its own, which passes that library's events on in CUPTI's terms. */
#pragma once

#include "gpu/collect/collector.h"

struct event_source {
    /* Loads the library and subscribes. The driver's functions are loaded already. */
    bool (*subscribe)(CUpti_CallbackFunc callback);
    bool (*listen)(CUpti_CallbackDomain domain, CUpti_CallbackId id);
    /* The name of the driver function with this callback, or NULL. */
    const char *(*driver_function)(CUpti_CallbackId id);
    /* Sets `id` and `device` of a context that was just announced. */
    void (*identify)(struct gpu_context *context);
    /* At exit: records a problem if callbacks may have been missed. May be NULL. */
    void (*check)(void);
};

extern const struct event_source cupti_source;
