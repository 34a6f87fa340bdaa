#pragma once

#include <stdint.h>

/* Under cpu-counters, waits until the command has read the counters for this change of path. Needs the tracker's lock.
 */
void counters_note_path(uint32_t thread, uint32_t path);
