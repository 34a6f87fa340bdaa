#include "support/nvdisasm.h"

#include <unistd.h>

bool nvdisasm_available(void)
{
    return g_getenv("NVDISASM") && access(testing_built("tests/forms.sm_90a.cubin"), R_OK) == 0;
}

static char *run_on(const void *bytes, size_t size, const char *option)
{
    const char *path = testing_path("input.bin");
    const char *argv[] = {g_getenv("NVDISASM"), option, "-c", "-ndf", path, NULL};
    char *out = NULL;
    g_autofree char *err = NULL;
    int status = -1;
    assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
    assert_true(g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, &out, &err, &status, NULL));
    if (status != 0 || strstr(out, "???") || strstr(out, "INVALID"))
        fail_msg("nvdisasm objects: %s", err);
    return out;
}

char **nvdisasm_code(const void *code, size_t bytes, unsigned architecture)
{
    g_autofree char *option = g_strdup_printf("--binary=SM%u%s", architecture, architecture == 90 ? "a" : "");
    g_autofree char *out = run_on(code, bytes, option);
    g_auto(GStrv) lines = g_strsplit(out, "\n", -1);
    GPtrArray *instructions = g_ptr_array_new();
    for (char **line = lines; *line; line++) {
        char *start = strstr(*line, "*/"), *end = strchr(*line, ';');
        if (start && end > start)
            g_ptr_array_add(instructions, g_strstrip(g_strndup(start + 2, end - start - 2)));
    }
    assert_int_equal(instructions->len, bytes / 16);
    g_ptr_array_add(instructions, NULL);
    return (char **)g_ptr_array_free(instructions, FALSE);
}

char *nvdisasm_cubin(const void *image, size_t bytes)
{
    return run_on(image, bytes, "--print-code");
}
