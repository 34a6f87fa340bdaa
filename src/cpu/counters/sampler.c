#include "cpu/counters/sampler.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu/counters/log.h"
#include "guest/system.h"
#include "nvtx/gate.h"

enum { NS_PER_MS = 1000000, NS_PER_S = 1000000000, POLL_NS = 100000 };

struct counter_sampler {
    const GPtrArray *events;
    int64_t interval_ns;
    int log;
    GString *unwritten;
    struct counter_gate *gate;
    _Atomic bool stopping;
    GThread *thread;
};

/* What a full disk refuses waits for the next try, as a hole would put all later entries out of step. A log that stays
 * short has no last entry, which is how the reader learns of it. */
static void flush_log(struct counter_sampler *sampler)
{
    ssize_t written = write(sampler->log, sampler->unwritten->str, sampler->unwritten->len);
    g_string_erase(sampler->unwritten, 0, MAX(written, 0));
}

static void log_entry(struct counter_sampler *sampler, struct counter_entry entry)
{
    entry.monotonic_ns = (int64_t)guest_now_ns();
    g_string_append_len(sampler->unwritten, (const char *)&entry, sizeof entry);
    for (unsigned i = 0; i < sampler->events->len; i++) {
        struct counter_reading reading = counter_event_read(sampler->events->pdata[i]);
        g_string_append_len(sampler->unwritten, (const char *)&reading, sizeof reading);
    }
    if (entry.type != COUNTER_ENTRY_PATH || sampler->unwritten->len >= BUFSIZ)
        flush_log(sampler);
}

/* Waking a processor takes most of a request's time, and requests come in bursts. Only this side polls, as the
 * program's polling would be counted. */
static bool await_request(struct counter_gate *gate, int64_t poll_until_ns, int64_t until_ns)
{
    for (; (int64_t)guest_now_ns() < MIN(poll_until_ns, until_ns); __builtin_ia32_pause()) {
        if (sem_trywait(&gate->asked) == 0)
            return true;
    }
    struct timespec deadline = {until_ns / NS_PER_S, until_ns % NS_PER_S};
    return sem_clockwait(&gate->asked, CLOCK_MONOTONIC, &deadline) == 0;
}

static void *sample(void *data)
{
    struct counter_sampler *sampler = data;
    struct counter_gate *gate = sampler->gate;
    int64_t due_ns = (int64_t)guest_now_ns() + sampler->interval_ns;
    for (bool polls = false;;) {
        int64_t now_ns = (int64_t)guest_now_ns();
        if (sampler->interval_ns && now_ns >= due_ns) {
            log_entry(sampler, (struct counter_entry){.type = COUNTER_ENTRY_TICK});
            due_ns += ((now_ns - due_ns) / sampler->interval_ns + 1) * sampler->interval_ns;
        }
        bool asked =
            await_request(gate, polls ? now_ns + POLL_NS : 0, sampler->interval_ns ? due_ns : now_ns + NS_PER_S);
        if (sampler->stopping)
            return NULL;
        polls = asked && gate->cpu != sched_getcpu();
        if (asked) {
            log_entry(sampler, (struct counter_entry){COUNTER_ENTRY_PATH, gate->pid, gate->thread, gate->path});
            sem_post(&gate->answered);
        }
    }
}

/* A new file for each run, as processes left over from the last may still have the old one mapped. */
static struct counter_gate *make_gate(const char *path)
{
    unlink(path);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return NULL;
    struct counter_gate *gate = MAP_FAILED;
    if (write(file, &(struct counter_gate){0}, sizeof *gate) == sizeof *gate)
        gate = mmap(NULL, sizeof *gate, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (gate == MAP_FAILED)
        return NULL;
    sem_init(&gate->vacant, true, 1);
    sem_init(&gate->asked, true, 0);
    sem_init(&gate->answered, true, 0);
    return gate;
}

struct counter_sampler *counter_sampler_start(const char *folder, const GPtrArray *events, uint64_t interval_ms,
                                              struct error *err)
{
    g_autofree char *gate_path = g_build_filename(folder, COUNTER_GATE_FILE, NULL);
    g_autofree char *log_path = g_build_filename(folder, COUNTER_LOG_FILE, NULL);
    int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    struct counter_gate *gate = log >= 0 ? make_gate(gate_path) : NULL;
    if (!gate) {
        error_format(err, "%s: %m", log >= 0 ? gate_path : log_path);
        if (log >= 0)
            close(log);
        return NULL;
    }
    struct counter_sampler *sampler = g_new(struct counter_sampler, 1);
    *sampler = (struct counter_sampler){events, (int64_t)interval_ms * NS_PER_MS, log, g_string_new(NULL), gate};
    log_entry(sampler, (struct counter_entry){.type = COUNTER_ENTRY_START});
    sampler->thread = g_thread_new("counters", sample, sampler);
    return sampler;
}

bool counter_sampler_stop(struct counter_sampler *sampler)
{
    bool lost_paths = sampler->gate->closed;
    sampler->gate->closed = true;
    sampler->stopping = true;
    sem_post(&sampler->gate->asked);
    g_thread_join(sampler->thread);
    if (lost_paths)
        log_entry(sampler, (struct counter_entry){.type = COUNTER_ENTRY_PATHS_LOST});
    log_entry(sampler, (struct counter_entry){.type = COUNTER_ENTRY_END});
    bool is_whole = sampler->unwritten->len == 0;
    close(sampler->log);
    g_string_free(sampler->unwritten, TRUE);
    munmap(sampler->gate, sizeof *sampler->gate);
    g_free(sampler);
    return is_whole;
}
