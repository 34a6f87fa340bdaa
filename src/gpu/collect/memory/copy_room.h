/* A lane's table, log and journal of bulk and tensor copies: see gpu/sass/layout.h. It gets them when a kernel first
 * needs them, and they grow with the program's memory and with the tensors that its kernels are given. */
#pragma once

#include "gpu/collect/memory/workspace.h"
#include "gpu/sass/vector.h"

struct copy_room {
    struct arena table, log;
    uint32_t log_size, most_wanted;
    CUdeviceptr journal;
};

/* What one takes just now. */
size_t copy_room_bytes(void);

/* Makes or grows the room of a taken lane, and tells the probes. `arguments` holds the bytes of the kernel's. False if
 * the GPU has no memory for it. */
bool copy_room_bind(struct copy_room *room, struct workspace *workspace, const struct vector *arguments,
                    struct probe_parameters *probe);
void copy_room_free(struct copy_room *room);
