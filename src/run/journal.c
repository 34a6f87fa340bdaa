#include "run/journal.h"

#include <fcntl.h>
#include <glib.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define JOURNAL_SUFFIX "-journal"

/* A journal that ends in its magic number names a "super-journal": any file at all, which SQLite goes on to delete. */
static bool names_another_file(int journal)
{
    static const unsigned char magic[] = {0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7};
    unsigned char tail[sizeof magic];
    off_t size = lseek(journal, 0, SEEK_END);
    return size < 0 || (pread(journal, tail, sizeof tail, size - (off_t)sizeof tail) == sizeof tail &&
                        memcmp(tail, magic, sizeof magic) == 0);
}

bool journal_roll_back(const char *run, struct error *err)
{
    g_autofree char *real = realpath(run, NULL);
    g_autofree char *path = real ? g_strconcat(real, JOURNAL_SUFFIX, NULL) : NULL;
    int journal = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (journal < 0)
        return true;
    bool is_foreign = names_another_file(journal);
    close(journal);
    if (is_foreign)
        return error_set(err, "%s is no journal of a run file; delete it", path);

    sqlite3 *db;
    if (sqlite3_open_v2(real, &db, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK)
        sqlite3_exec(db, "PRAGMA user_version", NULL, NULL, NULL);
    sqlite3_close_v2(db);
    return true;
}

void journal_discard(const char *run)
{
    struct error ignored;
    g_autofree char *path = g_strconcat(run, JOURNAL_SUFFIX, NULL);
    journal_roll_back(run, &ignored);
    unlink(path);
}
