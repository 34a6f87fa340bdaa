/*
 * The syntax of GPGPU-Sim's visualiser log: lines of `tag: numbers`, which this cuts into whole samples. The log has no
 * separators, so a sample begins where the first tag comes round again. What the tags mean is in tags.h.
 */
#pragma once

#include "formats/input.h"

constexpr double GPGPUSIM_MAX_CYCLES = 1e15;
constexpr double GPGPUSIM_COUNTER_RANGE = 0x1p32; /* at which the simulator's counters wrap */

struct gpgpusim_tag {
    char *name; /* as the log first spelled it */
    size_t length;
    bool is_known;
    int64_t cflog_core; /* negative unless this is a CFLog line */
    void *user;
};

struct gpgpusim_line {
    struct gpgpusim_tag *tag;
    uint32_t first, count; /* in the sample's numbers */
    bool has_pairs;        /* written as row,value */
};

struct gpgpusim_sample {
    struct gpgpusim_line *lines;
    uint32_t line_count, line_capacity;
    double *numbers; /* NAN where the log has nan or inf */
    uint32_t number_count, number_capacity;
    int64_t cycle; /* within its kernel */
    struct input_mark start;
};

/* The first number of the sample's last line with this tag, in any letter case, or NAN. */
double gpgpusim_sample_value(const struct gpgpusim_sample *sample, const char *tag);

struct gpgpusim_log;

struct gpgpusim_log *gpgpusim_log_new(struct input *in);
void gpgpusim_log_free(struct gpgpusim_log *log);

/* The next whole sample, valid until the next call, or NULL. */
const struct gpgpusim_sample *gpgpusim_log_next(struct gpgpusim_log *log);

/* After the last sample: why the text that follows it was left out, or NULL if nothing was. */
const char *gpgpusim_log_problem(const struct gpgpusim_log *log);
