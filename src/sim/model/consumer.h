/* The simulator as a consumer of the CPU stream: one machine for each configuration, all fed the same words. */
#pragma once

#include "sim/model/machine.h"

enum { SIM_MAX_MACHINES = 32 };

/* The consumer's settings are this, followed by a struct sim_parameters for each machine. */
struct sim_consumer_settings {
    struct machine_phases phases;
    uint32_t machine_count;
    bool paced; /* live threads wait for their simulated selves, which needs every thread to be streaming */
};

extern const struct stream_consumer sim_consumer;
