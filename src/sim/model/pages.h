/* Zeroed memory straight from the kernel: for generated code, and for arrays that should cost only what is touched. */
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sim/model/support.h"

static inline void *pages_new(size_t bytes, bool executable)
{
    enum { MAX_ERRNO = 4095, HUGE_PAGE_BYTES = 2 << 20 };
    long address = syscall(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE | (executable ? PROT_EXEC : 0),
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L);
    void *pages = sim_allocated(address < 0 && address >= -MAX_ERRNO ? NULL : (void *)address);
    /* A last-level cache is probed at random, so without huge pages each probe would also miss the host's TLB. */
    if (bytes >= HUGE_PAGE_BYTES)
        syscall(SYS_madvise, pages, bytes, MADV_HUGEPAGE, 0, 0, 0);
    return pages;
}

static inline void pages_free(void *pages, size_t bytes)
{
    syscall(SYS_munmap, pages, bytes, 0, 0, 0, 0);
}
