/* Counts the journal's copies in the table, and logs the distinct ones, as a probe with no journal does. */
#pragma once

#include "gpu/collect/memory/device.cuh"

__device__ inline u64 key_of(const probe_journal_entry &entry)
{
    u64 key = entry.address ^ (u64)entry.slot << ADDRESS_BITS;
    for (unsigned operand : entry.operands) {
        key = (key ^ key >> 31) * 0xbf58476d1ce4e5b9ULL + operand;
        key = (key ^ key >> 29) * 0x94d049bb133111ebULL;
    }
    return key | 1;
}

__device__ inline void log_entry(const fold_parameters &p, const probe_journal_entry &entry, probe_copy_count *count)
{
    unsigned place = atomicAdd(&at<probe_lane>(p.probe.lane)->copies_logged, 1) & (COPIES_OVERFLOWED - 1);
    if (place >= p.probe.copy_log_size)
        return;
    probe_copy copy = {(uint64_t)count, entry.slot, entry.form, entry.direction};
    memcpy(copy.operands, entry.operands, sizeof copy.operands);
    const probe_journal_map &map =
        at<probe_journal>(p.probe.journal)->maps[(entry.address >> TENSOR_MAP_ALIGNMENT_SHIFT) % JOURNAL_MAPS];
    if (entry.form == COPY_TILE || entry.form == COPY_IM2COL)
        memcpy(copy.map, map.words, sizeof copy.map);
    else
        memcpy(copy.map, &entry.address, sizeof entry.address);
    at<probe_copy>(p.probe.copy_log)[place] = copy;
}

__device__ inline void count_entry(const fold_parameters &p, const probe_journal_entry &entry)
{
    u64 key = key_of(entry);
    probe_copy_count *count = at<probe_copy_count>(p.probe.copy_table) + __umulhi(key >> 32, p.probe.copy_table_size);
    for (unsigned probes = 0; probes < COPY_TABLE_PROBES; probes++, count++) {
        u64 found = atomicCAS((u64 *)&count->key, 0, key);
        if (found && found != key)
            continue;
        atomicAdd((u64 *)&count->count, 1);
        if (!found)
            log_entry(p, entry, count);
        return;
    }
    atomicOr(&at<probe_lane>(p.probe.lane)->copies_logged, COPIES_OVERFLOWED);
}

__device__ inline void empty_journal(const fold_parameters &p)
{
    probe_journal_entry *entries = at<probe_journal>(p.probe.journal)->entries;
    unsigned chunks = min(at<probe_lane>(p.probe.lane)->journal_chunks_taken, (unsigned)JOURNAL_CHUNKS);
    for (unsigned i = thread_number(); i < chunks * JOURNAL_CHUNK; i += thread_count()) {
        probe_journal_entry entry = entries[i];
        if (entry.slot) {
            entries[i] = {};
            count_entry(p, entry);
        }
    }
}

/* For a later kernel than empty_journal. */
__device__ inline void forget_journal_maps(const fold_parameters &p)
{
    for (unsigned i = thread_number(); i < JOURNAL_MAPS; i += thread_count())
        at<probe_journal>(p.probe.journal)->maps[i].address = 0;
    if (thread_number() == 0)
        at<probe_lane>(p.probe.lane)->journal_chunks_taken = 0;
}
