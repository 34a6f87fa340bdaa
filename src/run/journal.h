/* The journal that SQLite leaves beside a run file when an update of it is killed. */
#pragma once

#include "base/error.h"

/* Undoes such an update, which a read-only connection cannot. Fails only on a journal that memlens did not write. */
bool journal_roll_back(const char *run, struct error *err);

/* Before a new file takes the run's name: SQLite would take the journal for that file's, and ruin it. */
void journal_discard(const char *run);
