/*
 * The cost of an audited range, a `before` and an `after`, for 1, 2, 4... threads up to the number of processors.
 * Each thread takes events of its own through ten algorithms. Times are each thread's CPU time.
 */
#include <memlens/audit.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { EVENTS = 200000, ALGORITHMS = 10, MAX_THREADS = 256, NAME_BYTES = 32 };

struct worker {
    pthread_t thread;
    uint32_t slot, threads;
    double seconds;
};

static struct memlens_auditor auditor;
static char names[ALGORITHMS][NAME_BYTES];

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void *work(void *data)
{
    struct worker *worker = data;
    double start = cpu_seconds();
    for (uint64_t event = 0; event < EVENTS; event++) {
        struct memlens_audit_context context = {event * worker->threads + worker->slot, worker->slot};
        for (int i = 0; i < ALGORITHMS; i++) {
            memlens_audit_before(&auditor, MEMLENS_AUDIT_EXECUTE, names[i], &context);
            memlens_audit_after(&auditor, MEMLENS_AUDIT_EXECUTE, names[i], &context);
        }
    }
    worker->seconds = cpu_seconds() - start;
    return NULL;
}

static double nanoseconds_per_range(uint32_t threads)
{
    static struct worker workers[MAX_THREADS];
    for (uint32_t i = 0; i < threads; i++) {
        workers[i] = (struct worker){.slot = i, .threads = threads};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            exit(EXIT_FAILURE);
    }
    double seconds = 0;
    for (uint32_t i = 0; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        seconds += workers[i].seconds;
    }
    return seconds * 1e9 / threads / EVENTS / ALGORITHMS;
}

int main(void)
{
    for (int i = 0; i < ALGORITHMS; i++)
        snprintf(names[i], NAME_BYTES, "TrackReconstruction%d", i);
    memlens_audit_open(&auditor, "bench", MAX_THREADS);
    for (uint32_t threads = 1; threads <= MAX_THREADS && threads <= sysconf(_SC_NPROCESSORS_ONLN); threads *= 2)
        printf("%3u threads: %.0f ns a range\n", threads, nanoseconds_per_range(threads));
    return memlens_audit_close(&auditor) != MEMLENS_AUDIT_OK;
}
