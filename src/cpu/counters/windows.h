/*
 * What the counters gained while each NVTX range was open, on any thread. The totals are a window too: the whole run,
 * or under --range the time inside a selected range.
 */
#pragma once

#include "cpu/counters/log.h"

struct counter_windows;

struct counter_windows *counter_windows_new(const struct recording *recording, size_t event_count);
void counter_windows_free(struct counter_windows *windows);

/* Follows one entry of the log. A start empties the totals; ranges add up over all runs. */
void counter_windows_apply(struct counter_windows *windows, const struct counter_entry *entry,
                           const struct counter_reading *readings);

/* Up to the last entry. `item` is RUN_TOTALS or a range. */
struct counter_reading counter_windows_gain(const struct counter_windows *windows, item_id item, size_t event);
int64_t counter_windows_time_ns(const struct counter_windows *windows);

/* The item_id of every range that was ever open. */
const GArray *counter_windows_ranges(const struct counter_windows *windows);

static inline struct counter_reading counter_difference(struct counter_reading to, struct counter_reading from)
{
    return (struct counter_reading){to.value - from.value, to.enabled_ns - from.enabled_ns,
                                    to.running_ns - from.running_ns};
}
