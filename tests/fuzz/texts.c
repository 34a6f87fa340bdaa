/* What people write: machine configurations, AerialVision's bookmarks, and command lines. */
#include <string.h>
#include <unistd.h>

#include "figure/favourites.h"
#include "fuzz.h"
#include "sim/config.h"
#include "sim/gpu/replay.h"

static GString *damaged(GString *text)
{
    do
        damage_text(text);
    while (choose_more());
    return text;
}

static void require_reason(bool ok, const struct error *err)
{
    if (!ok && !*err->text)
        g_error("a refusal has no reason");
}

void fuzz_config(const char *sample)
{
    g_autoptr(GString) text = damaged(file_read(sample));
    file_write("machine.cfg", text);
    struct error err = {""};
    if (g_str_has_suffix(sample, "gpu.cfg")) {
        require_reason(gpu_sim_config_load(&(struct gpu_sim_config){0}, "machine.cfg", NULL, &err), &err);
        return;
    }
    struct sim_config *config = sim_config_load("machine.cfg", NULL, &err);
    require_reason(config, &err);
    sim_config_free(config);
}

void fuzz_bookmarks(const char *sample)
{
    g_autoptr(GString) text = damaged(file_read(sample));
    json_auto_t *list = json_array();
    struct error err = {""};
    require_reason(bookmarks_parse(text->str, "bookmarks.txt", list, &err), &err);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_string(json_object_get(json_array_get(list, i), "title")))
            g_error("a bookmark has no title");
}

/* A sample has two lines: the words that stay, which name every file, and those to damage, which come before them. */
void fuzz_options(const char *sample)
{
    g_autoptr(GString) text = file_read(sample);
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", 2);
    g_autoptr(GString) options = damaged(g_string_new(lines[1]));
    /* With no slash, nothing outside the scratch folder can be named. */
    g_auto(GStrv) loose = g_strsplit(g_strdelimit(options->str, "/", '_'), " ", -1);
    g_auto(GStrv) fixed = g_strsplit(lines[0], "\t", -1);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, fixed[0]);
    for (char **word = loose; *word; word++)
        if (strncmp(*word, "..", 2) != 0)
            g_ptr_array_add(words, *word);
    for (char **word = fixed + 1; *word; word++)
        g_ptr_array_add(words, *word);
    g_ptr_array_add(words, NULL);
    command_run((const char *const *)words->pdata);
}
