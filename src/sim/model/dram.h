/*
 * Memory controllers: a fixed latency, and a queue for each controller's bandwidth.
 *
 * Requests do not arrive in the order of their times: cores take turns, and within a core an independent miss starts
 * before an older dependent one. A single "busy until" would charge them for waits that never happen. So time is cut
 * into short windows that each hold a few transfers, and a request takes the first free place from its own time on.
 */
#pragma once

#include "sim/model/parameters.h"

struct dram;

struct dram *dram_new(const struct sim_dram_config *config);
void dram_free(struct dram *dram);

/* Books a transfer of `line`, and returns how long after `now_fs` it starts. */
uint64_t dram_queue_delay(struct dram *dram, uint64_t line, uint64_t now_fs);
