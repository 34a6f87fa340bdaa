/*
 * Every line has the time of its last touch. The distance of a touch is the time since then, less the *holes* in
 * between: times whose line has been touched again. Holes are a bitmap under a tree of 16-way nodes, where each entry
 * counts the holes to the right of one child. A touch thus reads one number on each level and adds one vector to it,
 * with no branch that depends on the data. When time runs out, the lines are renumbered without holes.
 */
#include "analysis/reuse.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/sparse.h"

enum {
    LEAF_BITS = 9,
    LEAF_LINES = 1 << LEAF_BITS,
    WORD_BITS = 6,
    FAN_BITS = 4,
    FAN = 1 << FAN_BITS,
    MAX_LEVELS = 7,
    FIRST_SPAN = 1 << 18,
    SLACK = 8, /* the span is at least this many times the lines, which spreads the cost of renumbering */
    MAX_LINES = 1 << 30,
    BATCH = 128,
};

typedef uint32_t quad __attribute__((vector_size(16)));

union node {
    uint32_t holes_after[FAN];
    quad quads[FAN / 4];
};

struct reuse {
    struct sparse times; /* leaves of uint32_t; 0 for a line never touched */
    uint64_t lines;
    uint64_t last_line;
    uint64_t now, span; /* times run from 1 to below `span` */
    uint64_t *holes;
    unsigned level_count;
    union node *levels[MAX_LEVELS];
    union node steps[FAN]; /* what a hole in each child adds to its node */
    struct reuse_histogram histogram;
};

static void reserve_distances(struct reuse_histogram *histogram, uint64_t size)
{
    if (size <= histogram->size)
        return;
    uint64_t *counts = sparse_allocate(2 * size, sizeof *counts);
    /* Most of a large histogram is zero, and pages that are never written take no memory. */
    for (size_t i = 0; i < histogram->size; i++)
        if (histogram->counts[i])
            counts[i] = histogram->counts[i];
    free(histogram->counts);
    histogram->counts = counts;
    histogram->size = 2 * size;
}

void reuse_histogram_add(struct reuse_histogram *histogram, uint64_t distance, uint64_t count)
{
    if (distance == REUSE_COLD) {
        histogram->cold += count;
        return;
    }
    reserve_distances(histogram, distance + 1);
    histogram->counts[distance] += count;
}

static void free_holes(struct reuse *reuse)
{
    free(reuse->holes);
    for (unsigned level = 0; level < reuse->level_count; level++)
        free(reuse->levels[level]);
    reuse->level_count = 0;
}

static void start_span(struct reuse *reuse)
{
    free_holes(reuse);
    /* Renumbering visits whole leaves, however few of their lines are in use. */
    uint64_t wanted = SLACK * reuse->lines + reuse->times.count * LEAF_LINES;
    for (reuse->span = FIRST_SPAN; reuse->span < wanted && reuse->span <= UINT32_MAX;)
        reuse->span *= 2;
    reuse->now = reuse->lines + 1;
    reuse->holes = sparse_allocate(reuse->span >> WORD_BITS, sizeof *reuse->holes);
    for (uint64_t children = reuse->span >> WORD_BITS; children > 1;) {
        children = (children + FAN - 1) / FAN;
        reuse->levels[reuse->level_count++] = sparse_allocate(children, sizeof(union node));
    }
}

struct reuse *reuse_new(void)
{
    struct reuse *reuse = sparse_allocate(1, sizeof *reuse);
    reuse->times.leaf_bytes = LEAF_LINES * sizeof(uint32_t);
    reuse->last_line = UINT64_MAX;
    for (unsigned child = 0; child < FAN; child++)
        for (unsigned left = 0; left < child; left++)
            reuse->steps[child].holes_after[left] = 1;
    start_span(reuse);
    return reuse;
}

void reuse_free(struct reuse *reuse)
{
    if (!reuse)
        return;
    free_holes(reuse);
    sparse_clear(&reuse->times);
    free(reuse->histogram.counts);
    free(reuse);
}

/* The distance of the line that has this time. With `punch`, the time becomes a hole. */
static inline __attribute__((always_inline)) uint64_t distance_of(struct reuse *reuse, uint64_t now, uint64_t time,
                                                                  unsigned level_count, bool punch)
{
    uint64_t child = time >> WORD_BITS;
    uint64_t holes = (uint64_t)__builtin_popcountll(reuse->holes[child] >> time % 64);
    if (punch)
        reuse->holes[child] |= UINT64_C(1) << time % 64;
    for (unsigned level = 0; level < level_count; level++, child /= FAN) {
        union node *node = &reuse->levels[level][child / FAN];
        const union node *step = &reuse->steps[child % FAN];
        holes += node->holes_after[child % FAN];
        if (punch) {
            node->quads[0] += step->quads[0];
            node->quads[1] += step->quads[1];
            node->quads[2] += step->quads[2];
            node->quads[3] += step->quads[3];
        }
    }
    return now - 1 - time - holes;
}

static void renumber(struct reuse *reuse)
{
    for (size_t i = 0; i < reuse->times.capacity; i++) {
        uint32_t *times = reuse->times.slots[i].leaf;
        for (size_t j = 0; times && j < LEAF_LINES; j++)
            if (times[j])
                times[j] =
                    (uint32_t)(reuse->lines - distance_of(reuse, reuse->now, times[j], reuse->level_count, false));
    }
    start_span(reuse);
}

/* At most BATCH lines. Returns the last one's distance. */
static uint64_t touch_batch(struct reuse *reuse, const uint64_t *lines, size_t count)
{
    if (reuse_overflowed(reuse)) {
        reuse->histogram.cold += count;
        return REUSE_COLD;
    }
    if (reuse->now + count > reuse->span)
        renumber(reuse);
    reserve_distances(&reuse->histogram, reuse->lines + count);

    /* A line that repeats changes nothing. Finding all the times first lets their cache misses overlap. */
    uint32_t *slots[BATCH];
    size_t moved = 0;
    bool repeats = false;
    for (size_t i = 0; i < count; i++) {
        uint32_t *leaf = sparse_leaf(&reuse->times, lines[i] >> LEAF_BITS);
        slots[moved] = &leaf[lines[i] % LEAF_LINES];
        __builtin_prefetch(slots[moved]);
        repeats = lines[i] == reuse->last_line;
        moved += !repeats;
        reuse->last_line = lines[i];
    }

    uint64_t *counts = reuse->histogram.counts, now = reuse->now, distance = 0;
    unsigned level_count = reuse->level_count;
    counts[0] += count - moved;
    for (size_t i = 0; i < moved; i++, now++) {
        uint32_t time = *slots[i];
        *slots[i] = (uint32_t)now;
        if (time) {
            distance = distance_of(reuse, now, time, level_count, true);
            counts[distance]++;
        } else {
            distance = REUSE_COLD;
            reuse->histogram.cold++;
            reuse->lines++;
        }
    }
    reuse->now = now;
    return repeats ? 0 : distance;
}

uint64_t reuse_touch(struct reuse *reuse, uint64_t line)
{
    return touch_batch(reuse, &line, 1);
}

void reuse_touch_all(struct reuse *reuse, const uint64_t *lines, size_t count)
{
    for (size_t done = 0; done < count; done += BATCH)
        touch_batch(reuse, lines + done, count - done < BATCH ? count - done : BATCH);
}

struct reuse_histogram *reuse_histogram(struct reuse *reuse)
{
    return &reuse->histogram;
}

bool reuse_overflowed(const struct reuse *reuse)
{
    return reuse->lines >= MAX_LINES;
}
