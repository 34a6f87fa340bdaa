/* The results that folds write to their lanes' rings, on their way into the records. */
#pragma once

#include "gpu/collect/memory/lanes.h"

/* Call once a launch and its fold are queued on a taken lane. `tag` is that of its struct fold_parameters. */
void results_expect(struct workspace *workspace, struct lane *lane, struct code *code,
                    const struct gpu_launch_record *launch, uint32_t set_count, uint32_t tag);

/* Records the results that have arrived. `finally`, also those that now never will. It makes no CUDA call. */
void results_drain(struct workspace *workspace, bool finally);

/* The same, for a caller that holds the workspace's `lock`. */
void results_drain_locked(struct workspace *workspace);

/* Records that a selected launch ran with no probes. */
void results_record_skipped(const struct kernel *kernel, const char *reason);
