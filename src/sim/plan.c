#include "sim/plan.h"

#include <string.h>

#include "base/draft.h"
#include "base/text.h"
#include "sim/model/consumer.h"
#include "sim/presets.h"

constexpr uint64_t MAX_INSTRUCTIONS = UINT64_C(1) << 60;

const struct option_spec sim_options[] = {
    {"config", 'c', "FILE|NAME", "a Sniper .cfg, or " SIM_PRESET_NAMES "; repeat it to compare machines",
     SIM_PRESET_NAMES},
    {"set", 0, "KEY=VALUE", "override a key in every machine; for one, write --config NAME:KEY=VALUE"},
    {"no-timing", 0, NULL, "simulate the caches alone, which is faster"},
    {"fast-forward", 0, "N", "first run N instructions that only warm the caches"},
    {"no-cache-warming", 0, NULL, "do not simulate those at all"},
    {"warmup", 0, "N", "then simulate N instructions without counting"},
    {"detailed", 0, "N", "then count N instructions, and let the rest run unsimulated"},
    {"trace-level", 0, "LEVEL", "write what reaches l1i, l1d, l2, l3, l4 or dram to LEVEL_trace_coreN.out",
     "l1i, l1d, l2, l3, l4, dram"},
    {0},
};

static bool add_trace_overrides(GPtrArray *overrides, const json_t *options, unsigned *levels, struct error *err)
{
    for (size_t i = 0; i < options_given(options, "trace-level"); i++) {
        const char *name = options_at(options, "trace-level", i);
        enum sim_level level = SIM_L1I;
        while (level < SIM_LEVEL_COUNT && g_ascii_strcasecmp(name, sim_level_name(level)) != 0)
            level++;
        if (level == SIM_LEVEL_COUNT)
            return error_set(err, "--trace-level takes l1i, l1d, l2, l3, l4 or dram, not '%s'", name);
        g_ptr_array_add(overrides, g_strconcat(sim_level_section(level), "/trace_enabled=true", NULL));
        *levels |= 1U << level;
    }
    return true;
}

/* "skylake:latency=300" for "configs/skylake.cfg:perf_model/dram/latency=300", and a number if that is taken. */
static void name_config(struct sim_config *config, char **own_overrides, const GPtrArray *others)
{
    GString *name = g_string_new(config->name);
    for (char **override = own_overrides; *override; override++)
        g_string_append_printf(name, ":%s", g_strrstr_len(*override, (gssize)strcspn(*override, "="), "/") + 1);
    for (unsigned i = 0; i < others->len; i++)
        if (strcmp(((struct sim_config *)others->pdata[i])->name, name->str) == 0)
            g_string_append_printf(name, "#%u", others->len + 1);
    g_free(config->name);
    config->name = g_string_free(name, false);
}

/* A key in a file may be meant for Sniper. One on the command line was meant to change this simulation. */
static bool overrides_apply(const struct sim_config *config, char *const *overrides, struct error *err)
{
    for (; *overrides; overrides++) {
        g_autofree char *key = g_strstrip(g_strndup(*overrides, strcspn(*overrides, "[=")));
        if (g_ptr_array_find_with_equal_func(config->unmodelled, key, g_str_equal, NULL))
            return error_set(err,
                             "%s has no key %s, so setting it would change nothing; keys look like "
                             "perf_model/l2_cache/cache_size, and docs/sim-config.md lists them",
                             config->name, key);
    }
    return true;
}

static bool add_config(struct sim_plan *plan, const char *argument, const json_t *options, struct error *err)
{
    g_auto(GStrv) parts = g_regex_split_simple(":(?=\\w+/[\\w/]+(?:\\[\\])?=)", argument, G_REGEX_RAW, 0);
    if (!parts[0])
        return error_set(err, "--config needs a file or one of %s", SIM_PRESET_NAMES);
    g_autoptr(GPtrArray) overrides = g_ptr_array_new_with_free_func(g_free);
    unsigned traced_levels = 0;
    for (size_t i = 0; i < options_given(options, "set"); i++)
        g_ptr_array_add(overrides, g_strdup(options_at(options, "set", i)));
    for (char **part = parts + 1; *part; part++)
        g_ptr_array_add(overrides, g_strdup(*part));
    if (!add_trace_overrides(overrides, options, &traced_levels, err))
        return false;
    g_ptr_array_add(overrides, NULL);

    struct sim_config *config = sim_config_load(parts[0], (char **)overrides->pdata, err);
    if (!config)
        return false;
    unsigned absent = traced_levels & ~config->parameters->traced_levels;
    bool ok = absent
                  ? error_set(err, "--trace-level: %s has no %s", config->name, sim_level_name(__builtin_ctz(absent)))
                  : overrides_apply(config, (char **)overrides->pdata, err);
    name_config(config, parts + 1, plan->configs);
    g_ptr_array_add(plan->configs, config);
    return ok;
}

