/*
 * What every GPU profiler's interpreter does alike: walk each process's records, keep the kernels and devices that
 * they define, and note versions, lost launches and an unclean end.
 */
#pragma once

#include "gpu/records.h"
#include "record/profiler.h"
#include "record/records_reader.h"

enum { GPU_MAX_DEVICES = 256 };

/* All kernels of one name, over every process. */
struct gpu_kernel {
    char *symbol;
    item_id item; /* 0 until gpu_kernel_item */
};

struct gpu_stream {
    const struct recording *recording;
    struct run *run;
    struct records_reader *reader;
    uint32_t pid;
    bool several_processes;

    /* The rest is private. */
    int64_t origin_ns;
    GHashTable *kernels_by_symbol; /* lasts over all streams */
    GHashTable *kernels_by_id, *devices, *tracks, *unmeasured;
    bool ended;
};

struct gpu_stream_visitor {
    /* Gets the records that are not handled here. False rejects the record as damaged, which ends the stream. */
    bool (*record)(struct gpu_stream *stream, const struct record *record, void *context);
    /* Optional. After a stream's last record, while its payloads are still valid. */
    void (*end_of_stream)(struct gpu_stream *stream, void *context);
    /* Optional. After the last stream, while kernels are still valid. */
    void (*end)(struct run *run, void *context);
};

bool gpu_streams_read(const struct recording *recording, struct run *run, const struct gpu_stream_visitor *visitor,
                      void *context, struct error *err);

/* NULL for an id that the stream has not defined. Id 0 stands for whole graphs. */
struct gpu_kernel *gpu_stream_kernel(struct gpu_stream *stream, uint32_t id);
struct gpu_kernel *gpu_stream_kernel_named(struct gpu_stream *stream, const char *symbol);
const struct gpu_device_record *gpu_stream_device(const struct gpu_stream *stream, uint32_t device);

/* The item of kind "kernel", made on first use, so that kernels which the filter left out have none. */
item_id gpu_kernel_item(struct run *run, struct gpu_kernel *kernel);

/* A record's time on the run's "ns" axis. */
int64_t gpu_stream_time(const struct gpu_stream *stream, uint64_t time_ns);

/* The track of one of a device's CUDA streams, by its number, or of one of these. */
constexpr uint64_t GPU_ANY_QUEUE = UINT64_MAX;
constexpr uint64_t GPU_ALLOCATIONS = UINT64_MAX - 1;
constexpr uint64_t GPU_HOST_ALLOCATIONS = UINT64_MAX - 2; /* with device 0 */
int64_t gpu_stream_track(struct gpu_stream *stream, const char *axis, uint32_t device, uint64_t queue);

/* Adds an item of kind "launch", on the track of its GPU's serialised launches. */
item_id gpu_stream_add_launch(struct gpu_stream *stream, item_id kernel, const struct gpu_launch_record *launch);

/* Sets a launch's grid and block. */
void gpu_set_shape(struct run *run, item_id launch, const struct gpu_shape *shape);
