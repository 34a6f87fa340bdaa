/* libpfm4, kept in a file of its own because its header redefines the kernel's. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct counter_encoding {
    uint32_t type;
    uint64_t config, config1;
};

bool counter_encode(const char *name, struct counter_encoding *encoding, struct error *err);
