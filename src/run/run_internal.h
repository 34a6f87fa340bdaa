#pragma once

#include <glib.h>

#include "run/run.h"

/* A row of value_rows that is being filled: see values.c. */
struct open_row {
    struct queue_cell *cells;
    uint64_t batch;
    item_id item;
    int64_t block;
};

enum { RUN_OPEN_ROWS = 4, RUN_RECENT_METRICS = 509 };

struct run {
    sqlite3 *db;
    char *path;
    struct draft *draft; /* until the first commit */
    bool embed_sources;
    bool failed;
    struct error failure;
    GHashTable *statements;      /* address of the SQL -> sqlite3_stmt */
    GHashTable *metrics_by_name; /* name -> struct stored_metric, which it owns */
    GHashTable *metrics_by_id;
    GStringChunk *metric_texts;
    struct stored_metric *recent_metrics[RUN_RECENT_METRICS]; /* by the address of the name asked for */
    struct queue *queue;                                      /* NULL until the first row */
    struct open_row open_rows[RUN_OPEN_ROWS];
    item_id last_item; /* 0 until a transaction's first new item */
};

/* Binds text as valid UTF-8, or NULL. */
void run_bind_text(sqlite3_stmt *statement, int index, const char *text);

/* Why the connection's last call failed. */
const char *run_sqlite_failure(sqlite3 *db);

/* The table of values with its view, and the view alone for a connection that does not trust the file's. */
extern const char run_values_schema[], run_values_own_view[];
