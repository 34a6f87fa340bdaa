/* Counts the journal's copies in the table, as a probe with no journal does. The first of each kind stays in the
 * journal, in place of the log, and so does any for which the table has no room. */
#pragma once

#include "gpu/collect/memory/copies.cuh"

constexpr unsigned NOT_COUNTED = ~0U;

__device__ inline u64 key_of(const probe_journal_entry &entry)
{
    u64 key = entry.address ^ (u64)entry.slot << ADDRESS_BITS;
    for (unsigned operand : entry.operands) {
        key = (key ^ key >> 31) * 0xbf58476d1ce4e5b9ULL + operand;
        key = (key ^ key >> 29) * 0x94d049bb133111ebULL;
    }
    return key | 1;
}

__device__ inline unsigned journal_length(const fold_parameters &p)
{
    return min(at<probe_lane>(p.probe.lane)->journal_chunks_taken, (unsigned)JOURNAL_CHUNKS) * JOURNAL_CHUNK;
}

__device__ inline void count_entry(const fold_parameters &p, probe_journal_entry *entry)
{
    u64 key = key_of(*entry);
    unsigned place = __umulhi(key >> 32, p.probe.copy_table_size);
    for (unsigned probes = 0; probes < COPY_TABLE_PROBES; probes++, place++) {
        probe_copy_count *count = at<probe_copy_count>(p.probe.copy_table) + place;
        u64 found = atomicCAS((u64 *)&count->key, 0, key);
        if (found && found != key)
            continue;
        atomicAdd((u64 *)&count->count, 1);
        if (found)
            *entry = {};
        else
            entry->counted_at = place;
        return;
    }
    entry->counted_at = NOT_COUNTED;
}

__device__ inline void count_journal(const fold_parameters &p)
{
    probe_journal_entry *entries = at<probe_journal>(p.probe.journal)->entries;
    for (unsigned i = thread_number(), length = journal_length(p); i < length; i += thread_count())
        if (entries[i].slot)
            count_entry(p, &entries[i]);
}

__device__ inline void take_entry(const fold_parameters &p, probe_journal_entry *entry, probe_copy *copy)
{
    uint64_t count = p.probe.copy_table + (uint64_t)entry->counted_at * sizeof(probe_copy_count);
    *copy = {entry->counted_at == NOT_COUNTED ? 0 : count, entry->slot, entry->form, entry->direction};
    memcpy(copy->operands, entry->operands, sizeof copy->operands);
    const probe_journal_map &map =
        at<probe_journal>(p.probe.journal)->maps[(entry->address >> TENSOR_MAP_ALIGNMENT_SHIFT) % JOURNAL_MAPS];
    if (entry->form == COPY_TILE || entry->form == COPY_IM2COL)
        memcpy(copy->map, map.words, sizeof copy->map);
    else
        memcpy(copy->map, &entry->address, sizeof entry->address);
    *entry = {};
}

/* For a later kernel than count_journal. Neighbouring entries go to different warps, as those that are left cluster. */
__device__ inline void empty_journal(const fold_parameters &p)
{
    __shared__ probe_copy of_warps[FOLD_THREADS / WARP_LANES];
    probe_copy *copy = &of_warps[threadIdx.x / WARP_LANES];
    probe_journal *journal = at<probe_journal>(p.probe.journal);
    unsigned warps = thread_count() / WARP_LANES, length = journal_length(p);
    for (unsigned first = thread_number() / WARP_LANES; first < length; first += thread_count()) {
        unsigned mine = first + lane_number() * warps;
        for (unsigned left = __ballot_sync(ALL_LANES, mine < length && journal->entries[mine].slot); left;
             left &= left - 1) {
            if (lane_number() == __ffs(left) - 1)
                take_entry(p, &journal->entries[mine], copy);
            __syncwarp();
            account_for_copy(p, *copy);
            __syncwarp();
        }
    }
    for (unsigned i = thread_number(); i < JOURNAL_MAPS; i += thread_count())
        journal->maps[i].address = 0;
}
