#include "gpu/interpret/slots.h"

enum { WIDEST_BYTES = 16 };

const char *const space_names[SPACE_COUNT] = {"global", "shared", "local"};

bool slot_is_valid(const struct probe_slot *slot)
{
    return slot->space < SPACE_COUNT && slot->bytes <= WIDEST_BYTES && !(slot->bytes & (slot->bytes - 1)) &&
           slot->lanes <= WARP_LANES && slot->direction <= ACCESS_ATOMIC;
}
