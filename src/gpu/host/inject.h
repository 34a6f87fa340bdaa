/* Sets a program up to load the GPU guest library (gpu/collect/collector.h). */
#pragma once

#include "record/profiler.h"

/* --cupti, which every GPU profiler takes. */
extern const struct option_spec gpu_options[];

/* --kernel, --launches, --every, --wait-for-start and --collectives. */
extern const struct option_spec gpu_filter_options[];

/* Whether the options leave any launch out. */
bool gpu_is_filtered(const json_t *options);

/* For a profiler's `prepare`: checks both tables' options, and has the program run the collector of that name. */
bool gpu_inject(struct recording *recording, const char *collector, struct error *err);

/* Passes a setting (gpu/settings.h) to the guest. */
void gpu_pass(struct recording *recording, const char *variable, const char *value);
void gpu_pass_number(struct recording *recording, const char *variable, uint64_t value);

/* Passes the two ends of an option of the form A:B, if it was given. */
bool gpu_pass_interval(struct recording *recording, const char *option, const char *first_variable,
                       const char *end_variable, struct error *err);
