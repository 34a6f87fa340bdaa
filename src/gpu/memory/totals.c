#include "gpu/memory/memory.h"

struct total *memory_total(struct memory *memory, item_id item)
{
    struct total *total = g_hash_table_lookup(memory->totals, &item);
    if (!total) {
        total = g_new0(struct total, 1);
        total->item = item;
        g_ptr_array_add(memory->totals_order, total);
        g_hash_table_insert(memory->totals, &total->item, total);
    }
    return total;
}

static void store_total(const struct memory *memory, const struct total *total)
{
    struct run *run = memory->run;
    bool global = memory->spaces >> SPACE_GLOBAL & 1;
    run_set_int(run, total->item, "launches", (int64_t)total->launches);
    if (global && total->item == RUN_TOTALS)
        traffic_store_plain(&total->traffic, run, total->item);
    if (global)
        run_set_int(run, total->item, "working_set_bytes", (int64_t)(total->sectors * SECTOR_BYTES));
    traffic_store(&total->traffic, memory->spaces, run, total->item);
    if (global && total->sectors_missing)
        run_add_gap(run, total->item, 0, "a working set is too small, as memlens had no room on the GPU for all of it");
}

/* A rate is right only if the second run launched the same kernels as often. */
static void store_native_times(const struct memory *memory)
{
    unsigned differing = 0;
    for (guint i = 0; i < memory->totals_order->len; i++) {
        const struct total *total = memory->totals_order->pdata[i];
        differing += total->native_shapes != total->shapes;
    }
    for (guint i = 0; i < memory->totals_order->len; i++) {
        const struct total *total = memory->totals_order->pdata[i];
        bool same = total->item == RUN_TOTALS ? !differing : total->native_shapes == total->shapes;
        if (same)
            run_set_int(memory->run, total->item, "native_time_ns", (int64_t)total->native_ns);
        else if (total->item != RUN_TOTALS)
            run_add_gap(
                memory->run, total->item, 1,
                "kernels or ranges have no native time, as the run without probes launched other kernels; if an "
                "autotuner chose them, see docs/gpu-memory.md");
    }
}

void memory_store_totals(const struct memory *memory)
{
    for (guint i = 0; i < memory->totals_order->len; i++)
        store_total(memory, memory->totals_order->pdata[i]);

    /* The second run's wall time is mostly start-up, so only the time of its kernels is kept. */
    g_autofree char *second_run = run_fact(memory->run, "native_time_ns");
    run_unset(memory->run, RUN_TOTALS, "native_time_ns");
    if (second_run)
        store_native_times(memory);

    g_ptr_array_add(memory->uncounted, NULL);
    g_autofree char *mnemonics = g_strjoinv(", ", (char **)memory->uncounted->pdata);
    if (*mnemonics)
        run_add_finding(memory->run, RUN_TOTALS, 0,
                        "Barriers (SYNCS) and tensor cores (GMMA) use shared memory without an access by a thread, so "
                        "these instructions are not in the counts: %s.",
                        mnemonics);
}
