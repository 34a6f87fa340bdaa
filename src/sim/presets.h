/* The built-in configurations, as .cfg text. "base" holds the defaults and loads before any other. */
#pragma once

struct error;

#define SIM_PRESET_NAMES "host, gainestown, haswell, skylake, sunnycove"

bool sim_preset_exists(const char *name);

/* g_free the text. Only "host" can fail. */
char *sim_preset_text(const char *name, struct error *err);
