/* One named event: its encoding, and its counters in the kernel. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "cpu/counters/levels.h"

enum { COUNTER_MAX_PARTS = 2 };

/* What the events are counted on. Tests put their own function in place of the system call. */
struct counter_host {
    enum counter_family family;
    uint32_t core_type, atom_type; /* of the two PMUs of a hybrid processor, else 0 */
    int (*open)(struct perf_event_attr *attr, pid_t pid);
};

/* As the kernel gives it. An event that shares its counter runs for only part of the time that it is enabled. */
struct counter_reading {
    uint64_t value, enabled_ns, running_ns;
};

/* On a hybrid processor, a hardware event has a part for each kind of core. */
struct counter_event {
    char *name;
    bool has_modifiers;
    unsigned part_count;
    struct perf_event_attr parts[COUNTER_MAX_PARTS];
    int files[COUNTER_MAX_PARTS]; /* -1 unless open */
    int open_errno;
};

struct counter_host counter_host_detect(void);

/* Takes perf's and libpfm4's names, with modifiers such as ":u". */
struct counter_event *counter_event_new(const struct counter_host *host, const char *name, struct error *err);
void counter_event_free(struct counter_event *event);

/*
 * Counts in `pid` and all that it starts, from its next exec. If the kernel's share may not be counted and the name did
 * not ask for it, counts user code and adds ":u" to the name, as perf does. On failure, `open_errno` says why.
 */
bool counter_event_open(struct counter_event *event, const struct counter_host *host, pid_t pid);
void counter_event_close(struct counter_event *event);

/* All zero if the event is not open. */
struct counter_reading counter_event_read(const struct counter_event *event);

/* The count as if the event had run all the time that it was enabled. NAN if it never ran in that time. */
double counter_scaled(struct counter_reading reading);

/* The cause of a failure to open an event, and its fix; g_free it. */
char *counter_explain(int open_errno);
