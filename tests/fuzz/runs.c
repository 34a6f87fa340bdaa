/* Run files, with their series' tiles, through every verb; and the viewer's requests, with their figures. */
#include <string.h>

#include "fuzz.h"
#include "run/run.h"
#include "serve/api.h"

#define RUN "in.mlens"

/* One of the texts that a query gives, or NULL. The caller frees it. */
static char *choose_row(sqlite3 *db, const char *sql)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(db, sql, -1, &query, NULL);
    while (sqlite3_step(query) == SQLITE_ROW)
        g_ptr_array_add(rows, g_strdup((const char *)sqlite3_column_text(query, 0)));
    sqlite3_finalize(query);
    return rows->len ? g_ptr_array_steal_index(rows, choose(rows->len)) : NULL;
}

static char *as_literal(const char *text)
{
    g_autoptr(GString) inside = g_string_new(text);
    g_string_replace(inside, "'", "''", 0);
    return g_strconcat("'", inside->str, "'", NULL);
}

static char *choose_value(const char *table, const char *column)
{
    static const char *const odd[] = {
        "NULL", "9e999", "-9e999", "1e300", "0.5", "x'00ff'", "rowid", "rowid + 1", "hex(zeroblob(3000))"};
    switch (choose(5)) {
    case 0:
        return g_strdup(CHOOSE_FROM(odd));
    case 1:
        return as_literal(choose_word());
    case 2:
        return g_strdup_printf("(SELECT %s FROM %s LIMIT 1 OFFSET %u)", column, table, choose(32));
    case 3:
        return g_strdup_printf("%s + %d", column, (int)choose(5) - 2);
    default:
        return g_strdup_printf("%" G_GINT64_FORMAT, choose_number());
    }
}

/* The table first loses its keys and constraints, as one in a crafted file would. */
static void damage_table(sqlite3 *db)
{
    enum { DELETE, DOUBLE, KINDS = 12 };
    static const unsigned strides[] = {1, 2, 7, 64};
    g_autofree char *table = choose_row(db, "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name");
    g_autofree char *columns = g_strdup_printf("SELECT name FROM pragma_table_info('%s') LIMIT 13", table);
    g_autofree char *column = choose_row(db, columns), *value = choose_value(table, column);
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "CREATE TABLE loose AS SELECT * FROM %s; DROP TABLE %s; ALTER TABLE loose RENAME TO %s;",
                    table, table, table);
    unsigned kind = choose(KINDS), stride = CHOOSE_FROM(strides);
    if (kind == DELETE)
        g_string_append_printf(sql, "DELETE FROM %s", table);
    else if (kind == DOUBLE)
        g_string_append_printf(sql, "INSERT INTO %s SELECT * FROM %s", table, table);
    else
        g_string_append_printf(sql, "UPDATE %s SET %s = %s", table, column, value);
    g_string_append_printf(sql, " WHERE rowid %% %u = %u", stride, choose(stride));
    if (sqlite3_exec(db, sql->str, NULL, NULL, NULL) != SQLITE_OK)
        g_error("%s: %s", sql->str, sqlite3_errmsg(db));
}

static bool call(struct api *api, const char *name, json_t *request)
{
    struct error err = {""};
    g_autoptr(GByteArray) body = g_byte_array_new();
    bool ok = api_call(api, name, request, &(struct api_reply){body}, &err);
    if (!ok && !*err.text)
        g_error("a refusal has no reason");
    json_decref(request);
    return ok;
}

static bool open_viewer(struct api *api, char *run)
{
    struct error err;
    *api = (struct api){session_new()};
    return session_add_operands(api->session, (char *[]){run, NULL}, &err);
}

static void close_viewer(struct api *api)
{
    api_clear(api);
    session_free(api->session);
}

