#pragma once

#include <glib.h>

#include "run/run.h"

/* A row of value_rows that is being filled: see values.c. */
struct open_row {
    sqlite3_stmt *insert;
    item_id item;
    int64_t block;
    uint32_t known; /* a bit for each column that is bound; 0 if the row is not open */
};

enum { RUN_OPEN_ROWS = 4 };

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
    struct open_row open_rows[RUN_OPEN_ROWS];
};

/* Binds text as valid UTF-8, or NULL. */
void run_bind_text(sqlite3_stmt *statement, int index, const char *text);

/* run_step, but it leaves the open rows unwritten. */
bool run_step_alone(struct run *run, sqlite3_stmt *statement);
void run_write_open_rows(struct run *run);

/* The table of values with its view, and the view alone for a connection that does not trust the file's. */
extern const char run_values_schema[], run_values_own_view[];
