/* The GPU's side of ledger_layout.h. */
#pragma once

#include "gpu/collect/memory/sets.cuh"

constexpr u64 PAIR_BYTES = 1 << PAIR_SHIFT, BYTES_OF_SECTOR = 1 << SECTOR_SHIFT;
constexpr u64 TILE_BYTES = TILE_SECTORS * BYTES_OF_SECTOR;
static_assert(TILE_BYTES == 1 << MIN_HEAT_SHIFT);

/* The history's word for an address: read bits below written bits. nullptr if no object was ever in its granule. */
__device__ inline u64 *history_of(const ledger_tables *tables, u64 address)
{
    unsigned page = tables->page_of_granule[address >> GRANULE_SHIFT];
    u64 *words = at<u64>(tables->head.history) + (u64)(page - 1) * (PAGE_WORDS / 2);
    return page ? words + (address >> PAIR_SHIFT) % (PAGE_WORDS / 2) : nullptr;
}

/* A bit for each sector of the KiB at `base` that overlaps the range. */
__device__ inline unsigned sectors_within(u64 base, u64 start, u64 end)
{
    if (end <= base || start >= base + PAIR_BYTES)
        return 0;
    unsigned first = start > base ? (start - base) >> SECTOR_SHIFT : 0;
    unsigned last = (min(end - base, PAIR_BYTES) - 1) >> SECTOR_SHIFT;
    return ~0U << first & ~0U >> (31 - last);
}

/* Where the first of the two KiB lies that a lane's load of a tile covers. */
__device__ inline u64 base_of_load(u64 tile_start, unsigned load)
{
    return tile_start + (load * WARP_LANES + lane_number()) * 2 * PAIR_BYTES;
}

__device__ inline void log_use(ledger_tables *tables, u64 use)
{
    u64 *recent = (u64 *)&tables->recent_uses[use * 0x9e3779b97f4a7c15ULL >> (64 - RECENT_USE_BITS)];
    if (__ldcg(recent) == use || atomicExch(recent, use) == use)
        return;
    u64 position = atomicAdd((u64 *)&tables->uses_logged, 1), lap = position / USE_LOG_SIZE % USE_LAPS;
    at<u64>(tables->head.use_log)[position % USE_LOG_SIZE] = (lap + 1) << USE_LAP_SHIFT | use;
}

/* A tile as the probes left it, and the kernel whose it is. */
struct tile_uses {
    const uint4 (&pairs)[TILE_LOADS];
    u64 kernel, tile_start;
    u64 start, end; /* around all that was touched */
};

__device__ inline tile_uses describe_uses(const uint4 (&pairs)[TILE_LOADS], u64 kernel, u64 tile_start)
{
    unsigned first = ~0U, end = 0;
    for (unsigned i = 0; i < TILE_LOADS; i++) {
        if (unsigned lanes = __ballot_sync(ALL_LANES, pairs[i].x | pairs[i].y | pairs[i].z | pairs[i].w)) {
            first = min(first, i * WARP_LANES + __ffs(lanes) - 1);
            end = (i + 1) * WARP_LANES - __clz(lanes);
        }
    }
    return {pairs, kernel, tile_start, tile_start + first * 2 * PAIR_BYTES, tile_start + end * 2 * PAIR_BYTES};
}

/* Takes an extent or bounds. */
__device__ inline bool overlaps(const tile_uses &tile, const void *range)
{
    ulonglong2 ends = *static_cast<const ulonglong2 *>(range);
    return ends.x < tile.end && ends.y > tile.start;
}

