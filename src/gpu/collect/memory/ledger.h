/* The host's side of ledger_layout.h: one ledger for each context that has a workspace. Any thread may call these
 * functions, whatever context is current, but only one at a time. */
#pragma once

#include "gpu/collect/memory/workspace.h"

struct ledger;

/* The live objects, as every ledger holds them. */
struct extent_table {
    struct ledger_extent slots[MAX_EXTENTS];
    uint32_t count, heat_shift;
};

/* Starts with what the table holds, which must outlive it. NULL if the GPU has no room. */
struct ledger *ledger_open(struct workspace *workspace, const struct extent_table *table);

/* Records the last census. The context's work must have finished. */
void ledger_close(struct ledger *ledger);

/* Call after filling the slots from `first` to before `end`, or some of them. Folds see them when this returns. */
void ledger_add(struct ledger *ledger, uint32_t first, uint32_t end);

/* Call before emptying a slot: records the object's last census, and forgets what was done to its addresses. */
void ledger_retire(struct ledger *ledger, uint32_t slot);

void ledger_mark(struct ledger *ledger, const struct ledger_mark *mark);

/* Records what has arrived, and now and then starts a census if there was work since the last. It never waits. */
void ledger_poll(struct ledger *ledger, bool kernels_ran);
