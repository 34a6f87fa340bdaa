/* Shared by hierarchy.c, which builds the tree, and coherence.c, which moves lines through it. */
#pragma once

#include "sim/model/buffers.h"
#include "sim/model/hierarchy.h"

struct hierarchy_node {
    struct cache *cache;
    enum sim_level level;
    unsigned fill_flags; /* LINE_WATCHED if hits may not bypass the hierarchy */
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
    bool timed;
    unsigned traced_levels;
    hierarchy_tracer *tracer;
    void *tracer_context;
};
