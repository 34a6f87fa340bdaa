#pragma once

#include <glib.h>

#include "run/run.h"

struct run {
    sqlite3 *db;
    char *path;
    char *temporary_path; /* until the first commit */
    bool overwrite;
    bool embed_sources;
    bool failed;
    struct error failure;
    GHashTable *statements;      /* address of the SQL -> sqlite3_stmt */
    GHashTable *metrics_by_name; /* name -> struct stored_metric, which it owns */
    GHashTable *metrics_by_id;
};

/* Binds text as valid UTF-8, or NULL. */
void run_bind_text(sqlite3_stmt *statement, int index, const char *text);
