/* The consumers that a profiler can name in its cpu_request. */
#include "cpu/probes/streaming.h"

extern const struct stream_consumer sim_consumer;

static const struct stream_consumer *const consumers[] = {
    &sim_consumer,
    NULL,
};

const struct stream_consumer *consumers_find(const char *name)
{
    const struct stream_consumer *const *consumer = consumers;
    while (*consumer && strcmp((*consumer)->name, name) != 0)
        consumer++;
    return *consumer;
}