static bool start_plan(struct sim_plan *plan, const json_t *options, struct error *err)
{
    *plan = (struct sim_plan){
        .configs = g_ptr_array_new_with_free_func((GDestroyNotify)sim_config_free),
        .phases.timed = !options_given(options, "no-timing"),
    };
    if (options_given(options, "config") > SIM_MAX_MACHINES)
        return error_set(err, "at most %d machines can be simulated in one run", SIM_MAX_MACHINES);
    uint64_t *first = options_given(options, "no-cache-warming") ? &plan->skipped : &plan->phases.cache_warming;
    return options_number(options, "fast-forward", 0, MAX_INSTRUCTIONS, first, err) &&
           options_number(options, "warmup", 0, MAX_INSTRUCTIONS, &plan->phases.warm_up, err) &&
           options_number(options, "detailed", 1, MAX_INSTRUCTIONS, &plan->phases.detailed, err);
}

static char *list_unmodelled(const struct sim_config *config)
{
    GString *list = g_string_new(NULL);
    for (unsigned i = 0; i < config->unmodelled->len; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", (char *)config->unmodelled->pdata[i]);
    return g_string_free(list, false);
}

bool sim_plan_from_options(struct sim_plan *plan, const json_t *options, struct error *err)
{
    if (!start_plan(plan, options, err))
        return false;
    for (size_t i = 0; i < MAX(options_given(options, "config"), 1); i++) {
        if (!add_config(plan, options_at(options, "config", i) ?: "host", options, err))
            return false;
        const struct sim_config *config = plan->configs->pdata[i];
        g_autofree char *unmodelled = list_unmodelled(config);
        if (*unmodelled)
            text_message("%s: not modelled: %s", config->name, unmodelled);
    }
    return true;
}

/* The first machine's facts are "config", "config.text" and so on; the second's start with "config2". */
static char *fact_key(size_t index, const char *suffix)
{
    return index ? g_strdup_printf("config%zu%s", index + 1, suffix) : g_strconcat("config", suffix, NULL);
}

static void set_fact(json_t *facts, size_t index, const char *suffix, const char *value)
{
    g_autofree char *key = fact_key(index, suffix);
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    if (*valid)
        json_object_set_new(facts, key, json_string(valid));
}

void sim_plan_describe(const struct sim_plan *plan, json_t *facts)
{
    for (size_t i = 0; i < plan->configs->len; i++) {
        const struct sim_config *config = plan->configs->pdata[i];
        g_autofree char *unmodelled = list_unmodelled(config);
        set_fact(facts, i, "", config->name);
        set_fact(facts, i, ".text", config->text);
        g_autofree char *cores = g_strdup_printf("%u", config->parameters->core_count);
        set_fact(facts, i, ".cores", cores);
        set_fact(facts, i, ".not_modelled", unmodelled);
    }
}

static char *saved_path(const struct recording *recording, size_t index)
{
    return g_strdup_printf("%s/machine%zu.cfg", recording->folder, index + 1);
}

bool sim_plan_save(const struct sim_plan *plan, struct recording *recording, struct error *err)
{
    sim_plan_describe(plan, recording->facts);
    for (size_t i = 0; i < plan->configs->len; i++) {
        g_autofree char *path = saved_path(recording, i);
        const char *text = ((const struct sim_config *)plan->configs->pdata[i])->text;
        if (!draft_save(path, text, strlen(text), err))
            return false;
    }
    return true;
}

/* Imported records must not name places to write to. */
static void keep_traces_here(struct sim_config *config)
{
    for (char **file = config->trace_files; file < config->trace_files + SIM_LEVEL_COUNT; file++) {
        g_autofree char *named = *file;
        *file = named ? g_path_get_basename(named) : NULL;
    }
}

bool sim_plan_restore(struct sim_plan *plan, const struct recording *recording, struct error *err)
{
    if (!start_plan(plan, recording->options, err))
        return false;
    for (size_t i = 0; i < MAX(options_given(recording->options, "config"), 1); i++) {
        g_autofree char *path = saved_path(recording, i);
        g_autofree char *key = fact_key(i, "");
        struct sim_config *config = sim_config_load(path, NULL, err);
        if (!config)
            return false;
        if (!recording->program)
            keep_traces_here(config);
        g_free(config->name);
        config->name = g_strdup(json_string_value(json_object_get(recording->facts, key)) ?: key);
        g_ptr_array_add(plan->configs, config);
    }
    return true;
}

GBytes *sim_plan_settings(const struct sim_plan *plan, bool paced)
{
    struct sim_consumer_settings settings = {plan->phases, plan->configs->len, paced};
    GByteArray *bytes = g_byte_array_append(g_byte_array_new(), (const guint8 *)&settings, sizeof settings);
    for (unsigned i = 0; i < plan->configs->len; i++) {
        const struct sim_parameters *parameters = ((const struct sim_config *)plan->configs->pdata[i])->parameters;
        g_byte_array_append(bytes, (const guint8 *)parameters, sim_parameters_bytes(parameters->core_count));
    }
    return g_byte_array_free_to_bytes(bytes);
}

void sim_plan_clear(struct sim_plan *plan)
{
    g_clear_pointer(&plan->configs, g_ptr_array_unref);
}
