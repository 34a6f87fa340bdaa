#include "gpu/collect/memory/engine.h"

#include <stdlib.h>

#include "gpu/collect/source.h"
#include "gpu/settings.h"

const struct engine inline_engine = {&cupti_source, code_start, rewrite_supports, code_for_launch};
const struct engine *engine = &inline_engine;

const struct event_source *engine_choose(void)
{
    if (!getenv(GPU_SANITIZER_VARIABLE))
        return engine->source;
#ifdef HAVE_SANITIZER
    engine = &sanitizer_engine;
    return engine->source;
#else
    gpu_report("this memlens was built without the Compute Sanitizer API's headers; build it again with `make`");
    return NULL;
#endif
}
