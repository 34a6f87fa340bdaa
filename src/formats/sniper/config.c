/* Sniper's sim.cfg, as the facts "config.SECTION/KEY". */
#include <string.h>

#include "base/folder.h"
#include "formats/sniper/statistics.h"
#include "sim/settings.h"

static bool recognizes(const char *head, size_t size)
{
    return import_head_matches(head, "^\\h*\\[perf_model/\\w");
}

static bool read_config(struct import *import, struct input *in, struct error *err)
{
    g_autofree char *path = folder_absolute(input_path(in));
    struct sim_settings *settings = sim_settings_load(path, err);
    if (!settings)
        return false;
    g_autoptr(GPtrArray) list = sim_settings_list(settings);
    for (guint i = 0; i < list->len; i++) {
        const struct sim_setting *setting = list->pdata[i];
        /* What the file includes was not given to us, and so stays out of the run. */
        if (!g_str_has_prefix(setting->origin, path) || setting->origin[strlen(path)] != ':')
            continue;
        g_autofree char *key = g_strconcat("config.", setting->key, NULL);
        g_autofree char *value = setting->per_core ? g_strjoinv(",", setting->per_core) : g_strdup(setting->value);
        run_set_fact(import->run, key, "%s", value);
    }
    sim_settings_free(settings);
    return true;
}

const struct importer sniper_config_importer = {
    .name = "sniper-config",
    .tool = SNIPER_TOOL,
    .summary = "Sniper's sim.cfg",
    .role = IMPORT_COMPANION,
    .recognizes = recognizes,
    .read = read_config,
};
