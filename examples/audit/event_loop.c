/*
 * A small event-processing framework with an auditor. Each slot's thread takes the next event through two algorithms.
 * The second suspends itself, as if waiting for a GPU, and another thread resumes it.
 *
 *   cc event_loop.c $(pkg-config --cflags --libs memlens-audit) -o event_loop
 *   memlens record -p cpu-memory -- ./event_loop && memlens report event_loop.mlens --by range
 */
#include <memlens/audit.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { SLOTS = 4, EVENTS = 20, HITS = 16384 };

struct slot {
    struct memlens_audit_context context;
    volatile long hits[HITS];
    long energy;
};

static const char *const algorithms[] = {"Unpack", "Fit"};

static struct memlens_auditor auditor;
static struct slot slots[SLOTS];
static atomic_int next_event;

static void unpack(struct slot *slot)
{
    memlens_audit_before(&auditor, MEMLENS_AUDIT_EXECUTE, "Unpack", &slot->context);
    for (int i = 0; i < HITS; i++)
        slot->hits[i] = i;
    memlens_audit_after(&auditor, MEMLENS_AUDIT_EXECUTE, "Unpack", &slot->context);
}

static void add_hits(struct slot *slot, int first, int end)
{
    long energy = 0;
    for (int i = first; i < end; i++)
        energy += slot->hits[i];
    slot->energy += energy;
}

static void *resume_fit(void *data)
{
    struct slot *slot = data;
    memlens_audit_after(&auditor, MEMLENS_AUDIT_SUSPENSION, "Fit", &slot->context);
    add_hits(slot, HITS / 2, HITS);
    memlens_audit_after(&auditor, MEMLENS_AUDIT_EXECUTE, "Fit", &slot->context);
    return NULL;
}

static void fit(struct slot *slot)
{
    memlens_audit_before(&auditor, MEMLENS_AUDIT_EXECUTE, "Fit", &slot->context);
    add_hits(slot, 0, HITS / 2);
    memlens_audit_before(&auditor, MEMLENS_AUDIT_SUSPENSION, "Fit", &slot->context);

    pthread_t resumer;
    if (pthread_create(&resumer, NULL, resume_fit, slot) == 0)
        pthread_join(resumer, NULL);
}

static void *process_events(void *data)
{
    struct slot *slot = data;
    while ((slot->context.event_number = (uint64_t)next_event++) < EVENTS) {
        memlens_audit_incident(&auditor, "BeginEvent", &slot->context);
        unpack(slot);
        fit(slot);
        memlens_audit_incident(&auditor, "EndEvent", &slot->context);
    }
    return NULL;
}

static void take_all_through(const char *step)
{
    for (size_t i = 0; i < sizeof algorithms / sizeof *algorithms; i++) {
        memlens_audit_before(&auditor, step, algorithms[i], NULL);
        memlens_audit_after(&auditor, step, algorithms[i], NULL);
    }
}

int main(void)
{
    if (memlens_audit_open(&auditor, "event loop", SLOTS) != MEMLENS_AUDIT_OK)
        return 1;
    take_all_through(MEMLENS_AUDIT_INITIALIZE);

    pthread_t threads[SLOTS];
    for (uint32_t i = 0; i < SLOTS; i++) {
        slots[i].context.slot = i;
        if (pthread_create(&threads[i], NULL, process_events, &slots[i]) != 0)
            return 1;
    }
    long energy = 0;
    for (int i = 0; i < SLOTS; i++) {
        pthread_join(threads[i], NULL);
        energy += slots[i].energy;
    }

    take_all_through(MEMLENS_AUDIT_FINALIZE);
    memlens_audit_close(&auditor);
    printf("%d events, energy %ld\n", EVENTS, energy);
    return 0;
}