/* Returns whether the extent holds all that was touched, so that no other can. */
__device__ inline bool note_uses_of(ledger_tables *tables, const tile_uses &tile, ledger_extent extent)
{
    unsigned read = 0, written = 0;
    bool whole = __all_sync(ALL_LANES, extent.start <= tile.start && extent.end >= tile.end);
    for (unsigned i = 0; i < TILE_LOADS; i++) {
        u64 base = base_of_load(tile.tile_start, i);
        unsigned low = ~0U, high = ~0U;
        if (!whole) {
            low = sectors_within(base, extent.start, extent.end);
            high = sectors_within(base + PAIR_BYTES, extent.start, extent.end);
        }
        read |= (tile.pairs[i].x & low) | (tile.pairs[i].z & high);
        written |= (tile.pairs[i].y & low) | (tile.pairs[i].w & high);
    }
    unsigned directions = __any_sync(ALL_LANES, read) << OBJECT_READ | __any_sync(ALL_LANES, written) << OBJECT_WRITE;
    if (directions >> lane_number() & 1)
        log_use(tables, tile.kernel << USE_KERNEL_SHIFT | (u64)lane_number() << USE_DIRECTION_SHIFT | extent.object);
    return whole;
}

/* Likewise. */
__device__ inline bool note_uses_in_group(ledger_tables *tables, const tile_uses &tile, unsigned group)
{
    const ledger_extent *extents = &tables->extents[group * EXTENTS_PER_GROUP];
    unsigned overlapping = 0;
    for (unsigned i = 0; i < EXTENTS_PER_GROUP / WARP_LANES; i++)
        overlapping |= overlaps(tile, &extents[i * WARP_LANES + lane_number()]) << i;
    for (unsigned lanes = __ballot_sync(ALL_LANES, overlapping); lanes; lanes &= lanes - 1) {
        unsigned lane = __ffs(lanes) - 1;
        for (unsigned left = __shfl_sync(ALL_LANES, overlapping, lane); left; left &= left - 1)
            if (note_uses_of(tables, tile, extents[(__ffs(left) - 1) * WARP_LANES + lane]))
                return true;
    }
    return false;
}

/* Most programs have one group, so it is scanned without waiting for the count or for bounds. */
__device__ inline void note_uses(ledger_tables *tables, const tile_uses &tile)
{
    unsigned count = tables->head.extent_count;
    if (note_uses_in_group(tables, tile, 0) || count <= EXTENTS_PER_GROUP)
        return;
    for (unsigned first = 0; first * EXTENTS_PER_GROUP < count; first += WARP_LANES) {
        unsigned groups = __ballot_sync(ALL_LANES, overlaps(tile, &tables->bounds[first + lane_number()]));
        for (; groups; groups &= groups - 1)
            if (note_uses_in_group(tables, tile, first + __ffs(groups) - 1))
                return;
    }
}

__device__ inline void add_heat(u64 *cells, unsigned shift, u64 address, unsigned sectors)
{
    unsigned row = address >> shift;
    u64 middle = (2ULL * row + 1) << (shift - MIN_HEAT_SHIFT);
    unsigned place = row % HEAT_CELLS, step = 1 + row / HEAT_CELLS % (HEAT_CELLS - 1);
    for (unsigned probes = 0; probes < HEAT_CELLS; probes++, place = (place + step) % HEAT_CELLS) {
        u64 found = atomicCAS(&cells[place], 0, middle << HEAT_COUNT_BITS | sectors);
        if (found >> HEAT_COUNT_BITS == middle)
            atomicAdd(&cells[place], sectors);
        if (!found || found >> HEAT_COUNT_BITS == middle)
            return;
    }
    atomicAdd(&cells[HEAT_CELLS], sectors);
}

/* The host's cells fit all that is allocated. Finer ones do if few granules were ever touched, as in a vast pool. */
__device__ inline unsigned heat_shift(const ledger_tables *tables, unsigned pages)
{
    unsigned cells_per_granule = MOST_HEAT_ROWS / (pages - FIRST_PAGE);
    return min(tables->head.heat_shift, cells_per_granule ? GRANULE_SHIFT - (31 - __clz(cells_per_granule)) : ~0U);
}

