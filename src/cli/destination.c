#include "cli/destination.h"

#include <glib.h>
#include <string.h>

#include "run/run.h"

static int place_of(const char *name, const char *const *names)
{
    for (int i = 0; names[i]; i++)
        if (g_ascii_strcasecmp(name, names[i]) == 0)
            return i;
    return -1;
}

int destination_format(const json_t *options, const char *const *names, struct error *err)
{
    const char *named = options_text(options, "format", NULL);
    const char *dot = strrchr(options_text(options, "output", ""), '.');
    if (!named)
        return dot ? MAX(place_of(dot + 1, names), 0) : 0;
    g_autofree char *known = g_strjoinv(", ", (char **)names);
    if (place_of(named, names) < 0)
        error_format(err, "unknown format '%s'; there are %s", named, known);
    return place_of(named, names);
}

/* A slip such as `-o app.mlens` must not cost a run. */
static bool is_run_file(const char *path)
{
    struct error unused;
    struct run *run = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? run_open(path, &unused) : NULL;
    run_close(run);
    return run != NULL;
}

bool destination_open(struct destination *to, const char *path, struct error *err)
{
    *to = (struct destination){stdout};
    if (!path || strcmp(path, "-") == 0)
        return true;
    if (is_run_file(path))
        return error_set(err, "%s is a run file; choose another name for the output", path);
    to->draft = draft_open_output(path, err);
    to->stream = to->draft ? draft_stream(to->draft) : NULL;
    return to->draft != NULL;
}

bool destination_close(struct destination *to, bool written, struct error *err)
{
    bool ok = written && (!to->draft || draft_commit(to->draft, err));
    draft_close(to->draft);
    return ok;
}
