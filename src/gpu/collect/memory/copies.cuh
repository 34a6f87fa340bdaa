/* Works out what each logged bulk or tensor copy touched, and leaves it in the lane as a probe would have. */
#pragma once

#include "gpu/collect/memory/device.cuh"

/* A CUtensorMap, as cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col lay it out for sm_90. */
struct tensor_map {
    const uint32_t *words;

    __device__ unsigned field(unsigned word, unsigned first, unsigned bits) const
    {
        return words[word] >> first & ((1U << bits) - 1);
    }
    __device__ u64 base() const
    {
        return (u64)words[1] << 32 | words[0];
    }
    __device__ unsigned rank() const
    {
        return field(2, 4, 3) + 1;
    }
    /* 0 for a type that is not known. */
    __device__ unsigned element_bytes() const
    {
        constexpr u64 BYTES_BY_TYPE = 0x28442884421; /* a hex digit each, from the right */
        return BYTES_BY_TYPE >> 4 * field(2, 7, 4) & 0xf;
    }
    __device__ bool interleaved() const
    {
        return field(2, 11, 2);
    }
    /* In bytes, for a dimension from 1. */
    __device__ u64 stride(unsigned dimension) const
    {
        return ((u64)field(7, 4 * (dimension - 1), 4) << 32 | words[2 + dimension]) * 16;
    }
    __device__ long long size(unsigned dimension) const
    {
        return words[8 + dimension] + 1LL;
    }
    __device__ unsigned step(unsigned dimension) const
    {
        return field(13, 3 * dimension, 3) + 1;
    }
    __device__ unsigned box(unsigned dimension) const
    {
        return (dimension ? field(14, 8 * (dimension - 1), 8) : field(13, 24, 8)) + 1;
    }

    /* im2col packs a value for each spatial dimension, from 1, into 16 bits. */
    __device__ unsigned spatial_bits() const
    {
        return 16 / (rank() - 2);
    }
    __device__ int corner(unsigned dimension, bool upper) const
    {
        unsigned bits = spatial_bits(), sign = 1U << (bits - 1);
        return (int)(field(14, 16 * upper + bits * (dimension - 1), bits) ^ sign) - (int)sign;
    }
    __device__ unsigned pixels() const
    {
        return field(15, 0, 10) + 1;
    }
};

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
        uint32_t &stamp = at<probe_pool>(p.probe.pool)->stamps[index >> CHUNK_WORDS_SHIFT].value;
        if (stamp != p.probe.stamp)
            stamp = p.probe.stamp;
    }
    return last - first + 1;
}

__device__ inline unsigned divide_up(long long amount, unsigned step)
{
    return (amount + step - 1) / step;
}

/* A row is a run of elements along dimension 0. */
__device__ inline unsigned count_rows(const tensor_map &map, const probe_copy &copy)
{
    unsigned rows = copy.form == COPY_IM2COL ? map.pixels() : 1;
    for (unsigned d = 1; copy.form == COPY_TILE && d < map.rank(); d++)
        rows *= divide_up(map.box(d), map.step(d));
    return rows;
}

/* Sets the address of a row's element 0, or returns false if the row lies outside the tensor. An im2col copy takes its
 * rows from a walk through the map's bounding box, which starts at the copy's coordinates and goes on into the next
 * image. */
__device__ inline bool locate_row(const tensor_map &map, const probe_copy &copy, unsigned row, u64 &address)
{
    address = map.base();
    for (unsigned d = 1; d < map.rank(); d++) {
        long long position = copy.operands[d];
        unsigned step = map.step(d);
        if (copy.form == COPY_TILE) {
            unsigned count = divide_up(map.box(d), step);
            position += row % count * step;
            row /= count;
        } else if (d + 1 < map.rank()) {
            long long start = map.corner(d, false), end = map.size(d) + map.corner(d, true);
            unsigned before_wrap = divide_up(end - position, step), per_wrap = max(divide_up(end - start, step), 1U);
            position = row < before_wrap ? position + row * step : start + (row - before_wrap) % per_wrap * step;
            row = row < before_wrap ? 0 : 1 + (row - before_wrap) / per_wrap;
            unsigned bits = map.spatial_bits();
            position += (unsigned)copy.operands[TENSOR_MAX_RANK] >> bits * (d - 1) & ((1U << bits) - 1);
        } else {
            position += row * step;
        }
        if (position < 0 || position >= map.size(d))
            return false;
        address += position * map.stride(d);
    }
    return true;
}

struct copy_size {
    unsigned bytes, sectors; /* this lane's share of the side that is in bounds */
    unsigned shared_bytes;
};

__device__ inline copy_size mark_tensor(const fold_parameters &p, const probe_copy &copy)
{
    tensor_map map = {copy.map};
    if (map.interleaved() || !map.element_bytes() || map.rank() > TENSOR_MAX_RANK) {
        atomicOr((u64 *)&fold_lane_of(p)->result[RESULT_LOSSES], LOST_UNKNOWN_COPIES);
        return {};
    }
    long long first = max(copy.operands[0], 0), end = min((long long)copy.operands[0] + map.box(0), map.size(0));
    unsigned rows = count_rows(map, copy), row_bytes = first < end ? (end - first) * map.element_bytes() : 0;
    copy_size size = {0, 0, rows * map.box(0) * map.element_bytes()};
    for (unsigned row = lane_number(); row_bytes && row < rows; row += WARP_LANES) {
        u64 address;
        if (locate_row(map, copy, row, address)) {
            size.bytes += row_bytes;
            size.sectors += mark_range(p, address + first * map.element_bytes(), row_bytes, copy.direction);
        }
    }
    return size;
}

__device__ inline copy_size mark_bulk(const fold_parameters &p, const probe_copy &copy)
{
    unsigned bytes = (uint16_t)copy.operands[0] * 16;
    if (lane_number() != 0 || !bytes)
        return {};
    return {bytes, copy.form == COPY_BULK ? mark_range(p, tensor_map{copy.map}.base(), bytes, copy.direction) : 0,
            bytes};
}

/* The whole warp takes one copy. */
__device__ inline void account_for_copy(const fold_parameters &p, const probe_copy &copy)
{
    copy_size size = copy.form == COPY_TILE || copy.form == COPY_IM2COL ? mark_tensor(p, copy) : mark_bulk(p, copy);
    u64 bytes = warp_sum(size.bytes), sectors = warp_sum(size.sectors);
    if (lane_number() != 0)
        return;
    probe_copy_count *entry = at<probe_copy_count>(copy.count_address);
    u64 count = entry->count;
    *entry = {};
    u64 *counters = (u64 *)at<probe_lane>(p.probe.lane)->counters +
                    blockIdx.x % p.counter_copies * COUNTER_COUNT * p.slot_count + copy.slot;
    atomicAdd(&counters[COUNTER_REQUESTS * p.slot_count], count);
    atomicAdd(&counters[COUNTER_UNITS * p.slot_count], count * sectors);
    atomicAdd(&counters[COUNTER_BYTES * p.slot_count], count * bytes);
    atomicAdd(&counters[COUNTER_REQUESTS * p.slot_count + 1], count);
    atomicAdd(&counters[COUNTER_BYTES * p.slot_count + 1], count * size.shared_bytes);
}
