/* cpu-memory: its options, and how they reach the translator. */
#include <inttypes.h>

#include "cpu/interpret/interpret.h"
#include "cpu/interpret/launch.h"
#include "cpu/interpret/trace.h"

enum { DEFAULT_LINE_BYTES = 64, MIN_WINDOW = 10000 };

static const struct option_spec options[] = {
    {"detail", 0, NULL, "add working sets by thread, read against written, and heap allocation sites"},
    {"reuse", 0, NULL, "add exact reuse distances and the miss-ratio curve"},
    {"trace", 0, NULL, "save every access in RUN" CPU_TRACE_SUFFIX ", which `memlens trace` prints"},
    {"line-size", 0, "BYTES", "the unit of working sets and reuse distances: a power of two, 64 by default"},
    {"window", 0, "N", "instructions in a window of the series; by default it grows with the run"},
    {"skip", 0, "N", "measure nothing of the first N instructions"},
    {"limit", 0, "N", "measure N instructions, and let the program run on unmeasured"},
    {"stop", 0, NULL, "end the program, with status 0, when --limit is reached"},
    {0},
};

static bool read_request(const json_t *given, struct cpu_request *request, struct error *err)
{
    uint64_t line_bytes = DEFAULT_LINE_BYTES;
    if (!options_number(given, "line-size", 1 << CPU_MIN_LINE_SHIFT, 1 << CPU_MAX_LINE_SHIFT, &line_bytes, err) ||
        !options_number(given, "window", MIN_WINDOW, INT64_MAX / 2, &request->window, err) ||
        !options_number(given, "skip", 0, INT64_MAX, &request->skip, err) ||
        !options_number(given, "limit", 1, INT64_MAX, &request->limit, err))
        return false;
    if (line_bytes & (line_bytes - 1))
        return error_set(err, "--line-size: %" PRIu64 " is not a power of two", line_bytes);
    if (options_given(given, "time") && (request->skip || request->limit || options_given(given, "range")))
        return error_set(err,
                         "--time takes the time of the whole program, so it gives no rates with --skip, --limit or "
                         "--range");
    if (options_given(given, "stop") && !request->limit)
        return error_set(err, "--stop needs --limit");
    request->line_shift = (unsigned)__builtin_ctzll(line_bytes);
    request->features = CPU_FOOTPRINT | (options_given(given, "stop") ? CPU_STOP : 0) |
                        (options_given(given, "detail") ? CPU_DETAIL : 0) |
                        (options_given(given, "reuse") ? CPU_REUSE : 0) |
                        (options_given(given, "trace") ? CPU_TRACE : 0);
    return true;
}

static bool prepare(struct recording *recording, struct error *err)
{
    struct cpu_request request = {0};
    if (recording->native)
        return true;
    if (!read_request(recording->options, &request, err) ||
        (request.features & CPU_TRACE && !cpu_trace_check(recording, err)))
        return false;
    if (request.skip)
        recording_set_fact(recording, "skip_instructions", "%" PRIu64, request.skip);
    if (request.limit)
        recording_set_fact(recording, "limit_instructions", "%" PRIu64, request.limit);
    return cpu_launch(recording, &request, err);
}

const struct profiler cpu_memory_profiler = {
    .name = "cpu-memory",
    .summary = "every access of an x86-64 program: counts, sizes, the exact working set and reuse distances",
    .options = {options},
    .offers_time = true,
    .check = cpu_check,
    .prepare = prepare,
    .detach = cpu_await_processes,
    .interpret = cpu_memory_interpret,
};
