#include "gpu/memory/engine.h"

#include <glib.h>

#include "gpu/host/inject.h"
#include "gpu/host/installation.h"
#include "gpu/settings.h"

/* The only one on which the inline probes have passed the hardware tests. */
enum { PROVEN_ARCHITECTURE = 90, MAX_GPUS = 64 };

/* Options that work only through inline probes. */
static const char *const needs_inline[] = {"instructions", "keep-occupancy", "trace", "reuse", "activity"};

const char *engine_default(const unsigned *architectures, size_t count)
{
    bool proven = count > 0;
    for (size_t i = 0; i < count; i++)
        proven &= architectures[i] == PROVEN_ARCHITECTURE;
    return proven ? ENGINE_INLINE : ENGINE_SANITIZER;
}

static const char *default_here(void)
{
    unsigned architectures[MAX_GPUS];
    return engine_default(architectures, gpu_architectures(architectures, MAX_GPUS));
}

static char *find_library(const char *named, const char *program, struct error *err)
{
    if (named && !g_file_test(named, G_FILE_TEST_IS_REGULAR)) {
        error_format(err, "--sanitizer %s: no such file; name libsanitizer-public.so itself", named);
        return NULL;
    }
    char *path = named ? g_canonicalize_filename(named, NULL) : gpu_find_sanitizer(program);
    if (!path)
        error_format(err, "the sanitizer engine, the default on all GPUs but sm_90, needs NVIDIA's "
                          "libsanitizer-public.so: " GPU_SANITIZER_FIX);
    return path;
}

bool engine_check(struct error *err)
{
    if (!gpu_check(err))
        return false;
    if (g_str_equal(default_here(), ENGINE_INLINE))
        return true;
    g_autofree char *library = find_library(NULL, NULL, err);
    return library != NULL;
}

static bool prepare_sanitizer(struct recording *recording, struct error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(needs_inline); i++)
        if (options_given(recording->options, needs_inline[i]))
            return error_set(err, "--%s needs --engine inline; `memlens doctor --verify` tests that engine on this GPU",
                             needs_inline[i]);
    g_autofree char *library =
        find_library(options_text(recording->options, "sanitizer", NULL), recording->program, err);
    if (library)
        gpu_pass(recording, GPU_SANITIZER_VARIABLE, library);
    return library != NULL;
}

bool engine_prepare(struct recording *recording, struct error *err)
{
    const char *named = options_text(recording->options, "engine", NULL);
    g_autofree char *engine = g_ascii_strdown(named ? named : default_here(), -1);
    recording->environment = g_environ_unsetenv(recording->environment, GPU_SANITIZER_VARIABLE);
    recording_set_fact(recording, "engine", "%s", engine);
    if (g_str_equal(engine, ENGINE_SANITIZER))
        return prepare_sanitizer(recording, err);
    return g_str_equal(engine, ENGINE_INLINE) || error_set(err, "--engine takes inline or sanitizer, not '%s'", named);
}
