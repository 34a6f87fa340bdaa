/* What a slot's counters count. Collectors record these, and the interpreter reads them. */
#pragma once

#include <stdint.h>

enum memory_space { SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL, SPACE_COUNT };

enum { ALL_SPACES = (1 << SPACE_COUNT) - 1, WARP_LANES = 32 };

enum access_direction { ACCESS_READ = 1, ACCESS_WRITE = 2, ACCESS_ATOMIC = ACCESS_READ | ACCESS_WRITE };

struct probe_slot {
    uint32_t offset;   /* of the instruction in its function */
    uint16_t function; /* 0 for the kernel, then the separately compiled functions that it calls */
    uint8_t space, direction;
    uint8_t bytes;    /* for each lane; 0 for a bulk or tensor copy */
    uint8_t lanes;    /* that supply an address when the whole warp is active; 0 in a slot that is not in use */
    uint16_t repeats; /* if not 0, it has no probe, and the counters of this earlier slot are its own too */
};
