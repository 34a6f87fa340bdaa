#include "sim/model/dram.h"

enum { WINDOW_TRANSFERS = 4, WINDOWS = 4096 };

struct window {
    uint64_t number;
    uint64_t booked;
};

struct dram {
    struct sim_dram_config config;
    struct window *windows; /* a ring for each controller */
};

struct dram *dram_new(const struct sim_dram_config *config)
{
    struct dram *dram = SIM_NEW(struct dram, 1);
    dram->config = *config;
    dram->windows = SIM_NEW(struct window, (size_t)config->controllers * WINDOWS);
    return dram;
}

void dram_free(struct dram *dram)
{
    free(dram->windows);
    free(dram);
}

uint64_t dram_queue_delay(struct dram *dram, uint64_t line, uint64_t now_fs)
{
    if (!dram->config.queueing)
        return 0;
    struct window *ring = dram->windows + line % dram->config.controllers * WINDOWS;
    uint64_t window_fs = WINDOW_TRANSFERS * dram->config.transfer_fs;
    for (uint64_t number = now_fs / window_fs;; number++) {
        struct window *window = &ring[number % WINDOWS];
        if (window->number != number)
            *window = (struct window){.number = number};
        if (window->booked < WINDOW_TRANSFERS) {
            uint64_t start_fs = number * window_fs + window->booked++ * dram->config.transfer_fs;
            return start_fs > now_fs ? start_fs - now_fs : 0;
        }
    }
}
