/* The program's executable graphs, and what each consists of now. memlens keeps a copy of the graph that one came
 * from, and follows the program's updates in that copy. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "gpu/collect/memory/graft.h"
#include "gpu/collect/memory/twin.h"

/* The program may not use one executable graph from two threads at once, so only the table needs a lock. */
struct graph {
    CUgraphExec exec;
    struct graph_source source;
    CUgraph first_copy; /* the program names nodes by the graph that it instantiated, even after an update */
    const char *refusal;
    char refusal_text[128];

    struct graft graft; /* if it has an `exec`, it takes the place of the twin and the source's graph */
    bool orphaned;      /* the program believes that it has destroyed the graft's graph */
    struct twin twin;

    struct graph_plan plan;
    struct vector transfers; /* see transfers_of_graph */
    bool planned, built;
    uint32_t built_path;
    uint64_t start_ns;
    UT_hash_handle hh;
};

bool graph_table_start(void);
void graph_table_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);
struct graph *graph_table_find(CUgraphExec exec);
