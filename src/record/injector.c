#include "record/injector.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "base/install.h"
#include "base/text.h"
#include "nvtx/hooks.h"
#include "nvtx/records.h"

#define INJECTOR_LIBRARY "lib/memlens/libmemlens-nvtx.so"

static void pass_ranges(struct recording *recording)
{
    g_autoptr(GString) patterns = g_string_new(NULL);
    size_t count = options_given(recording->options, "range");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(patterns, "%s%s", i ? NVTX_RANGE_SEPARATOR : "",
                               options_at(recording->options, "range", i));
    recording->environment = g_environ_unsetenv(recording->environment, NVTX_RANGE_VARIABLE);
    if (!count)
        return;
    recording->environment = g_environ_setenv(recording->environment, NVTX_RANGE_VARIABLE, patterns->str, TRUE);
    g_string_replace(patterns, NVTX_RANGE_SEPARATOR, ", ", 0);
    recording_set_fact(recording, "range", "%s", patterns->str);
}

bool nvtx_inject(struct recording *recording, struct error *err)
{
    g_autofree char *injector = install_path(INJECTOR_LIBRARY);
    const char *other = g_environ_getenv(recording->environment, NVTX_INJECTION_VARIABLE);
    bool needed = options_given(recording->options, "range");
    pass_ranges(recording);
    recording->environment = recording->runs ? g_environ_setenv(recording->environment, NVTX_RERUN_VARIABLE, "1", TRUE)
                                             : g_environ_unsetenv(recording->environment, NVTX_RERUN_VARIABLE);
    if (other && *other && strcmp(other, injector) != 0) {
        error_format(err, "%s names another tool, and NVTX serves only one; unset it to record ranges",
                     NVTX_INJECTION_VARIABLE);
        if (!needed && !recording->runs)
            text_message("%s", err->text);
        return !needed;
    }
    if (access(injector, R_OK) != 0)
        return !needed || error_set(err, "--range: this memlens was built without NVTX; build it again with `make`");
    recording->environment = g_environ_setenv(recording->environment, NVTX_INJECTION_VARIABLE, injector, TRUE);
    return true;
}
