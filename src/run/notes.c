/* The parts of a run that are words: facts, gaps and findings. */
#include "run/run_internal.h"

/* Binds the formatted text to the statement's last parameter and runs it. */
static void insert_formatted(struct run *run, sqlite3_stmt *insert, const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);
    run_bind_text(insert, sqlite3_bind_parameter_count(insert), text);
    run_step(run, insert);
}

void run_set_fact(struct run *run, const char *key, const char *format, ...)
{
    sqlite3_stmt *insert = run_statement(run, "INSERT OR REPLACE INTO facts VALUES (?, ?)");
    run_bind_text(insert, 1, key);
    va_list args;
    va_start(args, format);
    insert_formatted(run, insert, format, args);
    va_end(args);
}

char *run_fact(struct run *run, const char *key)
{
    sqlite3_stmt *query = run_statement(run, "SELECT value FROM facts WHERE key = ? AND value NOT NULL");
    run_bind_text(query, 1, key);
    char *value = run_step(run, query) ? g_utf8_make_valid((const char *)sqlite3_column_text(query, 0), -1) : NULL;
    sqlite3_reset(query);
    return value;
}

void run_add_gap(struct run *run, item_id item, int64_t count, const char *format, ...)
{
    sqlite3_stmt *insert = run_statement(run, "INSERT INTO gaps VALUES (?, nullif(?, 0), ?)");
    sqlite3_bind_int64(insert, 1, item);
    sqlite3_bind_int64(insert, 2, count);
    va_list args;
    va_start(args, format);
    insert_formatted(run, insert, format, args);
    va_end(args);
}

bool run_complete(struct run *run)
{
    sqlite3_stmt *query = run_statement(run, "SELECT 1 FROM gaps LIMIT 1");
    bool complete = !run_step(run, query);
    sqlite3_reset(query);
    return complete;
}

void run_add_finding(struct run *run, item_id item, double weight, const char *format, ...)
{
    sqlite3_stmt *insert = run_statement(run, "INSERT INTO findings VALUES (?, ?, ?)");
    sqlite3_bind_int64(insert, 1, item);
    sqlite3_bind_double(insert, 2, weight);
    va_list args;
    va_start(args, format);
    insert_formatted(run, insert, format, args);
    va_end(args);
}
