/* An open run with the indexes that figures need. Each is built on first use and kept, so a zoom repeats none. */
#pragma once

#include <glib.h>

#include "figure/scale.h"
#include "run/run.h"
#include "run/series.h"

struct dataset {
    struct run *run;
    char *name;              /* for titles */
    GPtrArray *series;       /* struct series *, rows loaded on demand */
    GPtrArray *series_names; /* likewise indexed, and unique: as `export` names them */
    struct timeline *timeline;
    struct code_map *code_map;
};

/* `name` may be NULL, for the file's own. */
struct dataset *dataset_open(const char *path, const char *name, struct error *err);
void dataset_close(struct dataset *dataset);

/* Reads share a transaction, which saves locking the file for each. This ends it, so that whoever appends to the file
 * is not kept waiting. */
void dataset_release(struct dataset *dataset);

/* By its name in any letter case, or else the first series of that metric. NULL if there is none. */
struct series *dataset_find_series(struct dataset *dataset, const char *name);
const char *dataset_series_name(const struct dataset *dataset, const struct series *series);
const struct metric *dataset_series_metric(struct dataset *dataset, const struct series *series);

const struct timeline *dataset_timeline(struct dataset *dataset);
const struct code_map *dataset_code_map(struct dataset *dataset);

/* A text column as valid UTF-8 that lives as long as `texts`, or NULL. */
const char *column_text(GStringChunk *texts, sqlite3_stmt *query, int column);

/* The query for the samples inside a range whose ends may be NAN, for no limit. */
struct series_query series_query_for(struct interval range, uint32_t max_bins);
