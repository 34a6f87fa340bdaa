#include "gpu/collect/output.h"

#include "gpu/collect/collector.h"

#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "nvtx/records.h"

enum { PROBLEM_BYTES = 512, MAX_PROBLEMS = 200 };

struct records gpu_records;

bool output_open(void)
{
    return records_open(&gpu_records, getenv(NVTX_RERUN_VARIABLE) ? GPU_RERUN_STREAM : GPU_STREAM);
}

void gpu_record(uint32_t type, const void *head, size_t head_bytes, const void *tail, size_t tail_bytes)
{
    records_write_parts(&gpu_records, type, (struct iovec[]){{(void *)head, head_bytes}, {(void *)tail, tail_bytes}},
                        2);
}

void gpu_record_text(uint32_t type, const void *head, size_t head_bytes, const char *text)
{
    records_write_named(&gpu_records, type, head, head_bytes, text);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

void gpu_report(const char *format, ...)
{
    static void *seen;
    static int count;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    char text[PROBLEM_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    pthread_mutex_lock(&lock);
    if (count < MAX_PROBLEMS && !tfind(text, &seen, compare_texts)) {
        char *copy = strdup(text);
        if (copy && !tsearch(copy, &seen, compare_texts))
            free(copy);
        count++;
        records_write_gap(&gpu_records, 0, "%s", text);
    }
    pthread_mutex_unlock(&lock);
}

void *gpu_allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);
    if (!memory)
        gpu_report("the collector ran out of host memory");
    return memory;
}
