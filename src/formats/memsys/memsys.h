/*
 * What the readers of MemSysExplorer's files share. A value that is right goes under memlens's own name for it. Every
 * value is also kept as written, under "memsys." and its key, including those that are known to be wrong.
 */
#pragma once

#include "formats/importer.h"

#define MEMSYS_TOOL "memsysexplorer"
#define MEMSYS_PROFILER_FACT "memsys_profiler"                    /* nvbit, ncu, dynamorio, perf or sniper */
constexpr int64_t MEMSYS_SECONDS_FROM_1601_TO_1970 = 11644473600; /* its timestamps start there */

/* Labels that only memlens's own reports have, so that they give back all that the run knew. */
#define MEMSYS_NATIVE_TIME "Time Without Probes (sec):"
#define MEMSYS_READ_BYTES "Bytes Read:"
#define MEMSYS_WRITE_BYTES "Bytes Written:"

enum { MEMSYS_SIZE_COUNT = 8, MEMSYS_LINE_BYTES = 64 };

/* The keys of a size histogram: "1" to "64", and "other". */
extern const char *const memsys_sizes[MEMSYS_SIZE_COUNT];

void memsys_keep(struct import *import, item_id item, const char *key, double value);

/* `family` is "read_sizes" or "write_sizes". */
void memsys_set_size(struct import *import, item_id item, const char *family, const char *size, double count);

/* Fails if another file of the import came from another profiler. */
bool memsys_set_profiler(struct import *import, const struct input *in, const char *profiler, struct error *err);

/* The run's line size, or else the default. */
double memsys_line_bytes(struct run *run);

/* NVBit's counts of warp instructions, and its working set unless that is the early version's meaningless one. */
void memsys_set_nvbit(struct import *import, item_id item, double reads, double writes, double working_set_bytes);

/* A kernel as ncu names it: "void at::fill<float>(int)" is "fill". The caller frees the result. */
char *memsys_kernel_name(const char *demangled);

json_t *memsys_load_json(struct input *in, struct error *err);

/* NAN unless the member is a number, quoted or not. */
double memsys_number(const json_t *object, const char *key);
