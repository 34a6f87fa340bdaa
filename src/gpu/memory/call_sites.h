/* Turns the host call stack of an allocation into the place that its user would name. */
#pragma once

#include "gpu/object_records.h"
#include "record/records_reader.h"

struct call_site {
    char *name;       /* "main (solver.cu:12)", or the pool's */
    const char *file; /* NULL if the line is unknown */
    unsigned line;
    bool is_pool; /* a framework or library keeps the memory, to hand it out itself */
};

struct call_sites;

struct call_sites *call_sites_new(void);
void call_sites_free(struct call_sites *sites);

/* Takes an OBJECT_RECORD_BINARY or OBJECT_RECORD_STACK. False if it is damaged. */
bool call_sites_read(struct call_sites *sites, const struct record *record);

/* Forgets the numbers that the last stream gave to binaries and stacks. */
void call_sites_end_stream(struct call_sites *sites);

/* Never NULL, and lives as long as `sites`. Equal sites have equal addresses. */
const struct call_site *call_sites_find(struct call_sites *sites, uint32_t stack);
