/*
 * Series: one metric along an x axis, for one or many units (rows).
 *
 * A sample ends at its x and begins where the one before it ended, the first at `x_start`. Samples need not be evenly
 * spaced, but x never falls. Values are doubles, so counts are exact up to 2^53; NAN means unknown. A stretch in which
 * nothing was measured is a sample with no values. series_tile.h describes how all this is stored.
 */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

#include "run/run.h"

enum { SERIES_MAX_ROWS = 1 << 20 };

enum series_axis {
    SERIES_AXIS_NS, /* since the run began: the clock of the spans */
    SERIES_AXIS_CYCLES,
    SERIES_AXIS_INSTRUCTIONS,
    SERIES_AXIS_ACCESSES,
    SERIES_AXIS_LAUNCHES,
    SERIES_AXIS_BYTES, /* a size, as in miss ratio by cache size */
    SERIES_AXIS_COUNT,
};

enum series_kind {
    SERIES_AMOUNT, /* what happened during the sample: samples add up */
    SERIES_LEVEL,  /* a state or a ratio: samples average */
    SERIES_TOTAL,  /* a running total that starts from zero: shown as dy/dx */
    SERIES_KIND_COUNT,
};

enum series_layout {
    SERIES_SCALAR,  /* one row, which exists from the start as row 0: a line */
    SERIES_UNITS,   /* a row for each core, channel, address range or line: a heat map */
    SERIES_STACKED, /* rows are the parts of a whole: a stacked bar */
    SERIES_POINTS,  /* rows are values on a y axis, few of them set in a sample: a scatter plot */
    SERIES_LAYOUT_COUNT,
};

struct series_spec {
    const char *metric; /* in the catalogue, or given to run_define_metric */
    int64_t item;       /* whose series this is (a process, kernel, level...); 0 for the whole run */
    enum series_axis axis;
    enum series_kind kind;
    enum series_layout layout;
    const char *row_label; /* what a row is: "core", "channel.bank", "address"; NULL for a scalar */
    bool absent_is_zero;   /* a row that a sample does not set is zero there, rather than unknown */
    int64_t x_start;
};

struct series_row {
    const char *name;
    int64_t position; /* rows are shown in this order, whenever they appeared: a core number, address or line */
    int64_t item;     /* the site, line, thread or object that the row stands for; 0 for none */
};

/* The words that the run file, exports and axis labels use. */
const char *series_axis_name(enum series_axis axis);
const char *series_kind_name(enum series_kind kind);
const char *series_layout_name(enum series_layout layout);

/* ---- Writing. Memory grows with the number of rows, not of samples. Transactions are the caller's. ---- */

struct series_writer;

struct series_writer *series_create(struct run *run, const struct series_spec *spec, struct error *err);

/* Continues a stored series after its last sample. Its rows keep their numbers. */
struct series_writer *series_append(struct run *run, int64_t id, struct error *err);

/* Adds a row, at any time, and returns its number (0, 1, ...). Past SERIES_MAX_ROWS the next series_advance fails. */
uint32_t series_add_row(struct series_writer *writer, const struct series_row *row);

/* Set a row's value in the open sample, or add to what it holds so far. */
void series_set(struct series_writer *writer, uint32_t row, double value);
void series_add(struct series_writer *writer, uint32_t row, double value);

/* Ends the open sample at x and opens the next. */
bool series_advance(struct series_writer *writer, int64_t x, struct error *err);

/* Stores every ended sample, so that readers see it once the caller commits. */
bool series_flush(struct series_writer *writer, struct error *err);

/* Flushes and frees the writer, even on failure. series_abandon only frees it. Both accept NULL. */
bool series_finish(struct series_writer *writer, struct error *err);
void series_abandon(struct series_writer *writer);

/* The same for several series. Finishing takes the caller's result so far, and then keeps its error. */
bool series_create_all(struct run *run, const struct series_spec *specs, struct series_writer **writers, int count,
                       struct error *err);
