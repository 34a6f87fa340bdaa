/* Charges a thread's instructions, accesses and lines to the NVTX path that it is on. */
#include "cpu/probes/footprint.h"
#include "cpu/probes/ledger.h"
#include "cpu/probes/streaming.h"
#include "nvtx/hooks.h"

static inline void charge_block(void *context, const struct stream_block *block, const uint64_t *addresses)
{
    struct probe_thread *probe = context;
    struct cpu_account_record *account = probe->path_account;
    if (!account)
        return;
    account->totals.instructions += block->instruction_count;
    for (unsigned i = 0; i < block->access_count; i++) {
        const struct stream_access *access = &block->accesses[i];
        ledger_charge(&account->totals, access->kind, 1, access->size);
        if ((addresses[i] ^ (addresses[i] + access->size - 1)) >> measure.line_shift)
            ledger_add_bytes(&probe->ledger, account->account, addresses[i], access->size);
        else
            ledger_add_line(&probe->ledger, account->account, addresses[i] >> measure.line_shift);
    }
}

static void charge_run(struct probe_thread *probe, const struct stream_run *run)
{
    struct cpu_account_record *account = probe->path_account;
    ledger_charge(&account->totals, run->kind, run->continued ? 0 : run->count, run_bytes(run));
    if (run->kind & STREAM_READ)
        ledger_add_bytes(&probe->ledger, account->account, run_start(run, run->read_address), run_bytes(run));
    if (run->kind & STREAM_WRITE)
        ledger_add_bytes(&probe->ledger, account->account, run_start(run, run->write_address), run_bytes(run));
}

static inline void charge_event(void *context, uint64_t word, const uint64_t *payload)
{
    struct probe_thread *probe = context;
    if (stream_event_type(word) == STREAM_EVENT_RUN && probe->path_account) {
        charge_run(probe, (const struct stream_run *)payload);
    } else if (stream_event_type(word) == STREAM_EVENT_PATH) {
        uint32_t path = (uint32_t)stream_event_argument(word);
        probe->path_account = NULL;
        if (path != NVTX_PATH_NONE) {
            probe->path_account = ledger_account(&probe->ledger, cpu_account(CPU_ACCOUNT_PATH, path));
            probe->path_account->path = path;
        }
    }
}

static void drain(void *thread, const uint64_t *words, size_t count)
{
    stream_walk(cache.descriptions, words, count, thread, charge_block, charge_event);
}

const struct stream_consumer ranges_consumer = {.name = "ranges", .drain = drain};
