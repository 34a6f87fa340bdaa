/* What MemSysExplorer's NVBit tool prints: a MEMTRACE line for each launch. */
#pragma once

#include <stdio.h>

#include "run/run.h"

/* The end of a query for the instructions that have probes: `s` is the site, `i` its item and `k` its kernel. */
#define MEMSYS_PROBED_SITES                                                                                       \
    "FROM sites s JOIN items i ON i.id = s.item JOIN items k ON k.id = i.parent WHERE i.name || k.name NOT NULL " \
    "AND EXISTS (SELECT 1 FROM item_values v JOIN metrics m ON m.id = v.metric WHERE v.item = s.item "            \
    "AND m.kind = 'count') ORDER BY s.item"

/* With `verbose`, as under TOOL_VERBOSE, also each context's start and end and each kernel's probed instructions. */
void memsys_write_launch_lines(FILE *out, struct run *run, bool verbose);
