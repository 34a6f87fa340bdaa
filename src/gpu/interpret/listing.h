/*
 * The SASS text and source lines of GPU functions.
 *
 * Add every function of interest, disassemble once, then ask. Lines come straight from the cubin. Text needs nvdisasm,
 * which takes 0.3 s to start and is slow on a library's cubin, so it is given only the added functions, all together.
 */
#pragma once

#include "gpu/interpret/line_table.h"
#include "run/run.h"

enum { LISTING_INSTRUCTION_BYTES = 16 };

struct listings;
struct listing;

struct listings *listings_new(void);
void listings_free(struct listings *listings);

/* NULL if the image is damaged or has no such function. `listings` owns the result. */
struct listing *listings_add(struct listings *listings, const void *cubin, size_t cubin_bytes, const char *function);

/* Call this before the cubins given so far go away. Their listings stay. */
void listings_forget_cubins(struct listings *listings);

/* False if nvdisasm is missing or failed, in which case some listings have lines but no text. */
bool listings_disassemble(struct listings *listings, struct error *err);

/* The rest accept a NULL listing, and offsets outside the function. */

size_t listing_bytes(const struct listing *listing);

/* "@P0 LDG.E R2, desc[UR4][R2.64]", or NULL. */
const char *listing_text(const struct listing *listing, uint64_t offset);

/* The innermost line, from which `caller` leads outwards through inlined calls; or NULL. */
const struct source_place *listing_place(const struct listing *listing, uint64_t offset);

/* The innermost line that is not in CUDA's or the system's headers: the one to show a user. NULL if unknown. */
const struct source_place *listing_user_place(const struct listing *listing, uint64_t offset);

/* Adds the instruction as a site of `function`, at its user's line, with the calls that it was inlined through. */
item_id listing_add_site(const struct listing *listing, uint64_t offset, struct run *run, item_id function);
