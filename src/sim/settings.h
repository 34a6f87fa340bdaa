/*
 * A configuration as text: Sniper's keys ("perf_model/l2_cache/cache_size") with the place each value came from.
 * Reading a key marks it, so that whatever the model never asked for can be named afterwards.
 */
#pragma once

#include <glib.h>

struct error;
struct sim_settings;

struct sim_setting {
    char *key;
    char *value;     /* NULL if the key has only a list */
    char **per_core; /* from `key[] = a,b`, or NULL */
    char *origin;    /* "file:line" */
    bool built_in;
    bool used;
};

/* Loads the defaults, then a Sniper .cfg file or a built-in configuration, with what it includes. */
struct sim_settings *sim_settings_load(const char *name, struct error *err);
void sim_settings_free(struct sim_settings *settings);

/* Applies one "key=value" of the command line. */
bool sim_settings_override(struct sim_settings *settings, const char *assignment, struct error *err);

/* Marks the key as used. NULL if it is not set. */
const struct sim_setting *sim_settings_use(struct sim_settings *settings, const char *key);

/* The core's entry of the list, else the plain value, else the list's last entry. */
const char *sim_setting_value(const struct sim_setting *setting, unsigned core);

/* Every `struct sim_setting *`, ordered by section and name. The settings own them. */
GPtrArray *sim_settings_list(const struct sim_settings *settings);

/* The merged configuration as a .cfg file with no includes; g_free it. */
char *sim_settings_format(const struct sim_settings *settings);
