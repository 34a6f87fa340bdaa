#include "run/queue.h"

#include <string.h>

#include "run/run_internal.h"

#define POINTER_TYPE "memlens rows"

enum { BATCH_BYTES = 1 << 20, MAX_TABLES = 8, STRING_BLOCK_BYTES = 1 << 16 };

struct rows {
    const struct queue_table *table;
    sqlite3_stmt *insert;
    struct queue_cell *cells, *end;
};

struct batch {
    struct rows tables[MAX_TABLES];
    GStringChunk *strings;
    size_t bytes;
    char *failure;
};

struct queue {
    struct batch filling, inserting;
    GThreadPool *thread; /* NULL until a batch is full. It stays, as a new one would start on this one's processor. */
    GAsyncQueue *inserted;
    bool is_inserting;
    uint64_t number;
};

struct cursor {
    sqlite3_vtab_cursor base;
    const struct rows *rows;
    const struct queue_cell *row;
};

static int connect_table(sqlite3 *db, void *context, int argc, const char *const *argv, sqlite3_vtab **table,
                         char **failure)
{
    g_autoptr(GString) declaration = g_string_new("CREATE TABLE x(");
    for (int i = 0; i < QUEUE_MAX_COLUMNS; i++)
        g_string_append_printf(declaration, "c%d, ", i);
    g_string_append(declaration, "source HIDDEN)");
    int result = sqlite3_declare_vtab(db, declaration->str);
    *table = result == SQLITE_OK ? g_new0(sqlite3_vtab, 1) : NULL;
    return result;
}

static int disconnect_table(sqlite3_vtab *table)
{
    g_free(table);
    return SQLITE_OK;
}

static int plan(sqlite3_vtab *table, sqlite3_index_info *info)
{
    if (info->nConstraint != 1 || !info->aConstraint->usable)
        return SQLITE_CONSTRAINT;
    *info->aConstraintUsage = (struct sqlite3_index_constraint_usage){.argvIndex = 1, .omit = true};
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor)
{
    *cursor = g_malloc0(sizeof(struct cursor));
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    g_free(cursor);
    return SQLITE_OK;
}

static int rewind_cursor(sqlite3_vtab_cursor *base, int index, const char *name, int argc, sqlite3_value **argv)
{
    struct cursor *cursor = (struct cursor *)base;
    cursor->rows = sqlite3_value_pointer(argv[0], POINTER_TYPE);
    if (!cursor->rows)
        return SQLITE_MISUSE;
    cursor->row = cursor->rows->cells;
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    cursor->row += cursor->rows->table->columns;
    return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    const struct cursor *cursor = (struct cursor *)base;
    return cursor->row == cursor->rows->end;
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    const struct queue_cell *cell = &((struct cursor *)base)->row[column];
    if (cell->type == SQLITE_INTEGER)
        sqlite3_result_int64(result, cell->integer);
    else if (cell->type == SQLITE_FLOAT)
        sqlite3_result_double(result, cell->real);
    else if (cell->type == SQLITE_TEXT)
        sqlite3_result_text(result, cell->bytes, cell->size, SQLITE_STATIC);
    else if (cell->type == SQLITE_BLOB)
        sqlite3_result_blob(result, cell->bytes, cell->size, SQLITE_STATIC);
    return SQLITE_OK;
}

int queue_connect(sqlite3 *db)
{
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xDisconnect = disconnect_table,
        .xBestIndex = plan,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = rewind_cursor,
        .xNext = next_row,
        .xEof = is_at_end,
        .xColumn = give_column,
    };
    return sqlite3_create_module(db, QUEUE_FUNCTION, &module, NULL);
}

static void insert_batch(struct batch *batch)
{
    for (struct rows *rows = batch->tables; rows->table; rows++) {
        if (rows->insert && !batch->failure) {
            sqlite3 *db = sqlite3_db_handle(rows->insert);
            sqlite3_mutex_enter(sqlite3_db_mutex(db)); /* so that a failure is still the connection's last */
            sqlite3_bind_pointer(rows->insert, 1, rows, POINTER_TYPE, NULL);
            if (sqlite3_step(rows->insert) != SQLITE_DONE)
                batch->failure = g_strdup(run_sqlite_failure(db));
            sqlite3_mutex_leave(sqlite3_db_mutex(db));
        }
        rows->end = rows->cells;
    }
    g_string_chunk_clear(batch->strings);
    batch->bytes = 0;
}

