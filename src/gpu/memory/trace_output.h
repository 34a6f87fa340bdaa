/* Writes the trace file while gpu-memory's records are read, and then takes from it what the options ask for. */
#pragma once

#include "gpu/memory/memory.h"

/* Whether any option needs the probes to trace. */
bool trace_output_wanted(const json_t *options);

/* NULL if none does. The other functions take NULL, and leave their failures in the run. */
struct trace_output *trace_output_new(const struct recording *recording, struct run *run);

void trace_output_launch(struct trace_output *output, const struct gpu_stream *stream,
                         const struct memory_launch_record *launch, const struct code *code, const uint64_t *counters,
                         uint32_t static_shared_bytes);

/* False if the record is damaged. */
bool trace_output_chunk(struct trace_output *output, const struct gpu_stream *stream, const struct record *record);
void trace_output_end_stream(struct trace_output *output, const struct gpu_stream *stream);

/* Call once the sites are stored. */
void trace_output_finish(struct trace_output *output);
void trace_output_free(struct trace_output *output);
