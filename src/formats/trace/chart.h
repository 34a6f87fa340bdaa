/*
 * A trace over its length: reads, writes, the working set so far, and a heat map by address. Neither the length nor the
 * addresses are known beforehand, so windows and rows both double in size whenever there are too many.
 */
#pragma once

#include "formats/trace/trace.h"

struct trace_chart;

struct trace_chart *trace_chart_new(unsigned line_shift);
void trace_chart_free(struct trace_chart *chart);

/* `new_lines` is how many lines the access was the first to touch. */
void trace_chart_add(struct trace_chart *chart, const struct trace_access *access, unsigned new_lines);

bool trace_chart_store(const struct trace_chart *chart, struct run *run, struct error *err);
