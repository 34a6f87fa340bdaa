/* Other tools' files into a run file. */
#pragma once

#include "record/profiler.h"
#include "run/run.h"

/* The options that only some importers take. */
extern const struct option_spec import_options[];

/* Gets the bytes of input read so far and in all, perhaps on another thread. Returning false cancels the import. */
typedef bool import_progress(void *context, int64_t done, int64_t total);

struct import_request {
    const char *const *paths; /* files and folders, ended by NULL */
    const char *output;
    bool overwrite;
    const char *const *roots; /* if set, links in a folder are followed only to what these folders hold */

    /*
     * If `output` was imported from the same paths, bring it up to date: what a log has gained is appended in one
     * transaction, and after any other change the file is replaced. Readers should open it again either way.
     */
    bool update;

    const char *format;                      /* the importer's name; NULL to detect it */
    const json_t *options;                   /* parsed import_options, or NULL */
    const struct profiler *const *profilers; /* for a records folder that `record` left behind; may be NULL */
    import_progress *progress;               /* may be NULL */
    void *context;
};

/* On failure `output` is as it was. `changed`, which may be NULL, tells whether an update found anything new. */
bool import_run(const struct import_request *request, bool *changed, struct error *err);

/* The importer that knows a file, or NULL. */
const struct importer *import_detect(const char *path);
