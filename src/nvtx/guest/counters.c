#include "nvtx/guest/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "guest/records.h"
#include "nvtx/gate.h"

/* After this long the command, or a process that was in the gate, is taken to be dead. */
enum { PATIENCE_SECONDS = 5 };

static struct counter_gate *map_gate(void)
{
    char path[PATH_MAX];
    const char *folder = getenv(RECORDS_FOLDER_VARIABLE);
    if (!folder || snprintf(path, sizeof path, "%s/" COUNTER_GATE_FILE, folder) >= (int)sizeof path)
        return NULL;
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return NULL;
    void *gate = mmap(NULL, sizeof(struct counter_gate), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return gate == MAP_FAILED ? NULL : gate;
}

/* A second at a time, so that a job which was suspended as a whole has lost only one when it goes on. */
static bool await(sem_t *semaphore)
{
    for (int second = 0; second < PATIENCE_SECONDS; second++) {
        struct timespec deadline;
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec++;
        if (TEMP_FAILURE_RETRY(sem_clockwait(semaphore, CLOCK_MONOTONIC, &deadline)) == 0)
            return true;
    }
    return false;
}

static bool ask(struct counter_gate *gate, uint32_t thread, uint32_t path)
{
    if (!await(&gate->vacant))
        return false;
    gate->pid = (uint32_t)getpid();
    gate->thread = thread;
    gate->path = path;
    gate->cpu = sched_getcpu();
    return sem_post(&gate->asked) == 0 && await(&gate->answered) && sem_post(&gate->vacant) == 0;
}

void counters_note_path(uint32_t thread, uint32_t path)
{
    static struct counter_gate *gate;
    static bool looked;
    if (looked && (!gate || gate->closed))
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    gate = looked ? gate : map_gate();
    looked = true;
    if (gate && !gate->closed && !ask(gate, thread, path))
        gate->closed = true;
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}
