#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/folder.h"
#include "fuzz.h"

#define OUTPUT_FILE "stdout"

/* The command's own main, renamed by the build. */
int memlens_main(int argc, char **argv);

static const struct target {
    const char *name;
    void (*run)(const char *sample);
} targets[] = {
    {"bookmarks", fuzz_bookmarks}, {"config", fuzz_config},   {"cubin", fuzz_cubin},     {"import", fuzz_import},
    {"options", fuzz_options},     {"records", fuzz_records}, {"request", fuzz_request}, {"run", fuzz_run},
    {"symbols", fuzz_symbols},     {"trace", fuzz_trace},
};

static const uint8_t *choices, *choices_end;
static char *samples, *scratch;

uint32_t choose(size_t count)
{
    uint64_t number = 0;
    for (uint64_t reach = 1; reach < count && choices < choices_end; reach <<= CHAR_BIT)
        number = number << CHAR_BIT | *choices++;
    return count ? (uint32_t)(number % count) : 0;
}

bool choose_more(void)
{
    enum { MEAN_HARMS = 4 };
    return choose(MEAN_HARMS) != 0;
}

char *choose_sample(const char *target)
{
    struct error err;
    g_autofree char *folder = g_build_filename(samples, target, NULL);
    g_autoptr(GPtrArray) names = folder_list(folder, &err);
    if (!names || !names->len)
        g_error("%s has no samples", folder);
    return g_build_filename(folder, names->pdata[choose(names->len)], NULL);
}

GString *file_read(const char *path)
{
    g_autofree char *bytes = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &bytes, &size, NULL))
        g_error("cannot read %s", path);
    return g_string_new_len(bytes, (gssize)size);
}

void file_write(const char *path, const GString *bytes)
{
    unlink(path);
    if (!g_file_set_contents_full(path, bytes->str, (gssize)bytes->len, G_FILE_SET_CONTENTS_NONE, 0600, NULL))
        g_error("cannot write %s", path);
}

bool command_run(const char *const *words)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_ptr_array_add(argv, "memlens");
    for (; *words; words++)
        g_ptr_array_add(argv, (char *)*words);
    g_ptr_array_add(argv, NULL);
    if (!freopen(OUTPUT_FILE, "w", stdout))
        g_error("cannot write " OUTPUT_FILE);
    return memlens_main((int)argv->len - 1, (char **)argv->pdata) == EXIT_SUCCESS;
}

void command_check_json(void)
{
    json_error_t problem;
    json_auto_t *json = json_load_file(OUTPUT_FILE, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &problem);
    if (!json)
        g_error("the output is not JSON: line %d: %s", problem.line, problem.text);
}

static void remove_scratch(void)
{
    folder_remove(scratch);
}

static const struct target *start(void)
{
    const char *folder = g_getenv("MEMLENS_FUZZ_SAMPLES");
    g_autofree char *name = g_path_get_basename(folder ? folder : "");
    const struct target *target = targets;
    while (strcmp(target->name, name) != 0)
        if (++target == targets + G_N_ELEMENTS(targets))
            g_error("MEMLENS_FUZZ_SAMPLES names no target's folder");
    g_autofree char *absolute = folder_absolute(folder);
    samples = g_path_get_dirname(absolute);
    if (!(scratch = g_dir_make_tmp("memlens-fuzz-XXXXXX", NULL)) || chdir(scratch) != 0)
        g_error("cannot make a scratch folder");
    atexit(remove_scratch);
    g_setenv("HOME", scratch, TRUE);
    g_setenv("XDG_CACHE_HOME", scratch, TRUE);
    g_setenv("XDG_CONFIG_HOME", scratch, TRUE);
    g_setenv("NVDISASM", "/absent", TRUE); /* it takes a third of a second to start */
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    return target;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct target *target;
    if (!target)
        target = start();
    choices = data;
    choices_end = data + size;
    g_autofree char *sample = choose_sample(target->name);
    damage_frames(false);
    target->run(sample);
    return 0;
}
