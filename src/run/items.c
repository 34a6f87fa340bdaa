#include <sys/stat.h>

#include "run/run_internal.h"

static int64_t insert_row(struct run *run, sqlite3_stmt *insert)
{
    run_step(run, insert);
    return run->failed ? 0 : sqlite3_last_insert_rowid(run->db);
}

item_id run_add_item(struct run *run, const char *kind, item_id parent, const char *name)
{
    sqlite3_stmt *insert = run_statement(run, "INSERT INTO items VALUES (NULL, ?, ?, ?)");
    run_bind_text(insert, 1, kind);
    sqlite3_bind_int64(insert, 2, parent);
    run_bind_text(insert, 3, name);
    return insert_row(run, insert);
}

int64_t run_add_track(struct run *run, const char *name, const char *axis)
{
    sqlite3_stmt *insert = run_statement(run, "INSERT INTO tracks VALUES (NULL, ?, ?)");
    run_bind_text(insert, 1, name);
    run_bind_text(insert, 2, axis);
    return insert_row(run, insert);
}

void run_set_span(struct run *run, item_id item, int64_t track, int64_t start, int64_t stop)
{
    sqlite3_stmt *insert = run_statement(run, "INSERT OR REPLACE INTO spans VALUES (?, ?, ?, ?)");
    sqlite3_bind_int64(insert, 1, item);
    sqlite3_bind_int64(insert, 2, track);
    sqlite3_bind_int64(insert, 3, start);
    sqlite3_bind_int64(insert, 4, stop);
    run_step(run, insert);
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

item_id run_add_site(struct run *run, item_id function, const char *code, uint64_t position, int64_t file, int line)
{
    item_id item = run_add_item(run, "instruction", function, code);
    sqlite3_stmt *insert = run_statement(
        run, "INSERT INTO sites (item, position, file, line) VALUES (?1, ?2, nullif(?3, 0), iif(?3, ?4, NULL))");
    sqlite3_bind_int64(insert, 1, item);
    sqlite3_bind_int64(insert, 2, (int64_t)position);
    sqlite3_bind_int64(insert, 3, file);
    sqlite3_bind_int(insert, 4, line);
    run_step(run, insert);
    return item;
}
