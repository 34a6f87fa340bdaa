/* The process's live objects. Addresses are the same in every context, so all contexts' ledgers hold all objects.
 *
 * An object joins the ledgers before its allocation returns, and leaves them before its release does. The driver frees
 * memory only once the work that uses it has finished, folds included, so each life of an address gets exactly its own
 * accesses and launches need no bookkeeping. Stream-ordered pools give no such promise, which is one reason to follow
 * only their pages. */
#pragma once

#include "gpu/collect/memory/workspace.h"

/* Gives a new workspace its ledger, and takes it away. */
void objects_open(struct workspace *workspace);
void objects_close(struct workspace *workspace);
void objects_drain(void);

/* `name` is a variable's, or NULL. The context, which may be NULL, is the one that was current. */
void objects_add(struct gpu_context *context, enum object_kind kind, uint64_t address, uint64_t bytes,
                 const char *name);

/* A library's kernel brings hundreds of OBJECT_VARIABLE, so those join the ledgers only with this. */
void objects_publish_variables(void);

/* Ends the objects in a range, but for those newer than `newest`: another thread may have been given the addresses
 * since they were freed. */
void objects_end(uint64_t address, uint64_t bytes, uint32_t newest);
uint32_t objects_newest(void);

void objects_note_export(uint64_t address);

/* One side of a copy, or a memset. What lies in no object is left out. */
void objects_note_transfer(struct gpu_context *context, const struct ledger_mark *mark);

/* Says that work ran whose accesses are not followed. */
void objects_note_unseen(void);

/* Records the HEAT_WORDS of a launch's result. */
void objects_record_heat(uint32_t context, const uint64_t *words);
