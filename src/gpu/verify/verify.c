#include "gpu/verify/verify.h"

#include <glib.h>
#include <glib/gstdio.h>

#include "base/install.h"
#include "gpu/host/installation.h"
#include "gpu/memory/engine.h"

struct verification {
    char *memlens, *kernels, *run_path;
    char *results; /* what the kernels print natively */
    FILE *out;
};

/* Returns what the command printed. */
static char *output_of(const char *const *argv, const char *circumstance, struct error *err)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *output = NULL, *complaint = NULL;
    int status;
    if (g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output, &complaint, &status, &failure) &&
        g_spawn_check_wait_status(status, &failure))
        return g_steal_pointer(&output);
    error_format(err, "the test kernels failed %s: %s", circumstance,
                 complaint && *complaint ? g_strstrip(complaint) : failure->message);
    return NULL;
}

/* `option` may be NULL. The run's file is gone when this returns. */
static struct run *record(const struct verification *verification, const char *engine, const char *option,
                          struct error *err)
{
    g_autofree char *circumstance = g_strdup_printf("under the %s engine", engine);
    const char *argv[] = {verification->memlens,  "record",   "-pgpu-memory", "-qfo",
                          verification->run_path, "--engine", engine,         option ? option : "--",
                          verification->kernels,  NULL};
    g_autofree char *results = output_of(argv, circumstance, err);
    struct run *run = NULL;
    if (results && !g_str_equal(results, verification->results))
        error_format(err, "the test kernels computed other results %s; do not use it on this GPU", circumstance);
    else if (results)
        run = run_open(verification->run_path, err);
    g_remove(verification->run_path);

    sqlite3_stmt *gaps = run ? run_statement(run, "SELECT reason FROM gaps") : NULL;
    if (gaps && run_step(run, gaps)) {
        error_format(err, "the run %s is incomplete: %s", circumstance, sqlite3_column_text(gaps, 0));
        g_clear_pointer(&run, run_close);
    }
    return run;
}

static bool check_inline(const struct verification *verification, struct run *oracle, const char *option,
                         struct error *err)
{
    struct run *run = record(verification, ENGINE_INLINE, option, err);
    if (!run)
        return false;
    struct agreement agreement = gpu_verify_compare(run, oracle, verification->out);
    run_close(run);
    fprintf(verification->out,
            "--engine inline%s%s: results unchanged; %zu of %zu numbers equal the sanitizer engine's\n",
            option ? " " : "", option ? option : "", agreement.compared - agreement.different, agreement.compared);
    if (!agreement.compared)
        return error_set(err, "neither engine counted anything");
    return !agreement.different || error_set(err, "the engines disagree on this GPU; use --engine sanitizer");
}

static bool check_engines(const struct verification *verification, struct error *err)
{
    struct run *oracle = record(verification, ENGINE_SANITIZER, NULL, err);
    if (!oracle)
        return false;
    fputs("--engine sanitizer: results unchanged; the run is complete\n", verification->out);
    bool ok =
        check_inline(verification, oracle, NULL, err) && check_inline(verification, oracle, "--keep-occupancy", err);
    run_close(oracle);
    if (ok)
        fputs("The engines agree on this GPU.\n", verification->out);
    return ok;
}

bool gpu_verify(FILE *out, struct error *err)
{
    if (!gpu_check(err))
        return false;
    g_autofree char *memlens = install_path("bin/memlens");
    g_autofree char *kernels = install_path("lib/memlens/verify-kernels");
    g_autofree char *results = output_of((const char *[]){kernels, NULL}, "with no profiler", err);
    if (!results)
        return false;
    g_autoptr(GError) failure = NULL;
    g_autofree char *folder = g_dir_make_tmp("memlens-verify-XXXXXX", &failure);
    if (!folder)
        return error_set(err, "%s", failure->message);
    g_autofree char *run_path = g_build_filename(folder, "verify.mlens", NULL);
    bool ok = check_engines(&(struct verification){memlens, kernels, run_path, results, out}, err);
    g_rmdir(folder);
    return ok;
}
