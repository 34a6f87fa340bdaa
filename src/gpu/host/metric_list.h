/* The hardware metrics to ask the guest for, gathered from named sets, the command line and settings files. */
#pragma once

#include <glib.h>

#include "record/profiler.h"

#define METRIC_LIST_FACT "metrics"

enum { METRIC_LIST_MAX = 512 };

/* A table of these ends with {0}. */
struct metric_set {
    const char *name;
    const char *metrics; /* separated by commas */
};

/* Adds each of `text`'s comma-separated words that `list` lacks: a set's name, or NVIDIA's name of a metric. */
bool metric_list_add(GPtrArray *list, const char *text, const struct metric_set *sets, struct error *err);

/* Adds the metrics of a file's [Metrics] section, whose lines are "label = metric". The labels become facts. */
bool metric_list_read(GPtrArray *list, const char *path, struct recording *recording, struct error *err);

/* Hands the list to the guest, and notes it as a fact. */
void metric_list_pass(GPtrArray *list, struct recording *recording);
