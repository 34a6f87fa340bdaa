/* From settings as text to a machine's checked parameters. */
#pragma once

#include <glib.h>

#include "sim/model/parameters.h"

struct error;
struct sim_settings;

struct sim_config {
    char *name;
    char *text;            /* the merged .cfg */
    GPtrArray *unmodelled; /* strings: "key", or "key = value (what stands in for it)" */
    struct sim_parameters *parameters;
    char *trace_files[SIM_LEVEL_COUNT]; /* NULL where no trace is wanted */
};

/* `name` is a file or a built-in name; `overrides` is a NULL-terminated list of "key=value", or NULL. */
struct sim_config *sim_config_load(const char *name, char *const *overrides, struct error *err);
void sim_config_free(struct sim_config *config);

const char *sim_level_name(enum sim_level level);
const char *sim_level_section(enum sim_level level);
