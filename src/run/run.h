/* The run file: one SQLite database that every profiler and importer fills with the same few shapes.
 *
 * Whatever carries numbers is an item: it has a kind, a parent, a name and values keyed by metric. A span is an item
 * with a place on a track, and a site is an item with a place in code. docs/run-file.md lists the kinds.
 *
 * Writing functions report nothing. The first failure is kept, later writes do nothing, and run_commit returns it. */
#pragma once

#include <glib.h>
#include <math.h>
#include <sqlite3.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "run/metric.h"

#define RUN_FORMAT_VERSION 1
#define RUN_MAX_SOURCE_BYTES (64 << 20)

struct run;
typedef int64_t item_id;

/* The item of kind "run", whose values are the totals, and the parent of items that have no other. */
#define RUN_TOTALS ((item_id)1)

/* ---- The file (run.c) */

/* Starts a run under a temporary name. Unless `overwrite`, refuses a path that exists. */
struct run *run_create(const char *path, bool overwrite, struct error *err);

/* Makes all that was written durable; the first commit gives the file its name. Writing may go on afterwards. */
bool run_commit(struct run *run, struct error *err);

/* Opens a run for reading. The file is untrusted. */
struct run *run_open(const char *path, struct error *err);

/* Opens a run to add to it, in one transaction for each run_commit. */
struct run *run_reopen(const char *path, struct error *err);

/* Sets a connection up as run_open does, for a database that someone else wrote. */
void run_distrust_database(sqlite3 *db);

/* Drops what was not committed. Takes NULL. */
void run_close(struct run *run);

/* Whether the file starts as a run file does. */
bool run_recognizes(const void *head, size_t size);

const char *run_path(const struct run *run);
sqlite3 *run_db(struct run *run);

/* A prepared statement, reset and ready to bind, cached under the address of `sql`, which must be a literal. On a
 * damaged file it is NULL, which SQLite's bind and column functions and run_step accept. */
sqlite3_stmt *run_statement(struct run *run, const char *sql);

/* Likewise, but not cached: the caller finalizes it. */
sqlite3_stmt *run_prepare(struct run *run, const char *sql);

/* Steps a statement. True for a row; false at the end or on a failure, which the run keeps. */
bool run_step(struct run *run, sqlite3_stmt *statement);

/* Keeps a failure of the caller's own, unless one is kept already. */
void run_fail(struct run *run, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* False, with the kept failure, if any read or write has failed. */
bool run_ok(const struct run *run, struct error *err);

/* ---- Metrics (metrics.c) */

/* Describes a metric that the catalogue lacks, such as an unknown tag in a log. Copies `metric`. */
void run_define_metric(struct run *run, const struct metric *metric);

/* The metric's row in the file, added from the catalogue on first use. A name known to neither is a failure. */
int64_t run_metric_id(struct run *run, const char *name);

/* The description of a metric in the file, or NULL. Lives as long as the run. */
const struct metric *run_metric(struct run *run, const char *name);
const struct metric *run_metric_by_id(struct run *run, int64_t id);

/* ---- Items, spans and sites (items.c) */

/* An item with a NULL name, such as a launch, goes by its parent's. */
item_id run_add_item(struct run *run, const char *kind, item_id parent, const char *name);

/* `axis` is what positions on the track count: "ns" since the run's start, "cycles", "instructions" or "launches". */
int64_t run_add_track(struct run *run, const char *name, const char *axis);
void run_set_span(struct run *run, item_id item, int64_t track, int64_t start, int64_t stop);

/* The id of a source file, added on first use with the hash, and after run_embed_sources the text, of what is at that
 * path now. */
int64_t run_source_file(struct run *run, const char *path);
void run_embed_sources(struct run *run);

/* Likewise for a file that the caller has read. The hash and the text may be NULL, and the first given stay. */
int64_t run_add_file(struct run *run, const char *path, const char *sha256, const char *text);

/* An item of kind "instruction" named by its disassembly. `file` is 0 where the line is unknown. */
item_id run_add_site(struct run *run, item_id function, const char *code, uint64_t position, int64_t file, int line);
void run_set_site(struct run *run, item_id item, uint64_t position, int64_t file, int line);

/* ---- Values (values.c). SQL reads them from the view item_values, and only these functions write them.
 * A query of that view must have read all it needs, as by grouping or MATERIALIZED, before a value is written. */

/* Whether an int64_t can hold the number exactly. */
static inline bool run_is_whole(double value)
{
    return fabs(value) < 0x1p63 && value == (double)(int64_t)value;
}

/* A value that is never set is unknown. Setting one again replaces it. */
void run_set_int(struct run *run, item_id item, const char *metric, int64_t value);
void run_set_real(struct run *run, item_id item, const char *metric, double value);
void run_set_number(struct run *run, item_id item, const char *metric, double value); /* an integer if it is whole */
void run_set_text(struct run *run, item_id item, const char *metric, const char *value);

/* Like run_set_number, with no names to look up. `metric` is from run_metric_id. */
struct run_number {
    int64_t metric;
    double value; /* finite */
};
void run_set_numbers(struct run *run, item_id item, const struct run_number *numbers, size_t count);

/* Sets what a query gave, of any type. `metric` is from run_metric_id. */
void run_set_value(struct run *run, item_id item, int64_t metric, sqlite3_value *value);

/* NAN unless the item has a number for this metric. */
double run_number(struct run *run, item_id item, const char *metric);

/* Makes a value unknown again. */
void run_unset(struct run *run, item_id item, const char *metric);

/* Gives each value of an item, by metric id, several times faster than a query of item_values. Not reentrant. */
typedef void run_value_visitor(void *context, int64_t metric, sqlite3_value *value);
void run_visit_values(struct run *run, item_id item, run_value_visitor *visit, void *context);

/* The ids (int64_t, rising) of the metrics that any item of this kind has. The caller frees the array. */
GArray *run_metrics_of_kind(struct run *run, const char *kind);

/* ---- Facts, gaps and findings (notes.c) */

void run_set_fact(struct run *run, const char *key, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* The caller frees the result. NULL if the run has no such fact. */
char *run_fact(struct run *run, const char *key);

/* Says that `count` things (0 if unknown) are missing from the numbers of `item` and of its ancestors. The reason is a
 * sentence with no full stop, which says what was counted and what the user can do. */
void run_add_gap(struct run *run, item_id item, int64_t count, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
bool run_complete(struct run *run);

/* Advice in plain words. Reports list findings by falling weight, such as wasted bytes. */
void run_add_finding(struct run *run, item_id item, double weight, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
