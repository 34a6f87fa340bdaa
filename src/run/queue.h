/* Rows on their way into the run's large tables.
 *
 * SQLite takes a row twice as fast from a query as from a statement of its own. So rows gather in a batch, which the
 * table-valued function queued() then yields, and a full batch is inserted on a second thread while the next one fills.
 * run_step empties the queue first, so every statement sees all that was written before it. */
#pragma once

#include "run/run.h"

#define QUEUE_FUNCTION "queued"

enum { QUEUE_MAX_COLUMNS = 35 };

struct queue_table {
    const char *insert; /* selects from queued(?), whose columns are c0, c1 and so on */
    int columns;
};

/* Zeroed, it is NULL. */
struct queue_cell {
    int type; /* SQLITE_INTEGER and the like */
    int size;
    union {
        int64_t integer;
        double real;
        const char *bytes;
    };
};

/* Adds a row of NULLs. It can be filled in for as long as queue_batch gives the same number. */
struct queue_cell *queue_row(struct run *run, const struct queue_table *table);
uint64_t queue_batch(const struct run *run);

static inline struct queue_cell queue_integer(int64_t value)
{
    return (struct queue_cell){SQLITE_INTEGER, .integer = value};
}

/* These copy their bytes into the present batch. Text is made valid UTF-8, and may be NULL. */
struct queue_cell queue_text(struct run *run, const char *text);
struct queue_cell queue_blob(struct run *run, const void *bytes, size_t size);

/* Returns when every row is in its table. */
void queue_flush(struct run *run);

/* Gives a connection queued(). To write, it must be in SQLite's serialized mode. */
int queue_connect(sqlite3 *db);

/* Drops the rows that have not been inserted. */
void queue_close(struct run *run);
