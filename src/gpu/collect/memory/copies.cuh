/* Works out what each logged bulk or tensor copy touched, and leaves it in the lane as a probe would have. */
#pragma once

#include "gpu/collect/memory/device.cuh"
#include "gpu/sass/tensor_map.h"

/* The same as a probe's slow path: see gpu/sass/layout.h. */
__device__ inline unsigned page_of(const fold_parameters &p, unsigned granule)
{
    probe_pool *pool = at<probe_pool>(p.probe.pool);
    unsigned *entry = at<unsigned>(p.probe.directory) + granule;
    unsigned page = *entry;
    while (page < PAGE_WORDS) {
        if ((page = atomicCAS(entry, PAGE_ABSENT, PAGE_ON_ITS_WAY)) == PAGE_ABSENT) {
            unsigned number = atomicAdd(&pool->pages_taken, 1);
            number = number < __ldcg(&pool->page_limit) ? number : SINK_PAGE;
            pool->granule_of_page[number] = granule;
            atomicExch(entry, page = number * PAGE_WORDS);
        }
    }
    return page;
}

/* `index` is that of a word of the pool's pages. */
__device__ inline void stamp_chunk(const fold_parameters &p, unsigned index)
{
    uint32_t &stamp = at<probe_pool>(p.probe.pool)->stamps[index >> CHUNK_WORDS_SHIFT].value;
    if (stamp != p.probe.stamp)
        stamp = p.probe.stamp;
}

/* Returns the number of sectors. */
__device__ inline unsigned mark_range(const fold_parameters &p, u64 address, unsigned bytes, unsigned direction)
{
    u64 first = address >> SECTOR_SHIFT, last = (address + bytes - 1) >> SECTOR_SHIFT;
    for (u64 pair = first / 32; pair <= last / 32; pair++) {
        unsigned bits =
            (pair == first / 32 ? ~0U << first % 32 : ~0U) & (pair == last / 32 ? ~0U >> (31 - last % 32) : ~0U);
        unsigned index = page_of(p, pair >> (GRANULE_SHIFT - PAIR_SHIFT) & (GRANULES - 1)) | 2 * pair % PAGE_WORDS;
        atomicOr(at<u64>(p.probe.pages) + index / 2,
                 (direction & ACCESS_READ ? bits : 0) | (direction & ACCESS_WRITE ? (u64)bits << 32 : 0));
        stamp_chunk(p, index);
    }
    return last - first + 1;
}

struct copy_size {
    unsigned bytes, sectors; /* this lane's share of the side that is in bounds */
    unsigned shared_bytes;
};

__device__ inline copy_size mark_tensor(const fold_parameters &p, const probe_copy &copy)
{
    if (!tensor_is_understood(copy.map)) {
        atomicOr((u64 *)&fold_lane_of(p)->result[RESULT_LOSSES], LOST_UNKNOWN_COPIES);
        return {};
    }
    unsigned rows = tensor_rows(&copy), row_bytes = tensor_row_bytes(&copy);
    copy_size size = {0, 0, rows * tensor_box(copy.map, 0) * tensor_element_bytes(copy.map)};
    for (unsigned row = lane_number(); row_bytes && row < rows; row += WARP_LANES) {
        uint64_t address;
        if (tensor_locate_row(&copy, row, &address)) {
            size.bytes += row_bytes;
            size.sectors += mark_range(p, address, row_bytes, copy.direction);
        }
    }
    return size;
}

__device__ inline copy_size mark_bulk(const fold_parameters &p, const probe_copy &copy)
{
    unsigned bytes = bulk_copy_bytes(&copy);
    if (lane_number() != 0 || !bytes)
        return {};
    return {bytes, copy.form == COPY_BULK ? mark_range(p, tensor_base(copy.map), bytes, copy.direction) : 0, bytes};
}

/* The whole warp takes one copy. */
__device__ inline void account_for_copy(const fold_parameters &p, const probe_copy &copy)
{
    copy_size size = copy.form == COPY_TILE || copy.form == COPY_IM2COL ? mark_tensor(p, copy) : mark_bulk(p, copy);
    u64 bytes = warp_sum(size.bytes), sectors = warp_sum(size.sectors);
    if (lane_number() != 0)
        return;
    u64 count = 1;
    if (copy.count_address) {
        count = at<probe_copy_count>(copy.count_address)->count;
        *at<probe_copy_count>(copy.count_address) = {};
    }
    u64 *counters = (u64 *)at<probe_lane>(p.probe.lane)->counters +
                    blockIdx.x % p.counter_copies * COUNTER_COUNT * p.slot_count + copy.slot;
    atomicAdd(&counters[COUNTER_REQUESTS * p.slot_count], count);
    atomicAdd(&counters[COUNTER_UNITS * p.slot_count], count * sectors);
    atomicAdd(&counters[COUNTER_BYTES * p.slot_count], count * bytes);
    atomicAdd(&counters[COUNTER_REQUESTS * p.slot_count + 1], count);
    atomicAdd(&counters[COUNTER_BYTES * p.slot_count + 1], count * size.shared_bytes);
}
