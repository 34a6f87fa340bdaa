/* The file of --trace: putting it together from a recording's pieces, and playing it to a consumer. */
#pragma once

#include "cpu/interpret/image.h"
#include "record/profiler.h"

#define CPU_TRACE_SUFFIX ".trace"

/* Before the program runs: refuses to replace a trace unless --force is given. */
bool cpu_trace_check(const struct recording *recording, struct error *err);

/* Writes the trace beside the run file, and names it in the fact "trace". */
bool cpu_trace_assemble(const char *folder, struct run *run, struct error *err);

bool cpu_trace_recognizes(const void *head, size_t size);

struct cpu_replay {
    const struct stream_consumer *consumer;
    const void *settings;
    size_t settings_size;

    /* The rest is optional. */
    void *context;
    /* Takes what the consumer appends. */
    void (*append)(void *context, const void *data, size_t size);
    /* Called before each drain. False ends the replay early, with no error. */
    bool (*before_drain)(void *context, const struct cpu_image *image, const struct cpu_thread *thread);
    /* Called after the last save of each image. Its threads have ids but no counts; `ended` is false if it was cut. */
    bool (*finish)(void *context, const struct cpu_image *image, struct error *err);
};

/* What a consumer that runs in the command saves at its end. */
GByteArray *cpu_consumer_save(const struct stream_consumer *consumer, void *state);

/* Makes the calls that a live consumer would have had, in their order, an image at a time. The file is untrusted. */
bool cpu_trace_replay(const char *path, const struct cpu_replay *replay, struct error *err);
