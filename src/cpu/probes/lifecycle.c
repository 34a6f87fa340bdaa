/* What the probes do as processes and threads come and go. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "cpu/probes/footprint.h"
#include "cpu/probes/heap.h"
#include "cpu/probes/ledger.h"
#include "cpu/probes/streaming.h"

static_assert(THREAD_PROBES_OFFSET + sizeof(struct probe_thread) <= THREAD_AREA_BYTES, "the probes' part must fit");

struct measure measure;
static const char *records_folder;

bool probes_open(const char *records)
{
    char buffer[PATH_BYTES];
    struct text path = TEXT_IN(buffer);
    text_add(&path, records);
    text_add(&path, "/" CPU_CONTROL_FILE);
    long fd = SYS(SYS_open, buffer, O_RDWR | O_CLOEXEC);
    if (sys_failed(fd))
        return false;
    long start = SYS(SYS_mmap, 0, SYS(SYS_lseek, fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    SYS(SYS_close, fd);
    if (sys_failed(start))
        return false;
    records_folder = records;
    measure.control = (struct cpu_control *)start;
    measure.features = measure.control->features;
    measure.line_shift = measure.control->line_shift;
    return true;
}

void probes_note(const char *reason, const char *detail)
{
    output_gap(reason, detail);
}

static void read_name(struct thread *thread)
{
    SYS(SYS_prctl, PR_GET_NAME, probe_of(thread)->name);
}

static void add_thread(struct thread *thread, const struct thread *parent)
{
    struct probe_thread *probe = probe_of(thread);
    probe->thread = thread;
    probe->phase = measure.features & CPU_SKIP ? PHASE_SKIP : PHASE_MEASURE;
    probe->ledger = ledger_new();
    read_name(thread);

    lock_take(&measure.lock);
    probe->index = measure.thread_count++;
    probe->link = &measure.threads;
    probe->next = measure.threads;
    if (probe->next)
        probe->next->link = &probe->next;
    measure.threads = probe;
    lock_release(&measure.lock);
    streaming_attach(thread, parent);
}

static void start_image(struct thread *thread)
{
    measure.threads = NULL;
    measure.thread_count = 0;
    measure.ended_threads = (struct sums){0};
    measure.log.size = 0;
    output_start(records_folder);
    output_image(&measure.log, measure.program);
    output_flush(&measure.log, CPU_LOG_STREAM);
    if (measure.features & CPU_FOOTPRINT)
        footprint_start();
    windows_start();
    save_start();
    streaming_start();
    add_thread(thread, NULL);
}

void probes_start(struct thread *first, const char *program)
{
    measure.program = program;
    measure.weights = memory_reserve(STREAM_MAX_BLOCKS * sizeof *measure.weights, PROT_READ | PROT_WRITE);
    measure.extras = memory_reserve(STREAM_MAX_BLOCKS * sizeof *measure.extras, PROT_READ | PROT_WRITE);
    variable_init();
    if (measure.features & CPU_DETAIL)
        heap_init();
    start_image(first);
    variant_choose(first);
}

void probes_thread_start(struct thread *thread, struct thread *parent)
{
    measure.threaded |= !thread->borrowed;
    add_thread(thread, parent);
    variant_choose(thread);
}

void probes_thread_end(struct thread *thread)
{
    static struct output records;
    struct probe_thread *probe = probe_of(thread);
    if (thread == thread_current())
        read_name(thread);
    variant_return_budget(thread);
    streaming_detach(thread);

    lock_take(&measure.lock);
    /* Its blocks go into the log meanwhile, so its own records have to wait. */
    records.size = 0;
    if (thread->tid)
        save_thread(&records, probe);
    output_add(&measure.log, records.data, records.size);
    sums_add(&measure.ended_threads, windows_sum(probe));
    *probe->link = probe->next;
    if (probe->next)
        probe->next->link = probe->link;
    lock_release(&measure.lock);
    ledger_free(&probe->ledger);
}

/* The lock stays held, so that nothing is saved after the end. */
void probes_end(struct thread *thread)
{
    variant_return_budget(thread);
    streaming_drain(thread);
    lock_take(&measure.lock);
    streaming_halt_others(thread);
    save_state(thread, true);
    __atomic_add_fetch(&measure.control->ended_images, 1, __ATOMIC_RELEASE);
}

void probes_expect_images(int change)
{
    __atomic_add_fetch(&measure.control->images, (uint64_t)change, __ATOMIC_RELAXED);
}

void probes_exec(struct thread *thread, const char *obstacle, const char *program)
{
    probe_of(thread)->exec_is_translated = !obstacle;
    if (obstacle) {
        char buffer[PATH_BYTES];
        struct text text = TEXT_IN(buffer);
        text_add(&text, obstacle);
        text_add(&text, ": ");
        text_add(&text, program);
        lock_take(&measure.lock);
        if (!measure.program)
            output_start(records_folder);
        output_record(&measure.log, CPU_RECORD_OBSTACLE, NULL, 0, buffer);
        output_flush(&measure.log, CPU_LOG_STREAM);
        lock_release(&measure.lock);
    } else {
        probes_expect_images(1);
    }
    if (!thread->borrowed)
        probes_end(thread);
}

void probes_exec_failed(struct thread *thread)
{
    if (thread->borrowed)
        lock_take(&measure.lock);
    if (probe_of(thread)->exec_is_translated)
        probes_expect_images(-1);
    else
        output_record(&measure.log, CPU_RECORD_OBSTACLE_GONE, NULL, 0, NULL);
    output_flush(&measure.log, CPU_LOG_STREAM);
    if (!thread->borrowed) {
        __atomic_sub_fetch(&measure.control->ended_images, 1, __ATOMIC_RELAXED);
        streaming_resume_others(thread);
        save_state(thread, false);
    }
    lock_release(&measure.lock);
}

void probes_before_fork(void)
{
    lock_take(&measure.lock);
    heap_lock();
}

void probes_after_fork(struct thread *thread, bool in_child)
{
    heap_unlock();
    lock_release(&measure.lock);
    if (!in_child)
        return;
    struct probe_thread *probe = probe_of(thread);
    bool paused = probe->paused, has_own_path = probe->has_own_path;
    uint32_t path = probe->next_path;
    memory_clear(probe, sizeof *probe);
    thread->variant = 0;
    probe->paused = paused;
    probe->has_own_path = has_own_path;
    probe->next_path = path;
    start_image(thread);
    variant_choose(thread);
}

void probes_before_syscall(struct thread *thread, uint64_t number, const uint64_t *arguments)
{
    variant_return_budget(thread);
    save_poll(thread);
    streaming_event(thread, STREAM_EVENT_SYSCALL, number, arguments, 4);
    streaming_drain(thread);
    probe_of(thread)->in_kernel = true;
}

void probes_after_syscall(struct thread *thread, uint64_t number, long result)
{
    struct probe_thread *probe = probe_of(thread);
    __atomic_store_n(&probe->in_kernel, false, __ATOMIC_SEQ_CST);
    probe->idle = false;
    if (number == SYS_prctl)
        read_name(thread);
    streaming_event(thread, STREAM_EVENT_SYSCALL_END, number, &result, 1);
    streaming_drain(thread);
    variant_choose(thread);
}
