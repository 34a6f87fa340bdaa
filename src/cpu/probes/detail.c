/* --detail: each thread's lines, read and written, and the traffic and lines of each allocation site. */
#include "cpu/probes/footprint.h"
#include "cpu/probes/heap.h"
#include "cpu/probes/ledger.h"
#include "cpu/probes/streaming.h"

enum { RECENT_BITS = 14, KIND_BITS = 2, KIND_MASK = STREAM_READ | STREAM_WRITE, SITE_BITS = 15 };

struct detail_thread {
    struct ledger *ledger;
    /* Combinations of line, site and kind that are in the ledger, and were marked in this window. */
    uint64_t window;
    uint64_t recent[1 << RECENT_BITS];
    struct cpu_account_totals *sites[CPU_MAX_SITES];
};

struct charger {
    struct detail_thread *thread;
    struct heap_page *const *spans;
    unsigned shift;
};

static struct cpu_account_totals *totals_of(struct detail_thread *thread, unsigned site)
{
    if (__builtin_expect(!thread->sites[site], 0))
        thread->sites[site] = &ledger_account(thread->ledger, cpu_account(CPU_ACCOUNT_SITE, site))->totals;
    return thread->sites[site];
}

static void add_lines(struct detail_thread *thread, uint64_t address, uint64_t size, unsigned kind, unsigned site)
{
    if (kind & STREAM_READ)
        ledger_add_bytes(thread->ledger, cpu_account(CPU_ACCOUNT_READ, 0), address, size);
    if (kind & STREAM_WRITE)
        ledger_add_bytes(thread->ledger, cpu_account(CPU_ACCOUNT_WRITTEN, 0), address, size);
    if (site != NO_SITE)
        ledger_add_bytes(thread->ledger, cpu_account(CPU_ACCOUNT_SITE, site), address, size);
}

static __attribute__((noinline)) void touch(struct detail_thread *thread, uint64_t address, uint64_t size,
                                            unsigned kind, unsigned site)
{
    footprint_mark(address, size);
    add_lines(thread, address, size, kind, site);
}

static inline void charge_access(void *context, struct stream_access access, uint64_t address)
{
    const struct charger *charger = context;
    struct detail_thread *thread = charger->thread;
    unsigned kind = access.kind & KIND_MASK, site = heap_site_at(charger->spans, address);
    if (site != NO_SITE)
        ledger_charge(totals_of(thread, site), kind, 1, access.size);
    uint64_t line = address >> charger->shift, last = (address + access.size - 1) >> charger->shift;
    uint64_t key = (line << SITE_BITS | site) << KIND_BITS | kind;
    uint64_t *recent = &thread->recent[(key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - RECENT_BITS)];
    if (__builtin_expect(*recent != key || line != last, 0)) {
        *recent = key;
        touch(thread, address, access.size, kind, site);
    }
}

/* A run is charged whole to the object where it starts. */
static void charge_run(struct detail_thread *thread, const struct stream_run *run, uint64_t address, unsigned kind)
{
    unsigned site = heap_site_at(heap_spans, address);
    if (site != NO_SITE)
        ledger_charge(totals_of(thread, site), kind, run->continued ? 0 : run->count, run_bytes(run));
    add_lines(thread, run_start(run, address), run_bytes(run), kind, site);
}

static __attribute__((noinline)) void handle_event(struct detail_thread *thread, uint64_t word, const uint64_t *payload)
{
    const struct stream_run *run = (const struct stream_run *)payload;
    if (stream_event_type(word) == STREAM_EVENT_RUN) {
        footprint_mark_run(run);
        if (run->kind & STREAM_READ)
            charge_run(thread, run, run->read_address, STREAM_READ);
        if (run->kind & STREAM_WRITE)
            charge_run(thread, run, run->write_address, STREAM_WRITE);
    } else if (stream_event_type(word) == STREAM_EVENT_FREE) {
        heap_freed(payload[0]);
    } else if (stream_event_type(word) == STREAM_EVENT_ALLOCATE) {
        unsigned site = heap_allocated(payload[0], payload[1], (uint32_t)payload[2]);
        if (site != NO_SITE && stream_event_argument(word)) {
            totals_of(thread, site)->allocations++;
            totals_of(thread, site)->allocated_bytes += payload[1];
        }
    }
}

static inline void charge_event(void *context, uint64_t word, const uint64_t *payload)
{
    handle_event(((struct charger *)context)->thread, word, payload);
}

static void drain(void *state, const uint64_t *words, size_t count)
{
    struct probe_thread *probe = state;
    if (!probe->detail) {
        probe->detail = calloc(1, sizeof *probe->detail);
        probe->detail->ledger = &probe->ledger;
    }
    if (probe->detail->window != measure.windows_closed) {
        probe->detail->window = measure.windows_closed;
        memset(probe->detail->recent, 0, sizeof probe->detail->recent);
    }
    struct charger charger = {probe->detail, heap_spans, measure.line_shift};
    stream_walk_accesses(cache.descriptions, words, count, &charger, charge_access, charge_event);
}

static void thread_end(void *state)
{
    free(((struct probe_thread *)state)->detail);
}

const struct stream_consumer detail_consumer = {.name = "detail", .drain = drain, .thread_end = thread_end};
