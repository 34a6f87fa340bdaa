/* Which events measure each memory level on which processors, and how their counts become the level's numbers. */
#pragma once

#include <glib.h>

#include "base/processor.h"
#include "run/run.h"

enum counter_family {
    COUNTER_GENERIC = 1 << 0, /* only the events that the kernel maps for every processor */
    COUNTER_INTEL_CLIENT = 1 << 1,
    COUNTER_INTEL_SERVER = 1 << 2,
    COUNTER_INTEL_HYBRID = 1 << 3,
    COUNTER_ZEN2 = 1 << 4,
    COUNTER_ZEN3 = 1 << 5,
    COUNTER_ANY_FAMILY = (1 << 6) - 1,
};

/* An event under perf's name. Its codes are given here because libpfm4 does not know the newer processors. */
struct counter_code {
    const char *name;
    unsigned families;
    uint32_t code;      /* unit mask << 8 | event */
    uint32_t atom_code; /* on a hybrid processor's efficiency cores; 0 if it is the same */
};

extern const struct counter_code counter_codes[]; /* ends with {0} */
extern const char *const counter_level_names[];   /* the values of --level; ends with NULL */

enum counter_family counter_family_of(struct processor processor);
const struct counter_code *counter_code_find(enum counter_family family, const char *name);

/* Adds the names of a level's events, as static strings, unless they are there already. */
void counter_level_events(enum counter_family family, const char *level, GPtrArray *names);

/* An event's count by its name with no modifiers, or NAN. */
typedef double counter_lookup(void *context, const char *event);

/* Adds an item of kind "level" for each level of which something is known. `time_ns` is 0 if unknown. */
void counters_add_levels(struct run *run, unsigned families, counter_lookup *lookup, void *context, int64_t time_ns);
