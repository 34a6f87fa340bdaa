#include "guest/records.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define PAGE_BYTES 4096
#define MAX_GROWTH_BYTES (4 << 20)

static void *map_claimed(int fd, size_t start, size_t size)
{
    /* Growing past the limit would kill the program with SIGXFSZ. */
    struct rlimit limit;
    bool too_large = getrlimit(RLIMIT_FSIZE, &limit) == 0 && start + size > limit.rlim_cur;
    do
        errno = too_large ? EFBIG : posix_fallocate(fd, (off_t)start, (off_t)size);
    while (errno == EINTR);
    void *memory = errno ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)start);
    return memory == MAP_FAILED ? NULL : memory;
}

bool records_open(struct records *records, const char *stream)
{
    const char *folder = getenv(RECORDS_FOLDER_VARIABLE);
    *records = (struct records){.lock = PTHREAD_MUTEX_INITIALIZER, .end = sizeof(struct records_header)};
    if (!folder)
        return false;

    /* A process that calls exec keeps its id, and opens its streams again. */
    int fd = -1;
    for (unsigned n = 0; fd < 0; n++) {
        free(records->path);
        if (asprintf(&records->path, "%s/%s.%d.%u" RECORDS_SUFFIX, folder, stream, getpid(), n) < 0)
            return false;
        fd = open(records->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0 && errno != EEXIST)
            return false;
    }
    records->header = map_claimed(fd, 0, PAGE_BYTES);
    close(fd);
    if (!records->header)
        return false;
    memcpy(records->header->magic, RECORDS_MAGIC, sizeof records->header->magic);
    records->header->pid = (uint32_t)getpid();
    return true;
}

void records_forget(struct records *records)
{
    if (records->header)
        munmap(records->header, PAGE_BYTES);
    if (records->window)
        munmap(records->window, records->window_size);
    free(records->path);
    *records = (struct records){.lock = PTHREAD_MUTEX_INITIALIZER};
}

/* Moves the window so that it holds `size` bytes from the end of the stream. */
static bool move_window(struct records *records, size_t size)
{
    size_t start = records->end / PAGE_BYTES * PAGE_BYTES;
    size_t spare = start < MAX_GROWTH_BYTES ? start : MAX_GROWTH_BYTES;
    size_t window_size = (records->end - start + size + spare + PAGE_BYTES) / PAGE_BYTES * PAGE_BYTES;
    int fd = open(records->path, O_RDWR | O_CLOEXEC);
    char *window = fd < 0 ? NULL : map_claimed(fd, start, window_size);
    if (!window)
        records->header->lost_errno = (uint32_t)errno;
    if (fd >= 0)
        close(fd);
    if (!window)
        return false;

    if (records->window)
        munmap(records->window, records->window_size);
    records->window = window;
    records->window_start = start;
    records->window_size = window_size;
    return true;
}

void records_write_parts(struct records *records, uint32_t type, const struct iovec *parts, int part_count)
{
    if (!records->header)
        return;
    size_t size = 0;
    for (int i = 0; i < part_count; i++)
        size += parts[i].iov_len;
    size_t total = sizeof(struct record_head) + records_padded(size);

    int saved_errno = errno;
    pthread_mutex_lock(&records->lock);
    if (size > UINT32_MAX)
        records->header->lost_errno = EFBIG;
    if (!records->header->lost_errno &&
        (records->end + total <= records->window_start + records->window_size || move_window(records, total))) {
        struct record_head *head = (struct record_head *)(records->window + (records->end - records->window_start));
        char *at = (char *)(head + 1);
        for (int i = 0; i < part_count; i++)
            if (parts[i].iov_len)
                at = mempcpy(at, parts[i].iov_base, parts[i].iov_len);
        head->size = (uint32_t)size;
        /* The type goes last, so that a record is either whole or absent when the process dies. */
        __atomic_store_n(&head->type, type, __ATOMIC_RELEASE);
        records->end += total;
    }
    pthread_mutex_unlock(&records->lock);
    errno = saved_errno;
}

void records_write(struct records *records, uint32_t type, const void *payload, size_t size)
{
    records_write_parts(records, type, &(struct iovec){(void *)payload, size}, 1);
}

void records_write_named(struct records *records, uint32_t type, const void *payload, size_t size, const char *text)
{
    records_write_parts(records, type, (struct iovec[]){{(void *)payload, size}, {(void *)text, strlen(text) + 1}}, 2);
}

void records_write_gap(struct records *records, uint64_t count, const char *format, ...)
{
    char reason[512];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    records_write_named(records, RECORD_GAP, &count, sizeof count, reason);
}
