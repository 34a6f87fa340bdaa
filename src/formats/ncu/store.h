/* Writes launches into the run, as gpu-counters stores its own. It works on a thread of its own while the file is read,
 * and the run belongs to that thread until ncu_store_finish. */
#pragma once

#include "formats/ncu/columns.h"

enum { NCU_BATCH_LAUNCHES = 64 };

struct ncu_value {
    const struct ncu_column *column;
    double number; /* NAN for a text */
};

/* What few values have. */
struct ncu_detail {
    guint value; /* its place in the batch */
    const char *text;
    double minimum, maximum;
};

struct ncu_advice {
    const char *kernel, *rule, *text;
    double weight;
};

/* Empty strings for what is not given. */
struct ncu_launch {
    const char *kernel, *grid, *block, *device;
    double count; /* 0 for one launch, or how many launches a row of ncu's summary stands for */

    double time_ns;
    guint values_end, details_end; /* in the batch */
};

struct ncu_batch {
    struct ncu_launch launches[NCU_BATCH_LAUNCHES];
    guint launch_count;
    struct ncu_value *values;
    guint value_count, value_capacity;
    GArray *details, *advice;
    GStringChunk *strings;
};

struct ncu_store;

struct ncu_store *ncu_store_new(struct import *import);

/* Hands a batch over, unless it is NULL, and returns an empty one. */
struct ncu_batch *ncu_store_swap(struct ncu_store *store, struct ncu_batch *full);

/* Whether storing has failed, so that reading on is in vain. */
bool ncu_store_has_failed(const struct ncu_store *store);

/* Waits for the batches, sums the launches up by kernel and frees the store. Its own failure wins over `ok`. */
bool ncu_store_finish(struct ncu_store *store, const struct ncu_columns *columns, bool ok, struct error *err);
