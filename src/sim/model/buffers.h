/* A fixed number of buffers, taken in turn, that each stay busy until some time: miss registers, write buffers. */
#pragma once

#include "sim/model/support.h"

struct buffers {
    uint64_t *free_fs; /* free it */
    unsigned count, next;
};

static inline struct buffers buffers_new(unsigned count)
{
    return (struct buffers){.free_fs = SIM_NEW(uint64_t, count), .count = count};
}

/* When a request made at `now_fs` can have a buffer. */
static inline uint64_t buffers_wait(const struct buffers *buffers, uint64_t now_fs)
{
    return sim_max(now_fs, buffers->free_fs[buffers->next]);
}

static inline void buffers_hold(struct buffers *buffers, uint64_t until_fs)
{
    buffers->free_fs[buffers->next] = until_fs;
    buffers->next = buffers->next + 1 == buffers->count ? 0 : buffers->next + 1;
}
