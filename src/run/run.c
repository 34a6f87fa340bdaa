#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/folder.h"
#include "run/journal.h"
#include "run/queue.h"
#include "run/run_internal.h"

#define APPLICATION_ID 0x6d6c6e73 /* "mlns" */
#define APPLICATION_ID_OFFSET 68
#define DAMAGED "the file is cut or damaged"
#define MAX_PATH_BYTES 490 /* SQLite's 512, less the suffixes of a draft and a journal */
#define BUSY_TIMEOUT_MS 10000

extern const char run_schema[];

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static struct run *run_new(const char *path)
{
    struct run *run = g_new0(struct run, 1);
    run->path = g_strdup(path);
    run->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    run->metrics_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    run->metrics_by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    run->metric_texts = g_string_chunk_new(BUFSIZ);
    return run;
}

void run_fail(struct run *run, const char *format, ...)
{
    if (run->failed)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *cause = g_strdup_vprintf(format, args);
    va_end(args);
    error_format(&run->failure, "%s: %s", run->path, cause);
    run->failed = true;
}

const char *run_sqlite_failure(sqlite3 *db)
{
    int cause = sqlite3_system_errno(db);
    if (sqlite3_extended_errcode(db) == SQLITE_READONLY_ROLLBACK)
        return "an update of it was interrupted; open it once as a user who may write to it and its folder";
    if (sqlite3_errcode(db) == SQLITE_IOERR && (cause || errno == EFBIG))
        return g_strerror(cause ? cause : errno);
    return sqlite3_errcode(db) == SQLITE_CORRUPT ? DAMAGED : sqlite3_errmsg(db);
}

static void fail_in_sqlite(struct run *run)
{
    run_fail(run, "%s", run_sqlite_failure(run->db));
}

bool run_ok(const struct run *run, struct error *err)
{
    if (run->failed)
        *err = run->failure;
    return !run->failed;
}

