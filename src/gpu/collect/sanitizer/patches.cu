/* The device functions that the Compute Sanitizer API calls before each access, with the lanes that make it. They are
 * the oracle for the inline probes, so they follow the definitions in docs/gpu-engines.md and take no shortcut. */
#include <sanitizer_patching.h>

#include "gpu/collect/memory/copies.cuh"
#include "gpu/collect/sanitizer/patches.h"

namespace
{

constexpr unsigned BANK_BYTES = 4, PASS_BYTES = 128, SECTOR_BYTES = 1 << SECTOR_SHIFT, WIDEST_BYTES = 16;
constexpr unsigned MATRIX_ROWS = 8, BULK_UNIT_BYTES = 16;

/* Kernels have blocks of any shape, so lane_number() will not do. */
__device__ unsigned own_lane()
{
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

__device__ unsigned own_multiprocessor()
{
    unsigned number;
    asm("mov.u32 %0, %%smid;" : "=r"(number));
    return number;
}

__device__ bool is_first_of(unsigned lanes)
{
    return (lanes & ((1U << own_lane()) - 1)) == 0;
}

/* In a patch the compiler takes addresses for generic ones, and then waits for each atomic's outcome. */
__device__ void add_to(u64 *word, u64 amount)
{
    asm volatile("red.global.add.u64 [%0], %1;" : : "l"(word), "l"(amount));
}

__device__ void set_in(u64 *word, u64 bits)
{
    asm volatile("red.global.or.b64 [%0], %1;" : : "l"(word), "l"(bits));
}

/* One warp instruction, as far as it concerns one space. */
struct request {
    const fold_parameters &p;
    uint64_t pc;
    unsigned active; /* lanes */
    unsigned space, direction;
    unsigned bytes, lanes; /* as in struct probe_slot */

    __device__ bool wanted() const
    {
        return at<slot_map>(p.slot_map)->spaces >> space & 1;
    }

    /* `place` picks among the slots of an instruction that has several. 0 if it has none. */
    __device__ unsigned find_slot(unsigned place) const
    {
        const slot_map *map = at<slot_map>(p.slot_map);
        const mapped_function *function = (const mapped_function *)(map + 1), *end = function + map->function_count;
#pragma unroll 1
        for (; function < end; function++) {
            uint64_t instruction = (pc - function->start) >> MAP_INSTRUCTION_SHIFT;
            if (instruction < function->instructions) {
                unsigned entry = ((const uint16_t *)end)[function->first_entry + instruction];
                return entry & ENTRY_ANY_SPACE ? entry - ENTRY_ANY_SPACE + place : entry;
            }
        }
        return 0;
    }

    __device__ void add(u64 *counters, probe_counter counter, unsigned amount) const
    {
        if (amount)
            add_to(counters + counter * p.slot_count, amount);
    }

    __device__ void count_in(unsigned place, unsigned units, unsigned counted_bytes) const
    {
        if (!is_first_of(active))
            return;
        unsigned slot = find_slot(place);
        if (!slot || bytes > WIDEST_BYTES) {
            set_in((u64 *)&fold_lane_of(p)->result[RESULT_LOSSES], LOST_ACCESSES);
            return;
        }
        u64 *counters = (u64 *)at<probe_lane>(p.probe.lane)->counters + slot;
        u64 *described = counters + COUNTER_BYTES * p.slot_count;
        if (!(*described >> DESCRIPTION_SHIFT)) {
            slot_description description = {{(uint16_t)space, (uint16_t)direction, (uint16_t)bytes, (uint16_t)lanes}};
            set_in(described, (u64)description.bits << DESCRIPTION_SHIFT);
        }
        counters += (own_multiprocessor() & (p.counter_copies - 1)) * COUNTER_COUNT * p.slot_count;
        add(counters, COUNTER_REQUESTS, 1);
        add(counters, COUNTER_UNITS, units);
        add(counters, COUNTER_IDLE_LANES, bytes ? __popc(~active) : 0);
        add(counters, COUNTER_BYTES, counted_bytes);
    }

    __device__ void count(unsigned units, unsigned counted_bytes = 0) const
    {
        count_in(space, units, counted_bytes);
    }
};

/* `userdata` is NULL in a launch that is not being measured. */
__device__ const fold_parameters &parameters_at(void *userdata)
{
    return *at<const fold_parameters>((uint64_t)userdata);
}

/* 0 for a prefetch. */
__device__ unsigned direction_of(uint32_t flags)
{
    if (flags & SANITIZER_MEMORY_DEVICE_FLAG_PREFETCH)
        return 0;
    return (flags & SANITIZER_MEMORY_DEVICE_FLAG_READ ? ACCESS_READ : 0) |
           (flags & SANITIZER_MEMORY_DEVICE_FLAG_WRITE ? ACCESS_WRITE : 0);
}

/* An absent page reads as one with no bit set, and so does a stale line of the cache at worst. */
__device__ void mark_sector(const fold_parameters &p, u64 address, unsigned direction)
{
    unsigned granule = address >> GRANULE_SHIFT & (GRANULES - 1), word = 2 * (address >> PAIR_SHIFT) % PAGE_WORDS;
    u64 bits = ((direction & ACCESS_READ ? 1 : 0) | (direction & ACCESS_WRITE ? 1ULL << 32 : 0))
               << (address >> SECTOR_SHIFT) % 32;
    unsigned page = __ldca(at<unsigned>(p.probe.directory) + granule);
    if ((__ldca(at<u64>(p.probe.pages) + (page | word) / 2) & bits) == bits)
        return;
    word |= page < PAGE_WORDS ? page_of(p, granule) : page;
    set_in(at<u64>(p.probe.pages) + word / 2, bits);
    stamp_chunk(p, word);
}

/* Accesses are aligned to their size, so none lies in two sectors. */
__device__ void access_global(const request &r, u64 address)
{
    bool first = is_first_of(__match_any_sync(r.active, address >> SECTOR_SHIFT));
    r.count(__popc(__ballot_sync(r.active, first)));
    if (first)
        mark_sector(r.p, address, r.direction);
}

/* Each group of lanes that asks for a pass's bytes needs as many passes as its busiest bank has distinct addresses. */
__device__ void access_shared(const request &r, unsigned address)
{
    unsigned width_shift = __ffs(max(r.bytes, BANK_BYTES)) - 1;
    unsigned group_lanes = PASS_BYTES >> width_shift, word = address >> width_shift;
    unsigned group = ALL_LANES >> (WARP_LANES - group_lanes) << (own_lane() & -group_lanes) & r.active;
    unsigned distinct = __ballot_sync(r.active, is_first_of(__match_any_sync(r.active, word) & group));
    unsigned ways = __popc(__match_any_sync(r.active, word & (group_lanes - 1)) & group & distinct);
    unsigned conflicts = 0;
    for (unsigned pass = 2, waiting; (waiting = __ballot_sync(r.active, ways >= pass)); pass++)
        conflicts += __popc(__ballot_sync(r.active, is_first_of(group) && waiting & group));
    r.count(conflicts);
}

/* Local memory is interleaved by words, so a sector holds one word for each of eight neighbouring lanes. */
__device__ void access_local(const request &r, unsigned address)
{
    constexpr unsigned SECTOR_LANES = SECTOR_BYTES / BANK_BYTES;
    unsigned neighbours = ((1U << SECTOR_LANES) - 1) << (own_lane() & -SECTOR_LANES);
    bool first = is_first_of(__match_any_sync(r.active, address / BANK_BYTES) & neighbours);
    r.count(__popc(__ballot_sync(r.active, first)) * max(r.bytes / BANK_BYTES, 1U));
}

template <memory_space space>
__device__ SanitizerPatchResult access(void *userdata, uint64_t pc, void *address, uint32_t bytes, uint32_t flags)
{
    if (!userdata || !direction_of(flags))
        return SANITIZER_PATCH_SUCCESS;
    request r = {parameters_at(userdata), pc, __activemask(), space, direction_of(flags), bytes, WARP_LANES};
    if (space == SPACE_GLOBAL)
        access_global(r, (u64)address);
    else if (space == SPACE_SHARED)
        access_shared(r, (u64)address);
    else
        access_local(r, (u64)address);
    return SANITIZER_PATCH_SUCCESS;
}

/* The lanes of a warp make one bulk copy together. `space` and `direction` are of the side that may be global. */
__device__ SanitizerPatchResult copy_bulk(void *userdata, uint64_t pc, unsigned space, unsigned direction, u64 address,
                                          uint32_t units)
{
    unsigned active = __activemask(), bytes = (uint16_t)units * BULK_UNIT_BYTES;
    if (!userdata)
        return SANITIZER_PATCH_SUCCESS;
    const fold_parameters &p = parameters_at(userdata);
    request far = {p, pc, active, space, direction, 0, 1};
    unsigned opposite = direction == ACCESS_READ ? ACCESS_WRITE : ACCESS_READ;
    request near = {p, pc, active, SPACE_SHARED, opposite, 0, 1};
    if (far.wanted() && is_first_of(active))
        far.count_in(SPACE_GLOBAL, space == SPACE_GLOBAL && bytes ? mark_range(p, address, bytes, direction) : 0,
                     bytes);
    if (near.wanted())
        near.count(0, bytes);
    __syncwarp(active);
    return SANITIZER_PATCH_SUCCESS;
}

} // namespace

#define PATCH extern "C" __device__ __noinline__ SanitizerPatchResult

PATCH memlens_global(void *userdata, uint64_t pc, void *address, uint32_t bytes, uint32_t flags, const void *)
{
    return access<SPACE_GLOBAL>(userdata, pc, address, bytes, flags);
}

PATCH memlens_shared(void *userdata, uint64_t pc, void *address, uint32_t bytes, uint32_t flags, const void *)
{
    return access<SPACE_SHARED>(userdata, pc, address, bytes, flags);
}

PATCH memlens_local(void *userdata, uint64_t pc, void *address, uint32_t bytes, uint32_t flags, const void *)
{
    return access<SPACE_LOCAL>(userdata, pc, address, bytes, flags);
}

/* ldmatrix and stmatrix: eight lanes give the rows of each matrix. */
PATCH memlens_matrix(void *userdata, uint64_t pc, uint32_t address, uint32_t bytes, uint32_t flags, uint32_t matrices,
                     const void *)
{
    unsigned all = __activemask(), lanes = MATRIX_ROWS * matrices;
    unsigned active = __ballot_sync(all, own_lane() < lanes);
    if (userdata && own_lane() < lanes)
        access_shared({parameters_at(userdata), pc, active, SPACE_SHARED, direction_of(flags), bytes, lanes}, address);
    __syncwarp(all);
    return SANITIZER_PATCH_SUCCESS;
}

/* cp.async. A lane with no source writes zeros. The API does not say when a lane reads only part of its bytes. */
PATCH memlens_staged(void *userdata, uint64_t pc, void *source, uint32_t destination, uint32_t bytes)
{
    if (!userdata)
        return SANITIZER_PATCH_SUCCESS;
    const fold_parameters &p = parameters_at(userdata);
    unsigned all = __activemask();
    request read = {p, pc, __ballot_sync(all, source != nullptr), SPACE_GLOBAL, ACCESS_READ, bytes, WARP_LANES};
    request write = {p, pc, all, SPACE_SHARED, ACCESS_WRITE, bytes, WARP_LANES};
    if (write.wanted())
        access_shared(write, destination);
    if (read.wanted() && source)
        access_global(read, (u64)source);
    __syncwarp(all);
    return SANITIZER_PATCH_SUCCESS;
}

PATCH memlens_remote_store(void *userdata, uint64_t pc, uint32_t address, uint32_t, void *, uint32_t bytes)
{
    return access<SPACE_SHARED>(userdata, pc, (void *)(u64)address, bytes, SANITIZER_MEMORY_DEVICE_FLAG_WRITE);
}

PATCH memlens_remote_reduction(void *userdata, uint64_t pc, uint32_t address, uint32_t, uint32_t bytes)
{
    return access<SPACE_SHARED>(userdata, pc, (void *)(u64)address, bytes,
                                SANITIZER_MEMORY_DEVICE_FLAG_READ | SANITIZER_MEMORY_DEVICE_FLAG_WRITE);
}

PATCH memlens_bulk_load(void *userdata, uint64_t pc, uint64_t source, uint32_t, uint32_t, uint32_t units, uint32_t)
{
    return copy_bulk(userdata, pc, SPACE_GLOBAL, ACCESS_READ, source, units);
}

PATCH memlens_bulk_store(void *userdata, uint64_t pc, uint64_t destination, uint32_t, uint32_t units)
{
    return copy_bulk(userdata, pc, SPACE_GLOBAL, ACCESS_WRITE, destination, units);
}

PATCH memlens_bulk_reduction(void *userdata, uint64_t pc, uint64_t destination, uint32_t, uint32_t units)
{
    return copy_bulk(userdata, pc, SPACE_GLOBAL, ACCESS_ATOMIC, destination, units);
}

PATCH memlens_bulk_shared_store(void *userdata, uint64_t pc, uint32_t, uint32_t, uint32_t, uint32_t units)
{
    return copy_bulk(userdata, pc, SPACE_SHARED, ACCESS_WRITE, 0, units);
}

PATCH memlens_bulk_shared_reduction(void *userdata, uint64_t pc, uint32_t, uint32_t, uint32_t, uint32_t units)
{
    return copy_bulk(userdata, pc, SPACE_SHARED, ACCESS_ATOMIC, 0, units);
}
