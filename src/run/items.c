#include <sys/stat.h>

#include "run/queue.h"
#include "run/run_internal.h"

constexpr int64_t MAX_ITEM = INT64_MAX / 2;

static const struct queue_table items = {"INSERT INTO items SELECT c0, c1, c2, c3 FROM queued(?)", 4};
static const struct queue_table spans = {"INSERT OR REPLACE INTO spans SELECT c0, c1, c2, c3 FROM queued(?)", 4};
static const struct queue_table sites = {"INSERT INTO sites SELECT c0, c1, c2, c3 FROM queued(?)", 4};

static item_id next_item(struct run *run)
{
    if (!run->last_item) {
        sqlite3_stmt *query = run_statement(run, "SELECT max(id) FROM items");
        run->last_item = run_step(run, query) ? sqlite3_column_int64(query, 0) : 0;
        sqlite3_reset(query);
        if (run->last_item < RUN_TOTALS || run->last_item > MAX_ITEM)
            run_fail(run, "its table of items is damaged");
    }
    return run->failed ? 0 : ++run->last_item;
}

item_id run_add_item(struct run *run, const char *kind, item_id parent, const char *name)
{
    item_id item = next_item(run);
    struct queue_cell *row = queue_row(run, &items);
    row[0] = queue_integer(item);
    row[1] = queue_text(run, kind);
    row[2] = queue_integer(parent);
    row[3] = queue_text(run, name);
    return item;
}

int64_t run_add_track(struct run *run, const char *name, const char *axis)
{
    sqlite3_stmt *insert = run_statement(run, "INSERT INTO tracks VALUES (NULL, ?, ?)");
    run_bind_text(insert, 1, name);
    run_bind_text(insert, 2, axis);
    run_step(run, insert);
    return run->failed ? 0 : sqlite3_last_insert_rowid(run->db);
}

void run_set_span(struct run *run, item_id item, int64_t track, int64_t start, int64_t stop)
{
    struct queue_cell *row = queue_row(run, &spans);
    row[0] = queue_integer(item);
    row[1] = queue_integer(track);
    row[2] = queue_integer(start);
    row[3] = queue_integer(stop);
}

void run_embed_sources(struct run *run)
{
    run->embed_sources = true;
}

int64_t run_add_file(struct run *run, const char *path, const char *sha256, const char *text)
{
    sqlite3_stmt *insert =
        run_statement(run, "INSERT INTO files (path, sha256, text) VALUES (?1, ?2, ?3) ON CONFLICT (path) "
                           "DO UPDATE SET sha256 = coalesce(sha256, ?2), text = coalesce(text, ?3) RETURNING id");
    run_bind_text(insert, 1, path);
    run_bind_text(insert, 2, sha256);
    run_bind_text(insert, 3, text);
    int64_t id = run_step(run, insert) ? sqlite3_column_int64(insert, 0) : 0;
    sqlite3_reset(insert);
    return id;
}

int64_t run_source_file(struct run *run, const char *path)
{
    sqlite3_stmt *query = run_statement(run, "SELECT id FROM files WHERE path = ?");
    run_bind_text(query, 1, path);
    if (run_step(run, query)) {
        int64_t id = sqlite3_column_int64(query, 0);
        sqlite3_reset(query);
        return id;
    }

    g_autofree char *text = NULL;
    g_autofree char *hash = NULL;
    gsize size;
    struct stat file;
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size <= RUN_MAX_SOURCE_BYTES &&
        g_file_get_contents(path, &text, &size, NULL))
        hash = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text, size);

    return run_add_file(run, path, hash, run->embed_sources ? text : NULL);
}

void run_set_site(struct run *run, item_id item, uint64_t position, int64_t file, int line)
{
    struct queue_cell *row = queue_row(run, &sites);
    row[0] = queue_integer(item);
    row[1] = queue_integer((int64_t)position);
    if (file) {
        row[2] = queue_integer(file);
        row[3] = queue_integer(line);
    }
}

item_id run_add_site(struct run *run, item_id function, const char *code, uint64_t position, int64_t file, int line)
{
    item_id item = run_add_item(run, "instruction", function, code);
    run_set_site(run, item, position, file, line);
    return item;
}
