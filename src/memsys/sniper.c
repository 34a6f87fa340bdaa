/* `sniper`: cpu-sim, and in the results folder sim.out, sim.cfg, sim.stats.sqlite3 and memsys_stats.out. */
#include "memsys/sniper.h"

#include <string.h>

#include "base/draft.h"
#include "base/text.h"
#include "memsys/tool.h"

#define RUN_FILE "sim.mlens"
#define TABLE_FILE "sim.out"
#define CONFIG_FILE "sim.cfg"
#define TABLE_FACT "sim_out_hash"

static const char *results_folder(const struct memsys_job *job)
{
    return options_text(job->flags, "results_dir", ".");
}

static bool translate_region(struct memsys_job *job, struct error *err)
{
    static const char *const flags[][2] = {{"fastforward", "fast-forward"},
                                           {"warmup", "warmup"},
                                           {"detailed", "detailed"},
                                           {"no_cache_warming", "no-cache-warming"}};
    const char *mode = options_text(job->flags, "roi_mode", "none");
    bool has_region = strcmp(mode, "icount") == 0;
    if (!has_region && strcmp(mode, "none") != 0)
        return error_set(err, "--roi_mode takes none or icount, not '%s'", mode);
    if (has_region && !options_given(job->flags, "detailed"))
        return error_set(err, "--roi_mode icount needs --detailed");
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        if (has_region)
            memsys_pass_flag(job, flags[i][0], flags[i][1]);
        else if (options_given(job->flags, flags[i][0]))
            text_message("--%s has no effect without --roi_mode icount", flags[i][0]);
    }
    return true;
}

static bool translate(struct memsys_job *job, struct error *err)
{
    if (!translate_region(job, err))
        return false;
    if (g_mkdir_with_parents(results_folder(job), 0777) != 0)
        return error_set(err, "%s: %m", results_folder(job));

    g_auto(GStrv) pieces = g_strsplit(results_folder(job), "%", -1);
    g_autofree char *escaped = g_strjoinv("%%", pieces);
    memsys_add_option(job, "output", "%s/" RUN_FILE, escaped);
    memsys_add_option(job, "force", "%s", "");
    if (options_given(job->flags, "config"))
        memsys_add_option(job, "config", "%s", options_text(job->flags, "config", NULL));
    return true;
}

static char *result_path(const struct memsys_job *job, const char *name)
{
    return g_build_filename(results_folder(job), name, NULL);
}

static bool write_result(const struct memsys_job *job, const char *name, const GString *text, struct error *err)
{
    g_autofree char *path = result_path(job, name);
    return draft_save(path, text->str, text->len, err);
}

static struct sim_settings *load_settings(const struct memsys_job *job, struct error *err)
{
    g_autofree char *path = result_path(job, CONFIG_FILE);
    return sim_settings_load(path, err);
}

static char *hash_of_table(const struct memsys_job *job)
{
    g_autofree char *path = result_path(job, TABLE_FILE), *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_compute_checksum_for_string(G_CHECKSUM_MD5, text, -1)
                                                        : NULL;
}

static bool write_results(struct memsys_job *job, struct error *err)
{
    g_autofree struct sniper_cores *cores = sniper_cores_new(job->run);
    g_autofree char *config_text = run_fact(job->run, "config.text"), *database = result_path(job, "sim.stats.sqlite3");
    g_autoptr(GString) table = sniper_table(cores);
    g_autoptr(GString) config = g_string_new(config_text);
    if (!write_result(job, TABLE_FILE, table, err) || !write_result(job, CONFIG_FILE, config, err))
        return false;
    struct sim_settings *settings = load_settings(job, err);
    if (!settings)
        return false;
    bool ok = sniper_write_database(cores, settings, database, err);
    sim_settings_free(settings);
    g_autofree char *hash = hash_of_table(job);
    run_set_fact(job->run, TABLE_FACT, "%s", hash ? hash : "");
    return ok && run_commit(job->run, err);
}

/* The run has more than Sniper's files do, but Sniper itself may since have written into the folder. */
static struct run *open_own_run(const struct memsys_job *job)
{
    g_autofree char *path = result_path(job, RUN_FILE), *hash = hash_of_table(job);
    struct run *run = run_open(path, &(struct error){""});
    g_autofree char *recorded = run ? run_fact(run, TABLE_FACT) : NULL;
    if (hash && g_strcmp0(hash, recorded) != 0)
        g_clear_pointer(&run, run_close);
    return run;
}

static bool write_stats(struct memsys_job *job, struct error *err)
{
    g_autofree struct sniper_cores *cores = sniper_cores_new(job->run);
    g_autoptr(GString) list = sniper_list(cores, options_text(job->flags, "level", NULL));
    return write_result(job, "memsys_stats.out", list, err);
}

/* The configuration as {section: {key: value}}. */
static json_t *json_of_settings(const struct sim_settings *settings)
{
    json_t *sections = json_object();
    g_autoptr(GPtrArray) list = sim_settings_list(settings);
    for (guint i = 0; i < list->len; i++) {
        const struct sim_setting *setting = list->pdata[i];
        g_autofree char *section = g_path_get_dirname(setting->key), *key = g_path_get_basename(setting->key);
        g_autofree char *value = setting->per_core ? g_strjoinv(",", setting->per_core) : g_strdup(setting->value);
        if (!json_object_get(sections, section))
            json_object_set_new(sections, section, json_object());
        json_object_set_new(json_object_get(sections, section), key, json_string(value));
    }
    return sections;
}

static void describe(const struct memsys_job *job, json_t *metadata)
{
    struct sim_settings *settings = load_settings(job, &(struct error){""});
    json_t *contents = settings ? json_of_settings(settings) : json_object();
    json_t *type = json_object_get(json_object_get(contents, "perf_model/core"), "type");
    g_autofree char *path = result_path(job, CONFIG_FILE);
    json_object_update_new(metadata, json_pack("{so? s[O*] so}", "sniper_config_path", json_string(path),
                                               "simulated_cpu_types", type, "sniper_config_contents", contents));
    if (settings)
        sim_settings_free(settings);
}

const struct memsys_tool memsys_sniper = {
    .name = "sniper",
    .profiler = &cpu_sim_profiler,
    .flags = {"config", "roi_mode", "fastforward", "warmup", "detailed", "no_cache_warming", "results_dir"},
    .source = "results_dir",
    .translate = translate,
    .write = write_results,
    .open_own_run = open_own_run,
    .extract = write_stats,
    .describe = describe,
};
