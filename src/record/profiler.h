/* A profiler is a value: `record`, `import`, `doctor` and the help all walk one list of these (cli/profilers.c). */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/options.h"
#include "run/run.h"

/* One recording, from before the program starts until its records are interpreted. */
struct recording {
    const struct profiler *profiler;
    char *folder;    /* absolute; holds the manifest and the raw records */
    json_t *options; /* see base/options.h */
    json_t *facts;   /* strings that end up in the run's facts: see recording_set_fact */

    struct nvtx_ranges *ranges; /* only in `interpret`: see record/ranges.h */

    /* The rest is set only while recording, not when `import` takes records that were left behind. */
    const char *entrance; /* `folder` as the program is to name it: see workplace.h */
    char *program;        /* the file to execute, found on PATH; `prepare` may replace it */
    char **argv;          /* owned, for g_strfreev; `prepare` may replace it */
    char **environment;   /* likewise: change it with g_environ_setenv */
    unsigned runs;        /* of the program, so far */
    bool native;          /* this is the second, unprobed run of --time */
    void *state;          /* the profiler's own */
};

struct profiler {
    const char *name;
    const char *summary;
    const struct option_spec *options[4]; /* tables, so that profilers can share one */

    /* Whether --time applies. The second run's wall time becomes the totals' native_time_ns, which `interpret` may
     * replace. */
    bool offers_time;

    /* Whether the profiler works on this machine. If not, the error gives the cause and the fix. */
    bool (*check)(struct error *err);

    /* `check` speaks only for the default options, so `record` leaves the checking to `prepare` and `attach`. */
    bool checks_itself;

    /* Checks the options and sets the program up to be profiled. Called again, with `native` set and the original
     * program and environment, for the second run. */
    bool (*prepare)(struct recording *recording, struct error *err);

    /* Optional. Called while the child exists but has not yet executed the program. */
    bool (*attach)(struct recording *recording, pid_t pid, struct error *err);

    /* Optional. Called once the program has ended, or could not start. True asks for another run of it, with `prepare`
     * and `attach` called again. */
    bool (*detach)(struct recording *recording);

    /* Optional. Frees `state`, if it was set, when the program will not run again. */
    void (*release)(struct recording *recording);

    /* Turns the folder's records into the run. Uses only `folder`, `options`, `facts` and `ranges`. */
    bool (*interpret)(const struct recording *recording, struct run *run, struct error *err);
};

void recording_set_fact(struct recording *recording, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A fact that holds a whole number, such as "start_monotonic_ns", the origin of every "ns" axis. 0 if absent. */
int64_t recording_number(const struct recording *recording, const char *key);
