/* What gpu-memory's interpreter builds from the records, and the parts that build it. */
#pragma once

#include "gpu/interpret/listing.h"
#include "gpu/interpret/stream.h"
#include "gpu/memory/traffic.h"

/* The run, a kernel or a range: anything that launches add up to. */
struct total {
    item_id item;
    struct traffic traffic;
    uint64_t launches, sectors;
    bool sectors_missing;
    uint64_t native_ns;             /* of the second run */
    uint64_t shapes, native_shapes; /* sums over launches, which are equal if both runs made the same ones */
};

/* One kernel's code from one cubin, over every process and every probed copy of it. */
struct code {
    struct gpu_kernel *kernel;
    size_t slot_count;
    struct probe_slot *slots;
    uint64_t *counters;  /* [counter][slot], added up over launches */
    item_id *sites;      /* by slot, once they are stored */
    GPtrArray *listings; /* by probe_slot.function; an entry may be NULL */
    uint64_t launches;
    GPtrArray *unprobed; /* the mnemonics of accesses that have no probe */
};

/* A site with what was counted there. */
struct site {
    item_id item;
    const struct code *code;
    const struct source_place *place; /* or NULL */
    uint32_t offset;
    struct traffic traffic;
};

struct memory {
    struct run *run;
    unsigned spaces;
    GHashTable *totals;      /* item -> struct total */
    GPtrArray *totals_order; /* which owns them */
    GPtrArray *codes;
    struct listings *listings;
    GPtrArray *uncounted; /* mnemonics: see UNCOUNTED in gpu/sass/encoding.h */
};

/* Reads --spaces. */
bool memory_spaces(const json_t *options, unsigned *spaces, struct error *err);

bool gpu_memory_interpret(const struct recording *recording, struct run *run, struct error *err);

struct total *memory_total(struct memory *memory, item_id item);
void memory_store_totals(const struct memory *memory);

/* Adds every instruction of every code that ran, and the findings about them. */
void memory_store_sites(const struct memory *memory);
void memory_add_findings(struct run *run, const GArray *sites);
