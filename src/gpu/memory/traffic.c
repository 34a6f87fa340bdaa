#include "gpu/memory/traffic.h"

#include <glib.h>

enum { BANK_BYTES = 4, COPY_SIZE_CLASS = SIZE_CLASSES - 1 };

#define SIZE_NAMES(prefix) prefix "1", prefix "2", prefix "4", prefix "8", prefix "16", prefix "bulk"
#define FIELD_NAMES(group, cost)      \
    {group "reads",                   \
     group "writes",                  \
     group "read_bytes",              \
     group "write_bytes",             \
     group "warp_reads",              \
     group "warp_writes",             \
     group "requests",                \
     group "active_lanes",            \
     group cost,                      \
     group "ideal_" cost,             \
     SIZE_NAMES(group "read_sizes."), \
     SIZE_NAMES(group "write_sizes.")}

static const char *const plain_names[TRAFFIC_FIELDS] = FIELD_NAMES("", "sectors");
static const char *const names[SPACE_COUNT][TRAFFIC_FIELDS] = {
    FIELD_NAMES("global.", "sectors"),
    FIELD_NAMES("shared.", "passes"),
    FIELD_NAMES("local.", "sectors"),
};

static uint64_t ideal_passes(const struct probe_slot *slot, uint64_t requests)
{
    return requests * MAX(slot->lanes * slot->bytes / (WARP_LANES * BANK_BYTES), 1);
}

void traffic_add_slot(struct traffic *traffic, const struct probe_slot *slots, size_t count, size_t index,
                      const uint64_t *counters)
{
    const struct probe_slot *slot = &slots[index];
    counters += slot->repeats && slot->repeats < count ? slot->repeats : index;
    if (!slot->lanes)
        return;
    uint64_t *of = traffic->of[slot->space];
    uint64_t requests = counters[COUNTER_REQUESTS * count], units = counters[COUNTER_UNITS * count];
    bool is_copy = slot->bytes == 0;
    uint64_t lanes = is_copy ? requests : requests * WARP_LANES - counters[COUNTER_IDLE_LANES * count];
    uint64_t bytes = is_copy ? counters[COUNTER_BYTES * count] : lanes * slot->bytes - counters[COUNTER_BYTES * count];
    unsigned size_class = is_copy ? COPY_SIZE_CLASS : (unsigned)__builtin_ctz(slot->bytes);

    traffic->spaces |= 1U << slot->space;
    of[TRAFFIC_REQUESTS] += requests;
    of[TRAFFIC_LANES] += lanes;
    for (unsigned written = 0; written < 2; written++) {
        if (!(slot->direction & (written ? ACCESS_WRITE : ACCESS_READ)))
            continue;
        of[TRAFFIC_READS + written] += lanes;
        of[TRAFFIC_READ_BYTES + written] += bytes;
        of[TRAFFIC_WARP_READS + written] += requests;
        of[(written ? TRAFFIC_WRITE_SIZES : TRAFFIC_READ_SIZES) + size_class] += lanes;
    }
    if (slot->space == SPACE_SHARED) {
        of[TRAFFIC_COST] += ideal_passes(slot, requests) + units;
        of[TRAFFIC_IDEAL_COST] += ideal_passes(slot, requests);
    } else {
        /* Lanes that share an address do better than packing would. */
        uint64_t packed = MAX((bytes + SECTOR_BYTES - 1) / SECTOR_BYTES, requests);
        of[TRAFFIC_COST] += units;
        of[TRAFFIC_IDEAL_COST] += MIN(packed, units);
    }
}

void traffic_add(struct traffic *traffic, const struct traffic *other)
{
    traffic->spaces |= other->spaces;
    for (unsigned space = 0; space < SPACE_COUNT; space++)
        for (unsigned field = 0; field < TRAFFIC_FIELDS; field++)
            traffic->of[space][field] += other->of[space][field];
}

/* A histogram lists only the sizes that occur. */
static void store_fields(const uint64_t *of, const char *const *field_names, struct run *run, item_id item)
{
    for (unsigned field = 0; field < TRAFFIC_FIELDS; field++)
        if (field < TRAFFIC_READ_SIZES || of[field])
            run_set_int(run, item, field_names[field], (int64_t)of[field]);
}

void traffic_store(const struct traffic *traffic, unsigned spaces, struct run *run, item_id item)
{
    for (unsigned space = 0; space < SPACE_COUNT; space++) {
        const uint64_t *of = traffic->of[space];
        if (!(spaces >> space & 1))
            continue;
        store_fields(of, names[space], run, item);
        if (space == SPACE_SHARED)
            run_set_int(run, item, "shared.bank_conflicts", (int64_t)(of[TRAFFIC_COST] - of[TRAFFIC_IDEAL_COST]));
    }
}

void traffic_store_plain(const struct traffic *traffic, struct run *run, item_id item)
{
    store_fields(traffic->of[SPACE_GLOBAL], plain_names, run, item);
}