bool series_finish_all(struct series_writer **writers, int count, bool ok, struct error *err);

struct series;

/* Copies a series of another run, with the rows that it has loaded, giving it an owner and adding `shift` to every x.
 */
void series_copy(struct run *run, struct run *from, const struct series *series, int64_t item, int64_t shift);

void series_delete(struct run *run, int64_t id);

/* ---- Reading ---- */

struct series {
    int64_t id;
    struct series_spec spec;
    int64_t samples;
    int64_t x_end;
    int64_t x_shift; /* what `merge` added to every x; x_start, x_end and all that is read include it */
    uint32_t row_count;
    struct series_row *rows; /* by row number; NULL until series_load_rows */
};

/* Every series of the run in the order of creation, without rows. The array owns its `struct series *` elements. */
GPtrArray *series_list(struct run *run, struct error *err);

/* Whether `name` is the series' metric in any letter case, or the hardware counter behind it. */
bool series_is_named(const struct series *series, const char *name);

/* The first series in a list that has exactly this metric, or NULL. */
struct series *series_find(const GPtrArray *list, const char *metric);

/* One series, with its rows. */
struct series *series_open(struct run *run, int64_t id, struct error *err);
bool series_load_rows(struct run *run, struct series *series, struct error *err);
void series_free(struct series *series);

/* The row numbers in the order of their positions; g_free it. Needs the rows. */
uint32_t *series_row_order(const struct series *series);

/* Goes through a series sample by sample, for callers that read several side by side. */
struct series_reader {
    int64_t x_begin, x_end;
    double *values; /* as they were written, by row number */
};

struct series_reader *series_reader_new(struct run *run, const struct series *series);

/* Moves to the next sample, at first to the first. False at the end or on a failure, which the run keeps. */
bool series_reader_next(struct series_reader *reader);
void series_reader_free(struct series_reader *reader);

/* Called for each sample with its values as they were written, by row number. Returning false ends the scan. */
typedef bool series_visitor(void *context, int64_t x_begin, int64_t x_end, const double *values);

/* Visits the samples that overlap [x_from, x_to]. Fails only if the file cannot be read. */
bool series_scan(struct run *run, const struct series *series, int64_t x_from, int64_t x_to, series_visitor *visit,
                 void *context, struct error *err);

/*
 * The known values of one row in one bin. For a running total these four describe its increase from sample to sample,
 * so sum / (x_end - x_begin) is dy/dx, as it is for an amount. With count 0 the cell is unknown and the rest NAN.
 */
struct series_cell {
    double sum, min, max;
    double count;
};

struct series_bin {
    int64_t x_begin, x_end; /* of the whole samples in the bin, so the outer bins may reach past the query */
    int64_t samples;
};

enum { SERIES_SKIP_ROW = -1, SERIES_MAX_CELLS = 1 << 24 };

struct series_query {
    int64_t x_from, x_to; /* clamped to the series, so INT64_MIN and INT64_MAX mean all of it */
    uint32_t max_bins;    /* a plot's width in pixels; 1 gives exact figures for the range */
    /*
     * Optional: for each row number, the result row (below group_count) that it goes to, or SERIES_SKIP_ROW. Rows of a
     * group pool their values: sum is over all of them and count is rows times samples.
     */
    const int32_t *groups;
    uint32_t group_count;
};

/* Bins hold whole samples and none is empty, so a narrow range gives one bin for each sample. */
struct series_bins {
    uint32_t bin_count, row_count;
    struct series_bin *bins;
    struct series_cell *cells; /* [bin * row_count + row] */
    double *totals;            /* running totals only, indexed likewise: the total at the bin's end */
};

/* Takes time in proportion to rows times bins, whatever the range. Refuses more than SERIES_MAX_CELLS of them. */
struct series_bins *series_read_bins(struct run *run, const struct series *series, const struct series_query *query,
                                     struct error *err);
void series_bins_free(struct series_bins *bins);
