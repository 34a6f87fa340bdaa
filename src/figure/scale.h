/* Axes: the map from data to position, round tick values, and their labels. */
#pragma once

#include <math.h>
#include <stddef.h>

/* Axis ends stay within this magnitude, so that their difference is always finite. */
constexpr double SCALE_LIMIT = 1e100;

struct interval {
    double min, max;
};

#define INTERVAL_EMPTY ((struct interval){INFINITY, -INFINITY})

/* Values that are not finite are unknown and leave the interval as it is. */
static inline void interval_include(struct interval *interval, double value)
{
    if (!isfinite(value))
        return;
    if (value < interval->min)
        interval->min = value;
    if (value > interval->max)
        interval->max = value;
}

/* Each end of `wanted`, or of `fallback` where that end is NAN. */
struct interval interval_or(struct interval wanted, struct interval fallback);

enum notation {
    NOTATION_PLAIN, /* 250k, 1.5M */
    NOTATION_WHOLE, /* the same, with no ticks between integers */
    NOTATION_TIME,  /* nanoseconds, shown in ns, µs, ms or s */
    NOTATION_BYTES, /* KiB, MiB, with ticks at powers of two */
};

struct scale {
    struct interval range;
    bool log;
    enum notation notation;
};

/* Makes a usable scale of any range: an empty, reversed or single-point one is widened. */
struct scale scale_make(struct interval range, bool log, enum notation notation);

/* 0 at the minimum and 1 at the maximum; not clamped. */
double scale_fraction(const struct scale *scale, double value);

enum { MAX_TICKS = 128, TICK_LABEL_SIZE = 40 };

struct tick {
    double value;
    char label[TICK_LABEL_SIZE];
};

struct ticks {
    size_t count;
    struct tick at[MAX_TICKS];
};

/* Round values inside the range, about `wanted` of them. */
void scale_ticks(const struct scale *scale, double wanted, struct ticks *ticks);

/* One value with three or four digits, such as 12.3k or 4 MiB. */
void notation_format(enum notation notation, double value, char label[TICK_LABEL_SIZE]);