static void execute(struct run *run, const char *sql)
{
    queue_flush(run);
    if (!run->failed && sqlite3_exec(run->db, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail_in_sqlite(run);
}

static void connect_to(struct run *run, const char *path, int flags)
{
    /* An absolute path is never taken for a "file:" URI or for ":memory:". */
    g_autofree char *absolute = folder_absolute(path);
    if (run->failed)
        return;
    g_autofree char *real = realpath(absolute, NULL);
    flags |= flags & SQLITE_OPEN_READWRITE ? SQLITE_OPEN_FULLMUTEX : SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(absolute, &run->db, flags, NULL) == SQLITE_OK && queue_connect(run->db) == SQLITE_OK)
        sqlite3_busy_timeout(run->db, BUSY_TIMEOUT_MS);
    else if (real && strlen(real) > MAX_PATH_BYTES)
        run_fail(run, "its whole path is longer than the %d bytes that SQLite takes", MAX_PATH_BYTES);
    else
        fail_in_sqlite(run);
}

static void disconnect(struct run *run)
{
    g_hash_table_remove_all(run->statements);
    sqlite3_close_v2(run->db);
    run->db = NULL;
}

static struct run *unless_failed(struct run *run, struct error *err)
{
    if (run_ok(run, err))
        return run;
    run_close(run);
    return NULL;
}

struct run *run_create(const char *path, bool overwrite, struct error *err)
{
    struct draft *draft = draft_open(path, overwrite, err);
    if (!draft)
        return NULL;
    struct run *run = run_new(path);
    run->draft = draft;

    /* Until it has its name nobody reads the file, and a failure deletes it, so it needs no journal. */
    connect_to(run, draft_path(draft), SQLITE_OPEN_READWRITE);
    execute(run, "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; BEGIN");
    execute(run, "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID));
    execute(run, "PRAGMA user_version = " G_STRINGIFY(RUN_FORMAT_VERSION));
    execute(run, run_schema);
    execute(run, run_values_schema);
    execute(run, "INSERT INTO items VALUES (1, 'run', NULL, 'total')");
    run_set_fact(run, "memlens_version", "%s", MEMLENS_VERSION);
    return unless_failed(run, err);
}

static void take_name(struct run *run)
{
    journal_discard(run->path);
    run->failed = !draft_commit(run->draft, &run->failure);
    g_clear_pointer(&run->draft, draft_close);
}

bool run_commit(struct run *run, struct error *err)
{
    execute(run, "COMMIT");
    run->last_item = 0;
    if (run->draft && !run->failed) {
        disconnect(run);
        take_name(run);
        connect_to(run, run->path, SQLITE_OPEN_READWRITE);
    }
    execute(run, "BEGIN");
    return run_ok(run, err);
}

bool run_recognizes(const void *head, size_t size)
{
    static const char magic[] = "SQLite format 3";
    guint32 id = GUINT32_TO_BE(APPLICATION_ID);
    return size >= APPLICATION_ID_OFFSET + sizeof id && memcmp(head, magic, sizeof magic) == 0 &&
           memcmp((const char *)head + APPLICATION_ID_OFFSET, &id, sizeof id) == 0;
}

static void check_header(struct run *run)
{
    char head[APPLICATION_ID_OFFSET + sizeof(guint32)];
    int fd = open(run->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof head);
    if (size < 0)
        run_fail(run, "%s", g_strerror(errno));
    else if (!run_recognizes(head, (size_t)size))
        run_fail(run, "not a memlens run file; `memlens import` reads other tools' files");
    if (fd >= 0)
        close(fd);
}

void run_distrust_database(sqlite3 *db)
{
    /* With views off, a crafted file cannot put a query of its own behind a table's name. */
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(db, (const char *[]){QUEUE_FUNCTION, NULL});
}

/* A generated column is the one way left to have a small file yield any amount of data. */
static void check_columns(struct run *run)
{
    sqlite3_stmt *query = run_statement(run, "SELECT t.name FROM sqlite_schema t, pragma_table_xinfo(t.name) c "
                                             "WHERE t.type = 'table' AND t.rootpage AND c.hidden");
    if (run_step(run, query))
        run_fail(run, "the table %s has a generated column, which no run file has", sqlite3_column_text(query, 0));
    sqlite3_reset(query);
}

/* SQLite notices missing pages, but fills up a part of one with zeros. */
static void check_size(struct run *run)
{
    sqlite3_stmt *query = run_statement(run, "SELECT page_size FROM pragma_page_size, sqlite_schema");
    struct stat file;
    if (run_step(run, query) && stat(run->path, &file) == 0 && file.st_size % sqlite3_column_int(query, 0))
        run_fail(run, DAMAGED);
    sqlite3_reset(query);
}

static struct run *open_existing(const char *path, int flags)
{
    struct run *run = run_new(path);
    check_header(run);
    run->failed = run->failed || !journal_roll_back(path, &run->failure);
    connect_to(run, path, flags);
    if (run->failed)
        return run;

    run_distrust_database(run->db);
    execute(run, "PRAGMA cell_size_check = ON");

    sqlite3_stmt *query = run_statement(run, "PRAGMA user_version");
    int version = run_step(run, query) ? sqlite3_column_int(query, 0) : 0;
    sqlite3_reset(query);
    if (version > RUN_FORMAT_VERSION)
        run_fail(run, "has format version %d, and this memlens reads up to %d; upgrade memlens", version,
                 RUN_FORMAT_VERSION);
    check_size(run);
    check_columns(run);
    execute(run, run_values_own_view);
    return run;
}

struct run *run_open(const char *path, struct error *err)
{
    return unless_failed(open_existing(path, SQLITE_OPEN_READONLY), err);
}

struct run *run_reopen(const char *path, struct error *err)
{
    struct run *run = open_existing(path, SQLITE_OPEN_READWRITE);
    execute(run, "BEGIN IMMEDIATE");
    return unless_failed(run, err);
}

void run_close(struct run *run)
{
    if (!run)
        return;
    queue_close(run);
    disconnect(run);
    draft_close(run->draft);
    g_hash_table_unref(run->statements);
    g_hash_table_unref(run->metrics_by_id);
    g_hash_table_unref(run->metrics_by_name);
    g_string_chunk_free(run->metric_texts);
    g_free(run->path);
    g_free(run);
}

const char *run_path(const struct run *run)
{
    return run->path;
}

sqlite3 *run_db(struct run *run)
{
    return run->db;
}

sqlite3_stmt *run_prepare(struct run *run, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (!run->failed && sqlite3_prepare_v3(run->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL) != SQLITE_OK)
        fail_in_sqlite(run);
    return statement;
}

sqlite3_stmt *run_statement(struct run *run, const char *sql)
{
    sqlite3_stmt *statement = g_hash_table_lookup(run->statements, sql);
    if (statement)
        sqlite3_reset(statement);
    else if ((statement = run_prepare(run, sql)))
        g_hash_table_insert(run->statements, (char *)sql, statement);
    return statement;
}

bool run_step(struct run *run, sqlite3_stmt *statement)
{
    queue_flush(run);
    if (run->failed)
        return false;
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        fail_in_sqlite(run);
    return result == SQLITE_ROW;
}

void run_bind_text(sqlite3_stmt *statement, int index, const char *text)
{
    if (!text || g_utf8_validate(text, -1, NULL))
        sqlite3_bind_text(statement, index, text, -1, SQLITE_TRANSIENT);
    else
        sqlite3_bind_text(statement, index, g_utf8_make_valid(text, -1), -1, g_free);
}
