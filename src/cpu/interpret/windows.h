/* The series of a process: counts and working sets by window, and the heat map of addresses. */
#pragma once

#include "cpu/interpret/image.h"

/* The images follow each other along the axis. `item` is 0 for the whole run. */
bool cpu_windows_store(struct run *run, item_id item, struct cpu_image *const *images, size_t count,
                       unsigned line_shift, struct error *err);
