/* What a number means. The catalogue (the files in run/catalogue/) describes every metric that memlens knows by name.
 *
 * A name's dots nest it in JSON. A catalogue name that ends in ".*" stands for a family, such as "read_sizes.16", and
 * any metric may follow a group's name, as in "shared.reads". What follows "counters." is a hardware counter's own
 * name, and is never split. */
#pragma once

#define METRIC_COUNTER_PREFIX "counters."

enum metric_kind {
    METRIC_COUNT,      /* events in an interval or an item */
    METRIC_CUMULATIVE, /* a running total */
    METRIC_GAUGE,      /* a level, a size or a rate */
    METRIC_LABEL,      /* describes an item; never summed or plotted */
};

/* How the values of several items become one. Working sets overlap, so theirs cannot. */
enum metric_combine { COMBINE_SUM, COMBINE_MAX, COMBINE_MEAN, COMBINE_NONE };

struct metric {
    const char *name;
    const char *unit; /* "bytes", "bytes/s", "ns", "%" and "address" are printed specially; "" for none */
    enum metric_kind kind;
    enum metric_combine combine;
    const char *description;

    /* A ratio is not stored: tables add `scale` (1 if 0) * numerator / denominator wherever both are present. */
    const char *numerator, *denominator;
    double scale;

    bool headline; /* a column of the text report */
    bool ranks;    /* the text report sorts by the sum of such columns */
};

/* The catalogue's entry for a name, or NULL. Entries live as long as the process. */
const struct metric *metric_find(const char *name);

/* The catalogue as written, ended by an entry with no name. */
const struct metric *metric_catalogue(void);

/* The length of the group prefix that `name` starts with ("shared." gives 7), or 0. */
int metric_group_length(const char *name);

/* The words that the run file uses for the enums above, each list ended by NULL. */
extern const char *const metric_kind_names[];
extern const char *const metric_combine_names[];
