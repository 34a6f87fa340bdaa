#include "cpu/probes/heap.h"

#include <sys/mman.h>

enum { GRAINS = PAGE_BYTES >> HEAP_GRAIN_BITS, SPAN_PAGES = 1 << (HEAP_SPAN_BITS - PAGE_BITS) };

struct heap_page **heap_spans;
static struct lock lock;
static struct sparse site_numbers = {.leaf_bytes = sizeof(uint32_t)}; /* by return address */
static struct cpu_site_record sites[CPU_MAX_SITES];
static uint32_t site_count;

void heap_init(void)
{
    heap_spans = memory_reserve(sizeof *heap_spans << (USER_ADDRESS_BITS - HEAP_SPAN_BITS), PROT_READ | PROT_WRITE);
}

void heap_lock(void)
{
    lock_take(&lock);
}

void heap_unlock(void)
{
    lock_release(&lock);
}

static unsigned find_site(const struct stream_block *block)
{
    uint32_t *number = sparse_leaf(&site_numbers, block->address);
    if (*number != NO_SITE && sites[*number].module == block->module)
        return *number;
    if (site_count == CPU_MAX_SITES - 1) {
        static bool noted;
        if (!noted)
            probes_note("the objects leave out allocation sites after the first 32,767", NULL);
        noted = true;
        return NO_SITE;
    }
    *number = site_count + 1;
    sites[*number] = (struct cpu_site_record){block->address, *number, block->module};
    __atomic_store_n(&site_count, *number, __ATOMIC_RELEASE);
    return *number;
}

static struct heap_page *page_at(uint64_t address)
{
    struct heap_page **span = &heap_spans[address >> HEAP_SPAN_BITS];
    if (!*span)
        __atomic_store_n(span, calloc(SPAN_PAGES, sizeof **span), __ATOMIC_RELEASE);
    return &(*span)[(address >> PAGE_BITS) % SPAN_PAGES];
}

static uint16_t *grains_of(struct heap_page *page)
{
    if (!page->grains) {
        uint16_t *grains = malloc(GRAINS * sizeof *grains);
        for (unsigned i = 0; i < GRAINS; i++)
            grains[i] = page->site;
        __atomic_store_n(&page->grains, grains, __ATOMIC_RELEASE);
    }
    return page->grains;
}

static unsigned grain_index(uint64_t address)
{
    return address % PAGE_BYTES >> HEAP_GRAIN_BITS;
}

unsigned heap_allocated(uint64_t address, uint64_t size, uint32_t block)
{
    if ((address | size | (address + size)) >> USER_ADDRESS_BITS)
        return NO_SITE;
    heap_lock();
    unsigned site = find_site(&cache.descriptions[block]);
    for (uint64_t at = address, end = address + size; at < end; at = ALIGN_DOWN(at, PAGE_BYTES) + PAGE_BYTES) {
        struct heap_page *page = page_at(at);
        if (!page->grains && at > address && end - at >= PAGE_BYTES) {
            page->site = (uint16_t)site;
            continue;
        }
        uint16_t *grains = grains_of(page);
        unsigned last = end - ALIGN_DOWN(at, PAGE_BYTES) >= PAGE_BYTES ? GRAINS - 1 : grain_index(end - 1);
        for (unsigned i = grain_index(at); i <= last; i++)
            grains[i] = (uint16_t)site;
        if (at == address)
            grains[grain_index(at)] |= HEAP_STARTS_HERE;
    }
    heap_unlock();
    return site;
}

/* An object ends where the grains stop having its site, or another object starts. */
static void clear_object(uint64_t at, uint16_t site)
{
    for (;; at = ALIGN_DOWN(at, PAGE_BYTES) + PAGE_BYTES) {
        struct heap_page *page = page_at(at);
        if (!page->grains) {
            if (page->site != site)
                return;
            page->site = NO_SITE;
            continue;
        }
        for (unsigned i = grain_index(at); i < GRAINS; i++) {
            if (page->grains[i] != site)
                return;
            page->grains[i] = NO_SITE;
        }
    }
}

void heap_freed(uint64_t address)
{
    if (address >> USER_ADDRESS_BITS || heap_site_at(heap_spans, address) == NO_SITE)
        return;
    heap_lock();
    uint16_t *grains = page_at(address)->grains;
    if (grains && grains[grain_index(address)] > HEAP_STARTS_HERE)
        clear_object(address, grains[grain_index(address)] &= HEAP_STARTS_HERE - 1);
    heap_unlock();
}

uint32_t heap_write_sites(struct output *output, uint32_t known)
{
    for (uint32_t count = __atomic_load_n(&site_count, __ATOMIC_ACQUIRE); known < count;)
        output_record(output, CPU_RECORD_SITE, &sites[++known], sizeof *sites, NULL);
    return known;
}
