#include <math.h>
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

static sqlite3_stmt *value_statement(struct run *run, item_id item, const char *metric)
{
    int64_t metric_id = run_metric_id(run, metric);
    sqlite3_stmt *insert = run_statement(run, "INSERT OR REPLACE INTO item_values VALUES (?, ?, ?)");
    sqlite3_bind_int64(insert, 1, item);
    sqlite3_bind_int64(insert, 2, metric_id);
    return insert;
}

void run_set_int(struct run *run, item_id item, const char *metric, int64_t value)
{
    sqlite3_stmt *insert = value_statement(run, item, metric);
    sqlite3_bind_int64(insert, 3, value);
    run_step(run, insert);
}

void run_set_real(struct run *run, item_id item, const char *metric, double value)
{
    if (!isfinite(value))
        return;
    sqlite3_stmt *insert = value_statement(run, item, metric);
    sqlite3_bind_double(insert, 3, value);
    run_step(run, insert);
}

static bool is_whole(double value)
{
    return fabs(value) < 0x1p63 && value == (double)(int64_t)value;
}

void run_set_number(struct run *run, item_id item, const char *metric, double value)
{
    if (is_whole(value))
        run_set_int(run, item, metric, (int64_t)value);
    else
        run_set_real(run, item, metric, value);
}

#define VALUE_ROW "(?1, ?, ?)"
#define FOUR(rows) rows "," rows "," rows "," rows
#define INSERT_VALUES "INSERT OR REPLACE INTO item_values VALUES "

void run_set_numbers(struct run *run, item_id item, const struct run_number *numbers, size_t count)
{
    static const char *const few[] = {
        INSERT_VALUES VALUE_ROW,
        INSERT_VALUES VALUE_ROW "," VALUE_ROW,
        INSERT_VALUES VALUE_ROW "," VALUE_ROW "," VALUE_ROW,
        INSERT_VALUES FOUR(VALUE_ROW),
        INSERT_VALUES FOUR(VALUE_ROW) "," VALUE_ROW,
        INSERT_VALUES FOUR(VALUE_ROW) "," VALUE_ROW "," VALUE_ROW,
        INSERT_VALUES FOUR(VALUE_ROW) "," VALUE_ROW "," VALUE_ROW "," VALUE_ROW,
    };
    while (count > 0) {
        sqlite3_stmt *insert = run_statement(run, count >= 16 ? INSERT_VALUES FOUR(FOUR(VALUE_ROW))
                                                              : few[MIN(count, G_N_ELEMENTS(few)) - 1]);
        if (!insert)
            return;
        sqlite3_bind_int64(insert, 1, item);
        for (int at = 2, end = sqlite3_bind_parameter_count(insert); at < end; at += 2, numbers++, count--) {
            sqlite3_bind_int64(insert, at, numbers->metric);
            if (is_whole(numbers->value))
                sqlite3_bind_int64(insert, at + 1, (int64_t)numbers->value);
            else
                sqlite3_bind_double(insert, at + 1, numbers->value);
        }
        run_step(run, insert);
    }
}

void run_set_text(struct run *run, item_id item, const char *metric, const char *value)
{
    sqlite3_stmt *insert = value_statement(run, item, metric);
    run_bind_text(insert, 3, value);
    run_step(run, insert);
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

void run_unset(struct run *run, item_id item, const char *metric)
{
    sqlite3_stmt *removal = run_statement(
        run, "DELETE FROM item_values WHERE item = ? AND metric IN (SELECT id FROM metrics WHERE name = ?)");
    sqlite3_bind_int64(removal, 1, item);
    run_bind_text(removal, 2, metric);
    run_step(run, removal);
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
