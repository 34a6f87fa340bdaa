/* The translator's own memory: reservations, and a small heap that leaves brk to the program. */
#include <sys/mman.h>

#include "cpu/lock.h"
#include "cpu/translate/sys.h"

/* Above AddressSanitizer's shadow and below everything that the kernel places by itself. */
constexpr uint64_t ARENA_START = 0x200000000000;

enum { GRAIN = 16, LARGEST_SMALL = 64 << 10, SLAB_BYTES = 16 << 20 };

struct header {
    size_t size;   /* of the whole allocation */
    size_t offset; /* from its start to the caller's pointer */
};

static uint64_t arena_next = ARENA_START, freed_bytes, closed_bytes;
static struct lock heap_lock;
static void *free_lists[LARGEST_SMALL / GRAIN + 1];
static char *slab_next, *slab_end;

void *memory_reserve(size_t size, int protection)
{
    uint64_t hint = __atomic_fetch_add(&arena_next, ALIGN_UP(size, PAGE_BYTES), __ATOMIC_RELAXED);
    if (!(protection & PROT_WRITE))
        __atomic_add_fetch(&closed_bytes, size, __ATOMIC_RELAXED);
    limit_make_room();
    long start = SYS(SYS_mmap, hint, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (sys_failed(start))
        engine_fail("address space could not be reserved",
                    "lift `ulimit -v` and `-d`, and keep vm.overcommit_memory below 2");
    /* Sparse tables would take a huge page for each byte touched. */
    SYS(SYS_madvise, start, size, MADV_NOHUGEPAGE);
    return (void *)start;
}

uint64_t memory_reserved(bool only_writable)
{
    return arena_next - ARENA_START - freed_bytes - (only_writable ? closed_bytes : 0) + CODE_CACHE_BYTES;
}

void memory_clear(void *start, size_t size)
{
    /* MADV_DONTNEED refuses the pages of a program that called mlockall. */
    if (sys_failed(SYS(SYS_madvise, start, size, MADV_DONTNEED))) {
        SYS(SYS_munlock, start, size);
        SYS(SYS_madvise, start, size, MADV_DONTNEED);
    }
}

void memory_lock(void)
{
    lock_take(&heap_lock);
}

void memory_unlock(void)
{
    lock_release(&heap_lock);
}

static char *take_small(size_t size)
{
    memory_lock();
    char *start = free_lists[size / GRAIN];
    if (start) {
        free_lists[size / GRAIN] = *(void **)start;
    } else {
        if ((size_t)(slab_end - slab_next) < size) {
            slab_next = memory_reserve(SLAB_BYTES, PROT_READ | PROT_WRITE);
            slab_end = slab_next + SLAB_BYTES;
        }
        start = slab_next;
        slab_next += size;
    }
    memory_unlock();
    return start;
}

static struct header *header_of(void *pointer)
{
    return (struct header *)((uintptr_t)pointer - sizeof(struct header));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    if (alignment < GRAIN)
        alignment = GRAIN;
    size_t whole = ALIGN_UP(size, GRAIN) + alignment;
    char *start = whole <= LARGEST_SMALL ? take_small(whole) : memory_reserve(whole, PROT_READ | PROT_WRITE);
    char *pointer = (char *)ALIGN_UP(start + sizeof(struct header), alignment);
    *header_of(pointer) = (struct header){.size = whole, .offset = (size_t)(pointer - start)};
    return pointer;
}

void *malloc(size_t size)
{
    return aligned_alloc(GRAIN, size);
}

void *calloc(size_t nmemb, size_t size)
{
    void *pointer = aligned_alloc(GRAIN, nmemb * size);
    return header_of(pointer)->size <= LARGEST_SMALL ? memset(pointer, 0, nmemb * size) : pointer;
}

void *realloc(void *ptr, size_t size)
{
    size_t usable = ptr ? header_of(ptr)->size - header_of(ptr)->offset : 0;
    if (ptr && size <= usable)
        return ptr;
    void *larger = aligned_alloc(GRAIN, size);
    if (ptr)
        memcpy(larger, ptr, usable);
    free(ptr);
    return larger;
}

void free(void *ptr)
{
    if (!ptr)
        return;
    struct header header = *header_of(ptr);
    void **start = (void **)((char *)ptr - header.offset);
    if (header.size > LARGEST_SMALL) {
        SYS(SYS_munmap, start, header.size);
        __atomic_add_fetch(&freed_bytes, header.size, __ATOMIC_RELAXED);
        return;
    }
    memory_lock();
    *start = free_lists[header.size / GRAIN];
    free_lists[header.size / GRAIN] = start;
    memory_unlock();
}
