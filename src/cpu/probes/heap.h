/* The program's heap, under --detail: which allocation site each byte belongs to. A forked child keeps all of it. */
#pragma once

#include "cpu/probes/measure.h"

/* ---- heap_hooks.c: noticing calls of the allocator ---- */

/* These three need the cache's lock. */
void heap_find_functions(const struct module *module);
/* Whether a block that starts here has to exit with EXIT_HOOK. */
bool heap_hooks(uint64_t address);
/* A number for the allocator function that the block starts, or 0. */
unsigned heap_function_at(const struct stream_block *block);

void heap_hook(struct thread *thread, uint32_t block);

/* ---- heap.c: the map ---- */

enum { HEAP_GRAIN_BITS = 3, HEAP_SPAN_BITS = 21, HEAP_STARTS_HERE = CPU_MAX_SITES, NO_SITE = 0 };

/* A page inside one object has its site. Any other has a site for each grain, with HEAP_STARTS_HERE on the first. */
struct heap_page {
    uint16_t *grains;
    uint16_t site;
};

/* By address >> HEAP_SPAN_BITS: the pages of that span, or NULL. Nothing in it is ever freed, so readers need no lock.
 */
extern struct heap_page **heap_spans;

static inline unsigned heap_site_at(struct heap_page *const *spans, uint64_t address)
{
    const struct heap_page *pages =
        spans[address >> HEAP_SPAN_BITS & ((1 << (USER_ADDRESS_BITS - HEAP_SPAN_BITS)) - 1)];
    if (!pages)
        return NO_SITE;
    const struct heap_page *page = &pages[address % (1 << HEAP_SPAN_BITS) >> PAGE_BITS];
    return page->grains ? page->grains[address % PAGE_BYTES >> HEAP_GRAIN_BITS] & (HEAP_STARTS_HERE - 1) : page->site;
}

void heap_init(void);
/* Returns the site. `block` is the one that the allocator returns to. */
unsigned heap_allocated(uint64_t address, uint64_t size, uint32_t block);
void heap_freed(uint64_t address);
/* Writes the sites after the first `known`, and returns how many there are. */
uint32_t heap_write_sites(struct output *output, uint32_t known);

/* Bracket a fork. */
void heap_lock(void);
void heap_unlock(void);