static void view(const char *kind, const char *metric, const char *series)
{
    struct api api;
    if (open_viewer(&api, RUN)) {
        call(&api, "contents", json_pack("{si}", "run", 0));
        call(&api, "compare", json_pack("{si si ss}", "a", 0, "b", 0, "by", kind));
        call(&api, "source", json_pack("{s{s[{ss ss}]}}", "figure", "subplots", "type", "source", "metric", metric));
        json_auto_t *figure = json_pack("{si s[{ss} {ss} {ss ss ss}]}", "width", 400, "subplots", "metric", series,
                                        "type", "spans", "type", "ranking", "by", kind, "metric", metric);
        call(&api, "draw", json_pack("{sO si}", "figure", figure, "density", 1));
        call(&api, "probe", json_pack("{sO si si}", "figure", figure, "x", choose(400), "y", 2 * choose(256)));
    }
    close_viewer(&api);
}

static void use_run(const char *whole, const char *kind, const char *metric, const char *series)
{
    static const char *const exports[] = {"json", "perfetto", "memsys"};
    switch (choose(6)) {
    case 0:
        COMMAND("report", RUN);
        COMMAND("report", RUN, "--by", kind);
        COMMAND("report", RUN, "--by", kind, "--format", "csv");
        if (COMMAND("report", RUN, "--by", kind, "--format", "json"))
            command_check_json();
        break;
    case 1:
        COMMAND("export", RUN, "--list");
        COMMAND("export", RUN, "--metric", series);
        if (COMMAND("export", RUN, "--format", CHOOSE_FROM(exports)))
            command_check_json();
        break;
    case 2:
        COMMAND("diff", RUN, whole, "--fail-if", "reads>1%");
        COMMAND("report", RUN, whole);
        if (COMMAND("diff", whole, RUN, "--by", kind, "--format", "json"))
            command_check_json();
        break;
    case 3:
        if (COMMAND("merge", "-fo", "out.mlens", RUN, whole))
            COMMAND("report", "out.mlens");
        break;
    case 4:
        COMMAND("report", RUN, "--format", "html");
        break;
    default:
        view(kind, metric, series);
    }
}

void fuzz_run(const char *sample)
{
    enum { BYTES, TILES, KINDS = 8 };
    g_autoptr(GString) bytes = file_read(sample);
    file_write(RUN, bytes);
    sqlite3 *db;
    sqlite3_open(RUN, &db);
    sqlite3_exec(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA legacy_alter_table = ON", NULL, NULL,
                 NULL);
    g_autofree char *kind = choose_row(db, "SELECT DISTINCT kind FROM items");
    g_autofree char *metric = choose_row(db, "SELECT name FROM metrics");
    g_autofree char *series = choose_row(db, "SELECT DISTINCT name FROM series JOIN metrics m ON m.id = metric");
    unsigned harm = choose(KINDS);
    for (bool more = harm > TILES; more; more = choose(2))
        damage_table(db);
    sqlite3_close(db);
    if (harm == BYTES) {
        /* A page's cells lie at its end, and most pages are nearly empty. */
        do {
            size_t at = choose(bytes->len);
            while (at + sizeof(uint64_t) < bytes->len && !bytes->str[at])
                at++;
            damage_field(bytes->str + at, MIN(bytes->len - at, 256));
        } while (choose_more());
        file_write(RUN, bytes);
    }
    damage_frames(harm == TILES);
    use_run(sample, kind, metric, series ? series : metric);
}

/* A sample is {"run": PATH, "call": NAME, "request": ...}. */
void fuzz_request(const char *sample)
{
    json_auto_t *json = json_load_file(sample, 0, NULL);
    json_t *request = json_object_get(json, "request");
    g_autofree char *run = g_strdup(json_string_value(json_object_get(json, "run")));
    struct api api;
    if (!open_viewer(&api, run))
        g_error("cannot open %s", run);
    do
        damage_json(request);
    while (choose(2));
    call(&api, json_string_value(json_object_get(json, "call")), json_incref(request));
    close_viewer(&api);
}
