/*
 * An auditor for event-processing frameworks: tell it when each component starts and finishes a step, and it emits
 * standard NVTX ranges that memlens and Nsight both show. With no tool attached it only checks that the calls pair up.
 *
 *     static struct memlens_auditor auditor;
 *     memlens_audit_open(&auditor, "reconstruction", 4);
 *
 *     struct memlens_audit_context context = {event_number, slot};
 *     memlens_audit_before(&auditor, MEMLENS_AUDIT_EXECUTE, "TrackFitter", &context);
 *     memlens_audit_after(&auditor, MEMLENS_AUDIT_EXECUTE, "TrackFitter", &context);
 *
 *     memlens_audit_close(&auditor);
 *
 * Any thread may call before, after and incident at any time between open and close. Texts are copied, and a NULL one
 * counts as empty.
 */
#ifndef MEMLENS_AUDIT_H
#define MEMLENS_AUDIT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An event's name is free text. Only a suspension, and the execution that it interrupts, are special. */
#define MEMLENS_AUDIT_INITIALIZE "Initialize"
#define MEMLENS_AUDIT_START "Start"
#define MEMLENS_AUDIT_EXECUTE "Execute"
#define MEMLENS_AUDIT_SUSPENSION "Suspension"
#define MEMLENS_AUDIT_STOP "Stop"
#define MEMLENS_AUDIT_FINALIZE "Finalize"

enum memlens_audit_status {
    MEMLENS_AUDIT_OK,
    MEMLENS_AUDIT_ALREADY_OPEN,
    MEMLENS_AUDIT_NOT_OPEN,
    MEMLENS_AUDIT_DUPLICATE_START, /* the range that is open stays so, and no second one starts */
    MEMLENS_AUDIT_NO_START,
    MEMLENS_AUDIT_NO_MEMORY
};

/* Which event is being processed, and in which of the framework's concurrent slots, from 0. */
struct memlens_audit_context {
    uint64_t event_number;
    uint32_t slot;
};

/* Start it as all zeros. */
struct memlens_auditor {
    /* Hears of every failure, on the thread that met it. If NULL, the message goes to stderr. Set it before opening. */
    void (*report)(void *report_data, enum memlens_audit_status status, const char *message);
    void *report_data;
    struct memlens_audit_state *state; /* private */
};

/* Creates the NVTX domain, and categories 1 to `slots` named "Slot 0" and on. 0 slots count as one. */
enum memlens_audit_status memlens_audit_open(struct memlens_auditor *auditor, const char *domain, uint32_t slots);

/* Ends the ranges that are still open, and releases the domain. The auditor may then be opened again. */
enum memlens_audit_status memlens_audit_close(struct memlens_auditor *auditor);

/*
 * Start and end the range "caller:event". The two calls pair up by caller, event and event number, whichever threads
 * make them. With a context, the range's payload is the event number, its colour cycles with that number, and its
 * category is the slot plus one. `context` may be NULL.
 *
 * Before a suspension the caller's Execute range ends, and after it a new one starts.
 */
enum memlens_audit_status memlens_audit_before(struct memlens_auditor *auditor, const char *event, const char *caller,
                                               const struct memlens_audit_context *context);
enum memlens_audit_status memlens_audit_after(struct memlens_auditor *auditor, const char *event, const char *caller,
                                              const struct memlens_audit_context *context);

/* Leaves a mark whose text is `type`, with the attributes that a range would have. */
enum memlens_audit_status memlens_audit_incident(struct memlens_auditor *auditor, const char *type,
                                                 const struct memlens_audit_context *context);

#ifdef __cplusplus
}
#endif

#endif
