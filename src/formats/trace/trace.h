/* An address trace from any source, analysed as cpu-memory analyses a program's accesses. */
#pragma once

#include "formats/importer.h"

#define TRACE_TOOL "address-trace"

enum { TRACE_READ = 1, TRACE_WRITE = 2, TRACE_MAX_ACCESS_BYTES = 4096 };

struct trace_access {
    uint64_t address;
    uint32_t thread;
    uint16_t size; /* 0 if the trace does not say */
    uint16_t kind; /* TRACE_READ, TRACE_WRITE or both */
};

extern const char *const trace_options[];

struct trace;

struct trace *trace_new(struct import *import, struct error *err);
void trace_add(struct trace *trace, const struct trace_access *access);

/* Stores the results and frees the trace, which may be NULL. Returns `ok` unless this fails. */
bool trace_finish(struct trace *trace, const struct input *in, bool ok, struct error *err);
