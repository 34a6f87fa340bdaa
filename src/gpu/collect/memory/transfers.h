/* Works out which bytes the program's copies and memsets read and write, for the objects that they lie in. */
#pragma once

#include "gpu/collect/memory/graph_plan.h"

bool transfers_start(void);
void transfers_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* A graph's copy or memset. */
struct transfer {
    CUgraphNodeType type;
    union {
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS set;
    };
};

/* False unless the node is one. */
bool transfer_read(struct transfer *transfer, CUgraphNode node);

/* Does to a transfer what a call does to its node in an executable graph. False for a call that it does not know. */
bool transfer_follow(struct transfer *transfer, CUpti_CallbackId id, const void *arguments);

/* Appends its struct ledger_mark. */
void transfer_add_marks(const struct transfer *transfer, struct vector *marks);

/* The same for all of a graph's. */
void transfers_of_graph(struct vector *marks, const struct graph_source *source);

/* Counts those marks once, if the filter is open on this NVTX path. */
void transfers_count(struct gpu_context *context, uint32_t path, const struct vector *marks);
