#include "cli/profilers.h"

#include <glib.h>
#include <string.h>

#define PROFILER(name) extern const struct profiler name##_profiler;
#include "cli/profilers.def"
#undef PROFILER

const struct profiler *const profilers[] = {
#define PROFILER(name) &name##_profiler,
#include "cli/profilers.def"
    NULL,
};

const struct profiler *profiler_find(const char *name, struct error *err)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const struct profiler *const *profiler = profilers; *profiler; profiler++) {
        if (strcmp((*profiler)->name, name) == 0)
            return *profiler;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", (*profiler)->name);
    }
    error_format(err, "no profiler named '%s'; there are %s", name, known->str);
    return NULL;
}
