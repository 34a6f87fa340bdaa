/* Shared by hierarchy.c, which builds the tree, and coherence.c, which moves lines through it. */
#pragma once

#include "sim/model/hierarchy.h"

struct hierarchy_node {
    struct cache *cache;
    enum sim_level level;
    unsigned fill_flags; /* LINE_WATCHED if hits may not bypass the hierarchy */
    bool spares_marks;   /* a line of it that is not watched is in the core's working sets up to here */
    struct sim_cache_config config;
    struct hierarchy_node *parent; /* NULL for the last level, and for a perfect cache */
    struct hierarchy_node *children, *sibling;
    struct hierarchy_port *owner; /* NULL if cores share it */
    struct prefetcher *prefetcher;
    struct buffers write_buffers;
};

struct hierarchy {
    const struct sim_parameters *parameters;
    struct hierarchy_node *last_level; /* a list of siblings */
    struct hierarchy_node **nodes;     /* [first core that shares it * SIM_DRAM + level] */
    struct hierarchy_port **ports;
    struct dram *dram;
    uint64_t clock; /* for the stamps of every cache and TLB */
    bool timed;
    unsigned traced_levels;
    uint64_t origin_fs;
    hierarchy_tracer *tracer;
    void *tracer_context;
};

/* Tells a cache's prefetcher of a line, and fetches what it asks for. */
void hierarchy_train(struct hierarchy_port *port, struct hierarchy_node *node, uint64_t line, uint64_t now_fs);
