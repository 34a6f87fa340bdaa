/* One line of `perf stat`, in its three forms: text, CSV (-x) and JSON (-j), each in any locale. */
#pragma once

#include "formats/csv_reader.h"

enum perf_form { PERF_TEXT, PERF_CSV, PERF_JSON };

/* The strings point into the line. What a line does not give is NAN, or an empty string. */
struct perf_count {
    double time_s; /* with -I */
    bool is_summary;
    const char *place; /* the CPU, core, socket, thread or cgroup */
    const char *event, *unit;
    double value;
    const char *missing;     /* why the value is NAN: "not supported" or "not counted" */
    double share, variation; /* in percent */
};

/* Each returns whether the line is a count, and may change the line either way. */
bool perf_parse_text(char *line, struct perf_count *count);
bool perf_parse_csv(char *line, char separator, struct csv_fields *scratch, struct perf_count *count);
bool perf_parse_json(char *line, struct perf_count *count);

/* A line such as "1.5 +- 0.1 seconds time elapsed". Returns the words after "seconds ", or NULL. */
const char *perf_parse_seconds(const char *line, double *seconds, double *error);
