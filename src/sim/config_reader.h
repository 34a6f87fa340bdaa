/*
 * Typed, range-checked reading of settings. The first failure is kept and later reads return harmless values, so a
 * caller reads a whole section and checks once.
 */
#pragma once

#include <glib.h>
#include <math.h>

#define CONFIG_REQUIRED NAN

struct config_reader {
    struct sim_settings *settings;
    const char *section;
    unsigned core;
    GPtrArray *unmodelled;
    struct error *err;
    bool failed;
};

/* NULL if the key is not set. */
const char *config_text(struct config_reader *reader, const char *name);

double config_number(struct config_reader *reader, const char *name, double fallback, double min, double max);
int config_integer(struct config_reader *reader, const char *name, double fallback, int min, int max);
bool config_flag(struct config_reader *reader, const char *name, bool fallback);

/* The value's index in a NULL-terminated list; 0 if the key is not set. Any other value is refused. */
int config_choice(struct config_reader *reader, const char *name, const char *const *choices);

/* Likewise, but another value is noted as not modelled, and choices[stand_in] is used for it. */
int config_nearest(struct config_reader *reader, const char *name, const char *const *choices, int stand_in);

/* For a key whose value is harmless only if it is `neutral`: any other is noted as not modelled. */
void config_expect(struct config_reader *reader, const char *name, const char *neutral);

/* Fails with the key, its value, where it was set, and the reason. */
void config_refuse(struct config_reader *reader, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);
