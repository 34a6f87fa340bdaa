/* Sniper's sim.stats.sqlite3: running totals at named snapshots, in which a missing row means zero. */
#include <string.h>

#include "base/folder.h"
#include "formats/sniper/statistics.h"

enum { MAX_VALUES = 1 << 22 };

#define SNAPSHOT(name) "(SELECT max(prefixid) FROM prefixes WHERE prefixname = '" name "')"

/* The region of interest, or the whole simulation if it has none. */
#define BEGIN "coalesce(" SNAPSHOT("roi-begin") ", " SNAPSHOT("start") ", -1)"
#define END "coalesce(" SNAPSHOT("roi-end") ", " SNAPSHOT("stop") ")"

static const char shape_sql[] = "SELECT " END ", (SELECT max(core) + 1 FROM \"values\"), "
                                "(SELECT count(*) FROM names), (SELECT count(DISTINCT nameid) FROM names)";
/* A core that did nothing has no values, and shows only here. */
static const char topology_sql[] = "SELECT max(coreid) + 1 FROM topology";
static const char values_sql[] =
    "SELECT n.objectname || '.' || n.metricname, v.core, v.value FROM names n LEFT JOIN "
    "(SELECT nameid, core, sum(iif(prefixid = " END
    ", value, -value)) AS value FROM \"values\" WHERE prefixid IN (" BEGIN ", " END ") "
    "GROUP BY nameid, core) v USING (nameid) WHERE n.objectname || n.metricname NOT NULL ORDER BY n.rowid";

static bool recognizes(const char *head, size_t size)
{
    static const char table[] = "(nameid INTEGER, objectname TEXT, metricname TEXT)";
    return g_str_has_prefix(head, "SQLite format 3") && memmem(head, size, table, strlen(table));
}

static int read_statistics(struct import *import, sqlite3_stmt *query, int cores)
{
    g_autofree double *values = g_new(double, cores);
    int status = sqlite3_step(query);
    while (status == SQLITE_ROW) {
        g_autofree char *name = g_strdup((const char *)sqlite3_column_text(query, 0));
        memset(values, 0, cores * sizeof *values);
        do {
            int core = sqlite3_column_int(query, 1);
            if (core >= 0 && core < cores)
                values[core] += sqlite3_column_double(query, 2);
            status = sqlite3_step(query);
        } while (status == SQLITE_ROW && g_strcmp0(name, (const char *)sqlite3_column_text(query, 0)) == 0);
        sniper_add_statistic(import, name, values, cores);
    }
    return status;
}

static bool read_tables(struct import *import, sqlite3 *db, const char *path, struct error *err)
{
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(db, shape_sql, -1, &query, NULL);
    bool is_readable = query && sqlite3_step(query) == SQLITE_ROW;
    bool has_ended = is_readable && sqlite3_column_type(query, 0) != SQLITE_NULL;
    int64_t cores = is_readable ? sqlite3_column_int64(query, 1) : 0;
    int64_t names = is_readable ? sqlite3_column_int64(query, 2) : 0;
    bool has_twins = is_readable && sqlite3_column_int64(query, 3) < names;
    sqlite3_finalize(g_steal_pointer(&query));
    if (cores > 0 && sqlite3_prepare_v2(db, topology_sql, -1, &query, NULL) == SQLITE_OK &&
        sqlite3_step(query) == SQLITE_ROW)
        cores = MAX(cores, sqlite3_column_int64(query, 0));
    sqlite3_finalize(g_steal_pointer(&query));
    if (is_readable && !has_ended)
        return error_set(err, "%s has no final snapshot: the simulation did not finish", path);
    if (is_readable && (cores < 1 || cores > SNIPER_MAX_CORES))
        return error_set(err, "%s has no values, or more than %d cores", path, SNIPER_MAX_CORES);
    if (has_twins)
        return error_set(err, "%s is damaged: two statistics have one nameid", path);
    if (names * cores > MAX_VALUES)
        return error_set(err, "%s has more than %d statistics times cores", path, MAX_VALUES);

    is_readable = is_readable && sqlite3_prepare_v2(db, values_sql, -1, &query, NULL) == SQLITE_OK &&
                  read_statistics(import, query, (int)cores) == SQLITE_DONE;
    sqlite3_finalize(query);
    return is_readable || error_set(err, "%s: %s", path, sqlite3_errmsg(db));
}

static bool read_database(struct import *import, struct input *in, struct error *err)
{
    g_autofree char *absolute = folder_absolute(input_path(in));
    sqlite3 *db = NULL;
    bool ok = sqlite3_open_v2(absolute, &db, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK ||
              error_set(err, "%s: %s", input_path(in), sqlite3_errmsg(db));
    if (ok)
        run_distrust_database(db);
    ok = ok && read_tables(import, db, input_path(in), err);
    sqlite3_close(db);
    return ok;
}

const struct importer sniper_database_importer = {
    .name = "sniper-stats",
    .tool = SNIPER_TOOL,
    .summary = "Sniper's sim.stats.sqlite3",
    .role = IMPORT_ONE,
    .recognizes = recognizes,
    .read = read_database,
};
