/* What the tags of GPGPU-Sim's visualiser log mean. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define GPGPUSIM_CYCLE_TAG "globalcyclecount"
#define GPGPUSIM_INSTRUCTIONS_TAG "globalinsncount"
#define GPGPUSIM_EARLIER_INSTRUCTIONS_TAG "globaltotinsncount"

enum gpgpusim_layout {
    GPGPUSIM_SCALAR,
    GPGPUSIM_BY_CORE,    /* one line, with a value for each core */
    GPGPUSIM_BY_CHANNEL, /* lines of channel, value */
    GPGPUSIM_BY_BANK,    /* lines of channel, bank, value */
    GPGPUSIM_STACKED,    /* one line, with a value for each component */
    GPGPUSIM_SPARSE,     /* one line of row,value pairs */
};

enum gpgpusim_kind {
    GPGPUSIM_INTERVAL,     /* a count over one interval */
    GPGPUSIM_LEVEL,        /* a state, a mean or a ratio */
    GPGPUSIM_TOTAL,        /* a running total over the whole run */
    GPGPUSIM_KERNEL_TOTAL, /* a running total that restarts with each kernel */
};

struct gpgpusim_meaning {
    const char *tag;
    const char *metric; /* AerialVision's name where it has one */
    enum gpgpusim_layout layout;
    enum gpgpusim_kind kind;
    const char *unit;
    const char *text;
};

/* NULL for a tag that no released version writes. Tags match in any letter case. */
const struct gpgpusim_meaning *gpgpusim_tag_meaning(const char *tag);

/* Whether a log that begins with `first_tag` can have a sample that ends with `tag`. */
bool gpgpusim_tag_may_end_sample(const char *tag, const char *first_tag);

/* The name of one of a stacked metric's components, given how many the log has; g_free it. */
char *gpgpusim_component_name(const char *metric, uint32_t component, uint32_t count);
