/* Items' values. SQLite's cost is by the row, so a row of value_rows holds an item's values of 32 metrics: metric m is
 * in column m % 32 of block m / 32. Metrics are numbered as they are first used, which keeps those of one kind of item
 * in few blocks. The view item_values gives them back one to a row.
 *
 * A queued row takes more values until another needs its place among the open rows. A later row for the same item and
 * block is merged into it. */
#include <math.h>

#include "run/queue.h"
#include "run/run_internal.h"

enum { COLUMNS = 32 }; /* as in the SQL below */

#define EIGHT(each, a, b, c, d, e, f, g, h) each(a) each(b) each(c) each(d) each(e) each(f) each(g) each(h)
#define EACH_COLUMN(each)                       \
    EIGHT(each, 0, 1, 2, 3, 4, 5, 6, 7)         \
    EIGHT(each, 8, 9, 10, 11, 12, 13, 14, 15)   \
    EIGHT(each, 16, 17, 18, 19, 20, 21, 22, 23) \
    EIGHT(each, 24, 25, 26, 27, 28, 29, 30, 31)
#define NAME(n) ", v" #n
#define CHOICE(n) " WHEN " #n " THEN v" #n
#define MERGED(n) ", v" #n " = coalesce(excluded.v" #n ", v" #n ")"
#define CLEARED(n) ", v" #n " = iif(?3 = " #n ", NULL, v" #n ")"

#define ALL_NAMES EACH_COLUMN(NAME)
#define ALL_CHOICES EACH_COLUMN(CHOICE)
#define ALL_MERGED EACH_COLUMN(MERGED)
#define ALL_CLEARED EACH_COLUMN(CLEARED)

/* Joins a metric m to the row that has it. It says so twice, so that SQLite can find either from the other. */
#define HOLDS_METRIC "block = m.id / 32 AND m.id BETWEEN block * 32 AND block * 32 + 31 AND (known >> (m.id % 32)) & 1"
#define VIEW                                                                                       \
    "VIEW item_values AS SELECT item, m.id AS metric, CASE m.id % 32" ALL_CHOICES " END AS value " \
    "FROM value_rows JOIN metrics m ON " HOLDS_METRIC

enum { ITEM_CELL, BLOCK_CELL, KNOWN_CELL, FIRST_VALUE_CELL };
enum { BLOCK_COLUMN, KNOWN_COLUMN, FIRST_VALUE_COLUMN };

static const struct queue_table value_rows = {"INSERT INTO value_rows SELECT * FROM queued(?) WHERE true "
                                              "ON CONFLICT DO UPDATE SET known = known | excluded.known" ALL_MERGED,
                                              QUEUE_MAX_COLUMNS};
static_assert(FIRST_VALUE_CELL + COLUMNS == QUEUE_MAX_COLUMNS, "the insertion takes every column");

const char run_values_schema[] =
    "CREATE TABLE value_rows (item INTEGER NOT NULL REFERENCES items, block INTEGER NOT NULL, "
    "known INTEGER NOT NULL" ALL_NAMES ", PRIMARY KEY (item, block)) WITHOUT ROWID; CREATE " VIEW;
const char run_values_own_view[] = "CREATE TEMP " VIEW;

static inline struct queue_cell *cell_for(struct run *run, item_id item, int64_t metric)
{
    int64_t block = metric / COLUMNS;
    struct open_row *row = &run->open_rows[(uint64_t)block % RUN_OPEN_ROWS];
    if (row->item != item || row->block != block || !row->cells || row->batch != queue_batch(run)) {
        struct queue_cell *cells = queue_row(run, &value_rows);
        *row = (struct open_row){cells, queue_batch(run), item, block};
        cells[ITEM_CELL] = queue_integer(item);
        cells[BLOCK_CELL] = queue_integer(block);
        cells[KNOWN_CELL] = queue_integer(0);
    }
    row->cells[KNOWN_CELL].integer |= INT64_C(1) << (uint64_t)metric % COLUMNS;
    return &row->cells[FIRST_VALUE_CELL + (uint64_t)metric % COLUMNS];
}

static struct queue_cell real_cell(double value)
{
    return (struct queue_cell){SQLITE_FLOAT, .real = value};
}

