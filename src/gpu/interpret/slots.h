/* What the readers of gpu-memory's records and of its traces both need to know of a slot. */
#pragma once

#include "gpu/sass/slot.h"

extern const char *const space_names[SPACE_COUNT];

/* Whether a slot from a file is safe to use. */
bool slot_is_valid(const struct probe_slot *slot);