/* The whole warp adds a tile, as the probes left it, to the history, the uses and the launch's heat. */
__device__ inline void add_to_ledger(const fold_parameters &p, u64 tile, unsigned pages,
                                     const uint4 (&pairs)[TILE_LOADS])
{
    unsigned sectors = 0;
    for (const uint4 &pair : pairs)
        sectors += __popc(pair.x | pair.y) + __popc(pair.z | pair.w);
    sectors = warp_sum(sectors);
    if (!p.ledger || !p.set_count || !sectors)
        return;
    ledger_tables *tables = at<ledger_tables>(p.ledger);
    u64 start = tile * TILE_BYTES;
    u64 *history = history_of(tables, start);
    unsigned shift = heat_shift(tables, pages);
    note_uses(tables, describe_uses(pairs, p.sets[SET_OF_KERNEL] / 2, start));
    if (lane_number() == 0)
        add_heat((u64 *)&fold_lane_of(p)->result[RESULT_HEAT], shift, start, sectors);
    for (unsigned i = 0; history && i < TILE_LOADS; i++) {
        u64 *words = history + (i * WARP_LANES + lane_number()) * 2;
        if (pairs[i].x | pairs[i].y)
            atomicOr(&words[0], (u64)pairs[i].y << 32 | pairs[i].x);
        if (pairs[i].z | pairs[i].w)
            atomicOr(&words[1], (u64)pairs[i].w << 32 | pairs[i].z);
    }
}

/* Each row of the grid takes one mark. */
extern "C" __global__ void __launch_bounds__(LEDGER_THREADS) memlens_mark(const __grid_constant__ ledger_marks batch)
{
    const ledger_mark &mark = batch.marks[blockIdx.y];
    u64 words_of_row = mark.width / PAIR_BYTES + 2;
    for (u64 i = thread_number(); i < mark.rows * words_of_row; i += thread_count()) {
        u64 start = mark.start + i / words_of_row * mark.pitch;
        u64 base = (start / PAIR_BYTES + i % words_of_row) * PAIR_BYTES;
        u64 bits = sectors_within(base, start, start + mark.width);
        if (u64 *word = bits ? history_of(at<ledger_tables>(batch.tables), base) : nullptr)
            atomicOr(word, bits << 32 * mark.direction);
    }
}

/* An object's first and last sectors count only as far as they lie in it. */
__device__ inline unsigned bytes_within(unsigned bits, u64 base, u64 start, u64 end)
{
    unsigned bytes = __popc(bits) * BYTES_OF_SECTOR;
    if (start >= base && bits >> (start - base) / BYTES_OF_SECTOR & 1)
        bytes -= start % BYTES_OF_SECTOR;
    if (end <= base + PAIR_BYTES && bits >> (end - 1 - base) / BYTES_OF_SECTOR & 1)
        bytes -= BYTES_OF_SECTOR - 1 - (end - 1) % BYTES_OF_SECTOR;
    return bytes;
}

extern "C" __global__ void __launch_bounds__(LEDGER_THREADS)
    memlens_census(const ledger_tables *tables, ledger_piece *pieces, bool clear)
{
    __shared__ ledger_piece piece;
    if (threadIdx.x == 0)
        piece = pieces[blockIdx.x];
    __syncthreads();
    u64 start = piece.start, end = piece.end, first = start / PAIR_BYTES;
    u64 *words = history_of(tables, start);
    unsigned touched = 0, read = 0, written = 0;
    for (unsigned i = threadIdx.x; words && (first + i) * PAIR_BYTES < end; i += blockDim.x) {
        u64 base = (first + i) * PAIR_BYTES, mask = sectors_within(base, start, end);
        u64 bits = __ldcg(&words[i]) & (mask << 32 | mask);
        touched += bytes_within(bits >> 32 | bits, base, start, end);
        read += bytes_within(bits, base, start, end);
        written += bytes_within(bits >> 32, base, start, end);
        if (clear && bits)
            atomicAnd(&words[i], ~bits);
    }
    atomicAdd(&piece.touched, touched);
    atomicAdd(&piece.read, read);
    atomicAdd(&piece.written, written);
    __syncthreads();
    if (threadIdx.x == 0)
        pieces[blockIdx.x] = piece;
}