void run_set_int(struct run *run, item_id item, const char *metric, int64_t value)
{
    *cell_for(run, item, run_metric_id(run, metric)) = queue_integer(value);
}

void run_set_real(struct run *run, item_id item, const char *metric, double value)
{
    if (isfinite(value))
        *cell_for(run, item, run_metric_id(run, metric)) = real_cell(value);
}

void run_set_numbers(struct run *run, item_id item, const struct run_number *numbers, size_t count)
{
    for (const struct run_number *number = numbers; number < numbers + count; number++)
        *cell_for(run, item, number->metric) =
            run_is_whole(number->value) ? queue_integer((int64_t)number->value) : real_cell(number->value);
}

void run_set_number(struct run *run, item_id item, const char *metric, double value)
{
    if (isfinite(value))
        run_set_numbers(run, item, &(struct run_number){run_metric_id(run, metric), value}, 1);
}

static void set_text(struct run *run, item_id item, int64_t metric, const char *value)
{
    struct queue_cell *cell = cell_for(run, item, metric); /* first, as it may start another batch */
    *cell = queue_text(run, value);
}

void run_set_text(struct run *run, item_id item, const char *metric, const char *value)
{
    set_text(run, item, run_metric_id(run, metric), value);
}

void run_set_value(struct run *run, item_id item, int64_t metric, sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER)
        *cell_for(run, item, metric) = queue_integer(sqlite3_value_int64(value));
    else if (type == SQLITE_FLOAT)
        *cell_for(run, item, metric) = real_cell(sqlite3_value_double(value));
    else if (type != SQLITE_NULL)
        set_text(run, item, metric, (const char *)sqlite3_value_text(value));
}

void run_unset(struct run *run, item_id item, const char *metric)
{
    if (!run_metric(run, metric))
        return;
    int64_t id = run_metric_id(run, metric);
    sqlite3_stmt *update = run_statement(run, "UPDATE value_rows SET known = known & ~(1 << ?3)" ALL_CLEARED
                                              " WHERE item = ?1 AND block = ?2");
    sqlite3_bind_int64(update, 1, item);
    sqlite3_bind_int64(update, 2, id / COLUMNS);
    sqlite3_bind_int64(update, 3, id % COLUMNS);
    run_step(run, update);
}

double run_number(struct run *run, item_id item, const char *metric)
{
    sqlite3_stmt *query = run_statement(run, "SELECT value FROM item_values WHERE item = ? AND metric = "
                                             "(SELECT id FROM metrics WHERE name = ?) AND typeof(value) != 'text'");
    sqlite3_bind_int64(query, 1, item);
    run_bind_text(query, 2, metric);
    double value = run_step(run, query) ? sqlite3_column_double(query, 0) : NAN;
    sqlite3_reset(query);
    return value;
}

static int64_t first_metric(sqlite3_stmt *row)
{
    return (int64_t)(uint32_t)sqlite3_column_int(row, BLOCK_COLUMN) * COLUMNS;
}

void run_visit_values(struct run *run, item_id item, run_value_visitor *visit, void *context)
{
    sqlite3_stmt *query = run_statement(run, "SELECT block, known" ALL_NAMES " FROM value_rows WHERE item = ?");
    sqlite3_bind_int64(query, 1, item);
    while (run_step(run, query)) {
        int64_t first = first_metric(query);
        for (uint32_t known = (uint32_t)sqlite3_column_int64(query, KNOWN_COLUMN); known; known &= known - 1) {
            int column = __builtin_ctz(known);
            visit(context, first + column, sqlite3_column_value(query, FIRST_VALUE_COLUMN + column));
        }
    }
}

GArray *run_metrics_of_kind(struct run *run, const char *kind)
{
    GArray *metrics = g_array_new(FALSE, FALSE, sizeof(int64_t));
    sqlite3_stmt *query = run_statement(
        run, "SELECT DISTINCT m.id FROM (SELECT DISTINCT block, known FROM items JOIN value_rows ON item = id WHERE "
             "kind = ?) CROSS JOIN metrics m ON " HOLDS_METRIC " ORDER BY 1");
    run_bind_text(query, 1, kind);
    while (run_step(run, query))
        g_array_append_vals(metrics, &(int64_t){sqlite3_column_int64(query, 0)}, 1);
    return metrics;
}
