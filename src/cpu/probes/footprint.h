/* The working set: a byte for each line of the address space, in a reservation whose chunks appear as they fault. */
#pragma once

#include "cpu/probes/measure.h"

#define ADDRESS_MASK ((UINT64_C(1) << USER_ADDRESS_BITS) - 1)

enum { MARKED = 1 }; /* touched in this window */

extern uint8_t *footprint_map;
extern const struct stream_consumer footprint_consumer;

/* Starts with nothing touched. */
void footprint_start(void);

/* The thread's base for inline marks: the map's address plus the line shift, which shrx takes from the low bits. */
static inline uint64_t footprint_base(void)
{
    return (uint64_t)footprint_map + measure.line_shift;
}

/* Testing first keeps threads that share data from fighting over the map's cache lines. */
static inline void footprint_mark_line(uint8_t *map, uint64_t line)
{
    if (map[line] != MARKED)
        map[line] = MARKED;
}

void footprint_mark(uint64_t address, uint64_t size);

/* These need the measure's lock. */
uint64_t footprint_count(void);
/* Ends a window: fills in the record's lines and cell size, and appends its heat cells to the output. */
void footprint_close_window(struct cpu_window_record *record, struct output *output);
/* Windows are about to become twice as long. */
void footprint_join_windows(void);
/* How many bytes those have to scan. */
size_t footprint_size(void);

/* The lowest address and the size of what a run touches from `address`. */
static inline uint64_t run_start(const struct stream_run *run, uint64_t address)
{
    return run->step < 0 ? address - (run->count - 1) * run->size : address;
}

static inline uint64_t run_bytes(const struct stream_run *run)
{
    return run->count * run->size;
}

void footprint_mark_run(const struct stream_run *run);
