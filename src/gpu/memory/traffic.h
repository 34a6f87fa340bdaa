/* From a slot's raw counters to the catalogue's metrics. */
#pragma once

#include "gpu/interpret/slots.h"
#include "gpu/memory_records.h"
#include "run/run.h"

enum { SECTOR_BYTES = 1 << SECTOR_SHIFT, SIZE_CLASSES = 6 }; /* 1 to 16 bytes, and copies */

enum traffic_field {
    TRAFFIC_READS,
    TRAFFIC_WRITES,
    TRAFFIC_READ_BYTES,
    TRAFFIC_WRITE_BYTES,
    TRAFFIC_WARP_READS,
    TRAFFIC_WARP_WRITES,
    TRAFFIC_REQUESTS,
    TRAFFIC_LANES,
    TRAFFIC_COST, /* sectors; in shared memory, passes */
    TRAFFIC_IDEAL_COST,
    TRAFFIC_READ_SIZES,
    TRAFFIC_WRITE_SIZES = TRAFFIC_READ_SIZES + SIZE_CLASSES,
    TRAFFIC_FIELDS = TRAFFIC_WRITE_SIZES + SIZE_CLASSES,
};

struct traffic {
    uint64_t of[SPACE_COUNT][TRAFFIC_FIELDS];
    unsigned spaces; /* a mask of those that an instruction could reach */
};

/* Adds one of `count` slots, whose counters are [counter][slot]. */
void traffic_add_slot(struct traffic *traffic, const struct probe_slot *slots, size_t count, size_t index,
                      const uint64_t *counters);
void traffic_add(struct traffic *traffic, const struct traffic *other);

/* Stores a block for each space in the mask. */
void traffic_store(const struct traffic *traffic, unsigned spaces, struct run *run, item_id item);

/* Stores global memory's under plain names, as the totals have them. */
void traffic_store_plain(const struct traffic *traffic, struct run *run, item_id item);
