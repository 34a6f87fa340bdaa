/* The consumers that a profiler can name in its cpu_request. */
#include "cpu/probes/streaming.h"

static const struct stream_consumer *const consumers[] = {
    NULL,
};

const struct stream_consumer *consumers_find(const char *name)
{
    const struct stream_consumer *const *consumer = consumers;
    while (*consumer && strcmp((*consumer)->name, name) != 0)
        consumer++;
    return *consumer;
}
