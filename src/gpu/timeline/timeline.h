/*
 * gpu-timeline: what the GPU ran, with counters sampled over time on the same clock.
 *
 * interpret.c reads the records. A stream's work comes in no order, so it is sorted on disk; sweep.c then walks work
 * and samples together, and holds only the work that is running at one time.
 */
#pragma once

#include "gpu/interpret/columns.h"
#include "gpu/interpret/tally.h"

#define TIMELINE_DRAM_READ "dram__bytes_read.sum"
#define TIMELINE_DRAM_WRITE "dram__bytes_write.sum"
#define TIMELINE_INSTRUCTIONS "sm__inst_executed_realtime.sum"
#define TIMELINE_CYCLES "sm__cycles_active.avg"

/* A row of figures for one piece of work or a sum of them has these, then the columns. */
enum timeline_figure {
    FIGURE_LAUNCHES,
    FIGURE_TIME,
    FIGURE_COPIED,
    FIGURE_UNSAMPLED,    /* pieces of work that the samples do not cover */
    FIGURE_SAMPLED_TIME, /* the rest is of those that they do */
    FIGURE_CAPACITY,     /* the bytes that DRAM could have moved in that time */
    FIGURE_UNCERTAINTY,
    FIGURE_FIRST_COLUMN, /* a rate or share is kept multiplied by its time */
};

struct timeline {
    struct columns columns;
    struct tally *tally;
    item_id transfers[GPU_WORK_KIND_COUNT]; /* the sums of each kind of copy, made on first use */
    bool selective;                         /* the filter left some work out */
    double between_work_bytes;              /* of DRAM, in samples that overlap no work */
};

static inline size_t timeline_width(const struct timeline *timeline)
{
    return FIGURE_FIRST_COLUMN + timeline->columns.limit;
}

bool gpu_timeline_interpret(const struct recording *recording, struct run *run, struct error *err);

/* ---- figures.c */

/* Adds the span of a kernel, copy or memset, and gives the item that sums its kind in `*owner`. */
item_id timeline_add_work(struct timeline *timeline, struct gpu_stream *stream, const struct gpu_work_record *work,
                          item_id *owner);
void timeline_store_figures(const struct timeline *timeline, struct run *run, item_id item, const double *figures);

/* ---- sweep.c */

/* Gives the next piece of a device's work in order of start. False after the last. */
typedef bool timeline_work_source(void *context, struct gpu_work_record *work);

/* Writes one device's spans and series. Rewinds the stream for its samples. */
void timeline_sweep(struct timeline *timeline, struct gpu_stream *stream, uint32_t device,
                    timeline_work_source *next_work, void *context);

/* ---- curves.c: a device's series */

struct curves;

struct curves *curves_new(const struct timeline *timeline, struct gpu_stream *stream, uint32_t device);
void curves_add(struct curves *curves, int64_t start, int64_t end, const double *values);
void curves_finish(struct curves *curves);
