/* Charging a thread's accesses to accounts: what it read and wrote, allocation sites, NVTX paths. */
#pragma once

#include "cpu/probes/measure.h"

struct ledger ledger_new(void);
void ledger_free(struct ledger *ledger);
void ledger_write(const struct ledger *ledger, struct output *output);

struct cpu_account_record *ledger_account(struct ledger *ledger, uint32_t account);

static inline void ledger_add_line(struct ledger *ledger, uint32_t account, uint64_t line)
{
    uint64_t group = line >> CPU_GROUP_LINE_BITS & ((UINT64_C(1) << CPU_GROUP_BITS) - 1);
    uint64_t *bits = sparse_leaf(&ledger->lines, (uint64_t)account << CPU_GROUP_BITS | group);
    bits[line / 64 % CPU_GROUP_WORDS] |= UINT64_C(1) << line % 64;
}

void ledger_add_bytes(struct ledger *ledger, uint32_t account, uint64_t address, uint64_t size);

static inline void ledger_charge(struct cpu_account_totals *totals, unsigned kind, uint64_t count, uint64_t bytes)
{
    uint64_t reads = -(uint64_t)(kind & STREAM_READ), writes = -(uint64_t)((kind & STREAM_WRITE) / STREAM_WRITE);
    totals->reads += count & reads;
    totals->writes += count & writes;
    totals->read_bytes += bytes & reads;
    totals->write_bytes += bytes & writes;
}
