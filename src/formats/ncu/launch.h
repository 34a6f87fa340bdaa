/* What has been read of one launch. */
#pragma once

#include "formats/ncu/columns.h"

/* Empty strings for what is not given. */
struct ncu_launch {
    const char *kernel, *grid, *block, *device;
    double count; /* 0 for one launch, or how many launches a row of ncu's summary stands for */
};

struct ncu_value {
    const struct ncu_column *column;
    double number; /* NAN for a text */
};

/* What few values have. */
struct ncu_detail {
    const struct ncu_column *column;
    const char *text;
    double minimum, maximum;
};

struct ncu_reading {
    struct ncu_launch launch;
    double time_ns;
    GArray *details;
    guint value_count;
    struct ncu_value values[NCU_MAX_COLUMNS];
};
