#include "cli/output.h"

#include <glib.h>
#include <string.h>

#include "run/run.h"

const char *output_format(const json_t *options, const char *const *by_extension, const char *otherwise)
{
    const char *dot = strrchr(options_text(options, "output", ""), '.');
    for (; dot && *by_extension; by_extension++)
        if (g_ascii_strcasecmp(dot + 1, *by_extension) == 0)
            otherwise = *by_extension;
    return options_text(options, "format", otherwise);
}

/* A slip such as `-o app.mlens` must not cost a run. */
static bool is_run_file(const char *path)
{
    struct error unused;
    struct run *run = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? run_open(path, &unused) : NULL;
    run_close(run);
    return run != NULL;
}

bool output_open(struct output *output, const char *path, struct error *err)
{
    *output = (struct output){stdout};
    if (!path || strcmp(path, "-") == 0)
        return true;
    if (is_run_file(path))
        return error_set(err, "%s is a run file; choose another name for the output", path);
    output->draft = draft_open_output(path, err);
    output->stream = output->draft ? draft_stream(output->draft) : NULL;
    return output->draft != NULL;
}

bool output_close(struct output *output, bool written, struct error *err)
{
    bool ok = written && (!output->draft || draft_commit(output->draft, err));
    draft_close(output->draft);
    return ok;
}
