/* The runs that `view` or `plot` has open.
 *
 * A run file is opened in place. Other tools' files are imported into a scratch run file by a child process, so the
 * server stays single-threaded and can show the progress, or cancel. A run keeps its number for the whole session:
 * figures refer to it by that. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <sys/stat.h>

#include "figure/dataset.h"

#define SESSION_RUN_SUFFIX ".mlens"

struct session_run {
    char *name;
    char **paths;  /* the real paths that were asked for */
    char *scratch; /* the run file that they are imported into; NULL if the one path is a run file */
    bool removed;
    struct import_job *job; /* while importing */
    struct error failure;   /* empty unless the last import or refresh failed */
    struct stat opened;     /* the file as it was when opened */
    unsigned version;       /* rises with each opening */
};

struct session {
    GPtrArray *runs;     /* struct session_run *, by number */
    GPtrArray *datasets; /* struct dataset *, by number; NULL where there is none to show */
    GArray *roots;       /* see access.h */
    char *scratch_folder;
    unsigned generation; /* rises whenever a dataset is closed, and with it whatever points into one */
};

struct session *session_new(void);
void session_free(struct session *session);

/* By its contents, or by its name, so that a damaged run file is reported as that. */
bool session_names_run_file(const char *path);

/* Opens one run file, or starts to import files into one run. Takes ownership of `paths`. */
bool session_add_run(struct session *session, char **paths, struct error *err);

/* Opens or starts to import what a command line names, and allows access to its directories. `paths` ends with NULL. */
bool session_add_operands(struct session *session, char **paths, struct error *err);

/* The same for a path that the page asks for, which must be under a root. */
bool session_add(struct session *session, const char *path, struct error *err);

/* The run with that number, unless it was removed. */
struct session_run *session_find(struct session *session, json_int_t number, struct error *err);

void session_remove(struct session *session, size_t number);

/* Reads what the run's files have gained. A failure is kept in the run, which goes on showing what it had. */
void session_refresh(struct session *session, size_t number);

/* Opens the runs whose imports have ended. Returns the least progress of those that go on, from 0 to 1, or -1. */
double session_poll(struct session *session);

/* Lets go of the files' read locks, so that whoever appends to a run file is not kept waiting. */
void session_release(struct session *session);

/* The list of runs, as the page shows it. */
json_t *session_describe(struct session *session);

/* The roots, ended by NULL. */
const char *const *session_folders(const struct session *session);
