/* The hardware metrics of a run, as GPU_RECORD_METRIC defines them. Each has one column, whichever device measured it.
 */
#pragma once

#include "gpu/interpret/stream.h"

struct column {
    char *counter; /* NVIDIA's name */
    char *metric;  /* the run's */
    bool adds_up;  /* false for a rate or a share, which is averaged */
};

struct columns {
    struct column *all;
    size_t count, limit;
    uint32_t most_passes;
    GHashTable *by_device; /* of the stream being read: a GArray that maps a place in its records to a column */
};

/* A counter that the run knows by a name from the catalogue, rather than as "counters." and its own. */
struct column_alias {
    const char *counter, *metric;
};

/* Makes room for the metrics that the recording asked for, which bounds `count`. */
void columns_init(struct columns *columns, const struct recording *recording);
void columns_clear(struct columns *columns);

/* `aliases` ends with {0}. False for a damaged record. */
bool columns_define(struct columns *columns, struct run *run, const struct record *record,
                    const struct column_alias *aliases);

/* Spreads a record's tail of doubles, after `head_bytes`, over `values`; NAN where the device lacks a column. */
bool columns_read(const struct columns *columns, uint32_t device, const struct record *record, size_t head_bytes,
                  double *values);

/* The column of a counter, or -1. */
int columns_find(const struct columns *columns, const char *counter);
