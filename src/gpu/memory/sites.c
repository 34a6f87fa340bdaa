#include "gpu/memory/memory.h"

/* Every instruction becomes a site, so that the viewer can show the code around the accesses. Slots are in the order of
 * the code. Returns the next function's first. */
static size_t store_function(const struct memory *memory, const struct code *code, unsigned function, size_t slot,
                             GArray *sites)
{
    const struct listing *listing = code->listings->pdata[function];
    item_id kernel = gpu_kernel_item(memory->run, code->kernel);
    for (uint64_t offset = 0;; offset += LISTING_INSTRUCTION_BYTES) {
        bool more_slots = slot < code->slot_count && code->slots[slot].function == function;
        if (offset >= listing_bytes(listing) && !more_slots)
            return slot;
        if (offset >= listing_bytes(listing) || (more_slots && code->slots[slot].offset < offset))
            offset = code->slots[slot].offset;

        struct site site = {listing_add_site(listing, offset, memory->run, kernel), code,
                            listing_user_place(listing, offset), (uint32_t)offset};
        for (; slot < code->slot_count && code->slots[slot].function == function && code->slots[slot].offset == offset;
             slot++) {
            code->sites[slot] = site.item;
            if (memory->spaces >> code->slots[slot].space & 1)
                traffic_add_slot(&site.traffic, code->slots, code->slot_count, slot, code->counters);
        }
        traffic_store(&site.traffic, site.traffic.spaces, memory->run, site.item);
        if (site.traffic.spaces)
            g_array_append_val(sites, site);
    }
}

void memory_store_sites(const struct memory *memory)
{
    struct error failure;
    if (!listings_disassemble(memory->listings, &failure))
        run_add_finding(memory->run, RUN_TOTALS, 0, "Instructions have no SASS text: %s.", failure.text);
    g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(struct site));
    for (guint i = 0; i < memory->codes->len; i++) {
        const struct code *code = memory->codes->pdata[i];
        size_t slot = SLOT_STARTED + 1;
        for (guint function = 0; code->launches && function < code->listings->len; function++)
            slot = store_function(memory, code, function, slot, sites);
        for (guint j = 0; code->launches && j < code->unprobed->len; j++)
            run_add_gap(memory->run, gpu_kernel_item(memory->run, code->kernel), 0,
                        "%s instructions have no probe, and are not covered", (const char *)code->unprobed->pdata[j]);
    }
    memory_add_findings(memory->run, sites);
}
