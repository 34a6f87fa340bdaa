/* The sparse working sets of fold.h. Folds of concurrent launches add to the same sets, so every change is an atomic
 * that tells its maker exactly which sectors it was the first to add. */
#pragma once

#include "gpu/collect/memory/device.cuh"

constexpr unsigned TILE_LOADS = CELL_WORDS / 2 / WARP_LANES;
constexpr unsigned TILE_SECTORS = CELL_WORDS * 32;
constexpr unsigned EMPTY_TILE = 0, FULL_TILE = 1;
constexpr unsigned NODE_TABLE_PROBES = 512;

/* Added to a count of new sectors that is incomplete. */
constexpr u64 NO_ROOM = 1ULL << 40;

/* One lane's share of a tile. */
struct tile_bits {
    u64 words[TILE_LOADS];
};

/* 0 if there is none. Ranges are as many as a program likes, so they leave the last of everything to the other sets. */
__device__ inline unsigned take_cell(const fold_parameters &p, bool for_range)
{
    probe_pool *pool = at<probe_pool>(p.probe.pool);
    unsigned limit = __ldcg(&pool->cell_limit);
    if (__ldcg(&pool->cells_taken) >= (for_range ? limit - limit / 4 : limit))
        return 0;
    unsigned cell = atomicAdd(&pool->cells_taken, 1);
    return cell < limit ? cell : 0;
}

/* Returns what `entry` holds once it is no longer 0, or 0 if there is no cell to put there. */
__device__ inline unsigned fill_with_cell(const fold_parameters &p, unsigned *entry, bool for_range)
{
    unsigned cell = __ldcg(entry);
    if (cell || !(cell = take_cell(p, for_range)))
        return cell;
    unsigned earlier = atomicCAS(entry, 0, cell);
    return earlier ? earlier : cell;
}

/* A tile's entry in a set, or nullptr if there is no room for it. */
__device__ inline unsigned *find_entry(const fold_parameters &p, unsigned set, u64 tile, bool for_range)
{
    constexpr unsigned NODE_BITS = 21, CELL_ON_ITS_WAY = 1;
    fold_nodes *nodes = at<fold_nodes>(p.nodes);
    u64 key = ((u64)set + 1) << NODE_BITS | tile / CELL_WORDS;
    unsigned place = key * 0x9e3779b97f4a7c15ULL >> 40;
    for (unsigned probes = 0; probes < NODE_TABLE_PROBES; probes++, place++) {
        place %= NODE_TABLE_SIZE;
        volatile unsigned *entry = &nodes->cells[place];
        u64 found = __ldcg(&nodes->keys[place]);
        unsigned cell = *entry;
        if (!found && for_range && __ldcg(&nodes->used) > NODE_TABLE_SIZE / 2)
            return nullptr;
        if (!found && !(found = atomicCAS((u64 *)&nodes->keys[place], 0, key))) {
            atomicAdd(&nodes->used, 1);
            found = key;
        }
        if (found != key)
            continue;
        /* Hundreds of warps reach a new node together, and only one may take a cell for it. */
        while (cell < FIRST_CELL) {
            if (!(cell = atomicCAS((unsigned *)entry, 0, CELL_ON_ITS_WAY))) {
                *entry = cell = take_cell(p, for_range);
                if (!cell)
                    return nullptr;
            }
        }
        return at<unsigned>(p.cells) + (size_t)cell * CELL_WORDS + tile % CELL_WORDS;
    }
    return nullptr;
}

__device__ inline unsigned add_to_bitmap(const fold_parameters &p, unsigned cell, const tile_bits &bits)
{
    u64 *words = at<u64>(p.cells) + (size_t)cell * (CELL_WORDS / 2) + lane_number();
    u64 missing[TILE_LOADS];
    for (unsigned i = 0; i < TILE_LOADS; i++)
        missing[i] = bits.words[i] ? bits.words[i] & ~__ldcg(&words[i * WARP_LANES]) : 0;
    for (unsigned i = 0; i < TILE_LOADS; i++)
        if (missing[i])
            missing[i] &= ~atomicOr(&words[i * WARP_LANES], missing[i]);
    unsigned fresh = 0;
    for (unsigned i = 0; i < TILE_LOADS; i++)
        fresh += __popcll(missing[i]);
    return warp_sum(fresh);
}

/* The whole warp adds a tile to the launch's sets. Lane n looks after set n, and returns how many sectors were new. */
__device__ inline u64 add_to_sets(const fold_parameters &p, u64 tile, const tile_bits &bits)
{
    u64 some = 0, all = ~0ULL;
    for (u64 word : bits.words) {
        some |= word;
        all &= word;
    }
    if (!__any_sync(ALL_LANES, some != 0))
        return 0;
    bool full = __all_sync(ALL_LANES, all == ~0ULL), for_range = lane_number() >= FIRST_SET_OF_RANGE;

    u64 fresh = 0;
    unsigned cell = FULL_TILE;
    if (lane_number() < p.set_count) {
        unsigned *entry = find_entry(p, p.sets[lane_number()], tile, for_range);
        cell = !entry ? EMPTY_TILE
               : full ? atomicCAS(entry, EMPTY_TILE, FULL_TILE)
                      : fill_with_cell(p, entry, for_range);
        if (cell == EMPTY_TILE)
            fresh = entry && full ? TILE_SECTORS : NO_ROOM;
    }
    for (unsigned left = __ballot_sync(ALL_LANES, cell >= FIRST_CELL); left; left &= left - 1) {
        unsigned set = __ffs(left) - 1;
        unsigned added = add_to_bitmap(p, __shfl_sync(ALL_LANES, cell, set), bits);
        fresh += lane_number() == set ? added : 0;
    }
    return fresh;
}