static void insert_and_return(void *batch, void *inserted)
{
    insert_batch(batch);
    g_async_queue_push(inserted, batch);
}

static void await_insertion(struct run *run)
{
    struct queue *queue = run->queue;
    if (queue->is_inserting)
        g_async_queue_pop(queue->inserted);
    queue->is_inserting = false;
    if (queue->inserting.failure)
        run_fail(run, "%s", queue->inserting.failure);
}

static void start_insertion(struct run *run, bool on_a_thread)
{
    struct queue *queue = run->queue;
    await_insertion(run);
    struct batch full = queue->filling;
    for (struct rows *rows = full.tables; rows->table; rows++)
        rows->insert = rows->end > rows->cells && !run->failed ? run_statement(run, rows->table->insert) : NULL;
    queue->filling = queue->inserting;
    queue->inserting = full;
    queue->number++;
    if (on_a_thread && !queue->thread)
        queue->thread = g_thread_pool_new(insert_and_return, queue->inserted, 1, true, NULL);
    queue->is_inserting = on_a_thread && g_thread_pool_get_num_threads(queue->thread) > 0;
    if (queue->is_inserting)
        g_thread_pool_push(queue->thread, &queue->inserting, NULL);
    else
        insert_batch(&queue->inserting);
}

void queue_flush(struct run *run)
{
    if (!run->queue)
        return;
    if (run->queue->filling.bytes)
        start_insertion(run, false);
    await_insertion(run);
}

struct queue_cell *queue_row(struct run *run, const struct queue_table *table)
{
    if (!run->queue) {
        run->queue = g_new0(struct queue, 1);
        run->queue->inserted = g_async_queue_new();
        run->queue->filling.strings = g_string_chunk_new(STRING_BLOCK_BYTES);
        run->queue->inserting.strings = g_string_chunk_new(STRING_BLOCK_BYTES);
    }
    struct batch *batch = &run->queue->filling;
    size_t bytes = (size_t)table->columns * sizeof(struct queue_cell);
    if (batch->bytes + bytes > BATCH_BYTES)
        start_insertion(run, true);
    struct rows *rows = batch->tables;
    while (rows->table && rows->table != table)
        rows++;
    if (!rows->table) {
        g_assert(rows < batch->tables + MAX_TABLES - 1);
        rows->table = table;
        rows->end = rows->cells = g_malloc(BATCH_BYTES);
    }
    batch->bytes += bytes;
    rows->end += table->columns;
    return memset(rows->end - table->columns, 0, bytes);
}

uint64_t queue_batch(const struct run *run)
{
    return run->queue ? run->queue->number : 0;
}

struct queue_cell queue_blob(struct run *run, const void *bytes, size_t size)
{
    struct batch *batch = &run->queue->filling;
    batch->bytes += size;
    return (struct queue_cell){SQLITE_BLOB, (int)MIN(size, INT_MAX), /* SQLite refuses over 10^9 */
                               .bytes = g_string_chunk_insert_len(batch->strings, size ? bytes : "", (gssize)size)};
}

struct queue_cell queue_text(struct run *run, const char *text)
{
    if (!text)
        return (struct queue_cell){0};
    g_autofree char *mended = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    text = mended ? mended : text;
    struct queue_cell cell = queue_blob(run, text, strlen(text));
    cell.type = SQLITE_TEXT;
    return cell;
}

static void clear_batch(struct batch *batch)
{
    for (struct rows *rows = batch->tables; rows->table; rows++)
        g_free(rows->cells);
    g_string_chunk_free(batch->strings);
    g_free(batch->failure);
}

void queue_close(struct run *run)
{
    if (!run->queue)
        return;
    await_insertion(run);
    if (run->queue->thread)
        g_thread_pool_free(run->queue->thread, false, true);
    g_async_queue_unref(run->queue->inserted);
    clear_batch(&run->queue->filling);
    clear_batch(&run->queue->inserting);
    g_clear_pointer(&run->queue, g_free);
}
