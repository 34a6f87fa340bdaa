/*
 * Each thread has a list of the ranges that it began and that are still open. Start/end ranges may close in any order
 * and on any thread, so a thread's path is worked out from its list after every change; each range remembers its last
 * step of that, which makes the usual case a few comparisons.
 */
#include "nvtx/guest/tracker.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "guest/system.h"
#include "nvtx/guest/counters.h"
#include "nvtx/guest/marker.h"
#include "nvtx/guest/names.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* PyTorch runs the backward pass on threads of its own while the caller waits inside its ranges. */
#define AUTOGRAD_THREAD_PREFIX "pt_autograd"

/* Of more open ranges than twice this, only the outermost and innermost count, which bounds the cost of a call. */
enum { PATH_END_RANGES = 128, THREAD_NAME_BYTES = 16, AMBIENT = 0 };

struct range {
    uint64_t id;
    struct thread *thread;
    uint32_t domain, name;
    uint32_t parent_path, path;
    int depth; /* among the pushed ranges of its domain; negative for a started range */
    bool recorded;
    struct range *prev, *next;
    UT_hash_handle hh;
};

struct thread {
    uint32_t id;
    bool is_main, within_ambient, exited;
    _Atomic uint32_t path;
    struct range *ranges;
    size_t range_count;
};

pthread_mutex_t tracker_lock = PTHREAD_MUTEX_INITIALIZER;

static thread_local struct thread *self;
static pthread_key_t exit_key;
static _Atomic uint32_t ambient_path;
static struct range *started;
static uint64_t last_id;
static bool selective, is_rerun;

uint32_t tracker_current_path(void)
{
    return self && (self->path || !self->within_ambient) ? self->path : ambient_path;
}

static uint32_t extend_path(uint32_t path, struct range *range)
{
    if (range->parent_path != path || !range->path) {
        range->parent_path = path;
        range->path = names_path(path, range->name);
    }
    return range->path;
}

static uint32_t compute_path(const struct thread *thread)
{
    static bool reported;
    uint32_t path = thread->within_ambient && thread->ranges ? ambient_path : NVTX_PATH_NONE;
    struct range *range = thread->ranges;
    for (int i = 0; range && i < PATH_END_RANGES; i++, range = range->next)
        path = extend_path(path, range);
    if (range && thread->range_count > 2 * PATH_END_RANGES) {
        range = thread->ranges;
        for (int i = 0; i < PATH_END_RANGES; i++)
            range = range->prev;
        if (!reported)
            records_write_gap(&nvtx_records, 0,
                              "a thread had over %d NVTX ranges open, and those in the middle got no "
                              "share of its work",
                              2 * PATH_END_RANGES);
        reported = true;
    }
    for (; range; range = range->next)
        path = extend_path(path, range);
    return path;
}

static void update_path(struct thread *thread)
{
    uint32_t path = compute_path(thread);
    if (path == thread->path || thread->exited)
        return;
    /* Reading the counters takes two context switches, and outside --range nobody would use them. */
    bool is_counted = !selective || nvtx_path_selected(path) || nvtx_path_selected(thread->path);
    thread->path = path;
    marker_switch(thread->id, path);
    if (is_counted)
        counters_note_path(thread->id, path);
    if (thread->is_main) {
        ambient_path = path;
        marker_switch(AMBIENT, path);
    }
}

static struct thread *this_thread(void)
{
    if (self || !(self = calloc(1, sizeof *self)))
        return self;
    char name[THREAD_NAME_BYTES] = "";
    prctl(PR_GET_NAME, name);
    self->id = (uint32_t)gettid();
    self->is_main = gettid() == getpid();
    self->within_ambient = !self->is_main && strncmp(name, AUTOGRAD_THREAD_PREFIX, strlen(AUTOGRAD_THREAD_PREFIX)) == 0;
    pthread_setspecific(exit_key, self);
    return self;
}

static bool is_recorded(uint32_t path)
{
    return !is_rerun && (!selective || nvtx_path_selected(path));
}

static struct range *range_open(struct nvtx_event_record *event, const char *text, int depth)
{
    struct thread *thread = this_thread();
    struct range *range = thread ? malloc(sizeof *range) : NULL;
    if (!range)
        return NULL;
    bool whole;
    event->name = names_range(event->domain, text, &whole);
    event->range = ++last_id;
    event->thread = thread->id;
    *range = (struct range){
        .id = event->range, .thread = thread, .domain = event->domain, .name = event->name, .depth = depth};
    DL_APPEND(thread->ranges, range);
    thread->range_count++;
    update_path(thread);

    range->recorded = event->name != NVTX_NO_NAME && is_recorded(thread->path);
    event->time_ns = guest_now_ns();
    if (range->recorded)
        records_write_named(&nvtx_records, NVTX_RECORD_BEGIN, event, sizeof *event, whole ? "" : text);
    return range;
}

static void range_close(struct range *range)
{
    struct thread *thread = range->thread;
    struct nvtx_end_record record = {guest_now_ns(), range->id};
    if (range->recorded)
        records_write(&nvtx_records, NVTX_RECORD_END, &record, sizeof record);
    DL_DELETE(thread->ranges, range);
    thread->range_count--;
    free(range);
    update_path(thread);
    if (thread->exited && !thread->ranges)
        free(thread);
}

static struct range *last_pushed(uint32_t domain)
{
    struct range *first = self ? self->ranges : NULL;
    for (struct range *range = first ? first->prev : NULL; range; range = range == first ? NULL : range->prev)
        if (range->depth >= 0 && range->domain == domain)
            return range;
    return NULL;
}

int tracker_push(struct nvtx_event_record *event, const char *text)
{
    const struct range *outer = last_pushed(event->domain);
    const struct range *range = range_open(event, text, outer ? outer->depth + 1 : 0);
    return range ? range->depth : -1;
}

int tracker_pop(uint32_t domain)
{
    struct range *range = last_pushed(domain);
    int depth = range ? range->depth : -1;
    if (range)
        range_close(range);
    return depth;
}

uint64_t tracker_begin(struct nvtx_event_record *event, const char *text)
{
    struct range *range = range_open(event, text, -1);
    if (!range)
        return 0;
    HASH_ADD(hh, started, id, sizeof range->id, range);
    return range->id;
}

void tracker_end(uint64_t id)
{
    struct range *range;
    HASH_FIND(hh, started, &id, sizeof id, range);
    if (!range)
        return;
    HASH_DEL(started, range);
    range_close(range);
}

void tracker_mark(struct nvtx_event_record *event, const char *text)
{
    event->thread = self ? self->id : (uint32_t)gettid();
    event->time_ns = guest_now_ns();
    if (is_recorded(tracker_current_path()))
        records_write_named(&nvtx_records, NVTX_RECORD_MARK, event, sizeof *event, text);
}

/* Pushed ranges end with their thread. Started ones keep its record alive until another thread ends them. */
static void on_thread_exit(void *data)
{
    MARKER(NVTX_MARKER_ENTER);
    pthread_mutex_lock(&tracker_lock);
    struct thread *thread = data;
    struct range *range, *next;
    DL_FOREACH_SAFE (thread->ranges, range, next)
        if (range->depth >= 0)
            range_close(range);
    thread->exited = true;
    self = NULL;
    if (!thread->ranges)
        free(thread);
    pthread_mutex_unlock(&tracker_lock);
    MARKER(NVTX_MARKER_LEAVE);
}

static bool open_stream(void)
{
    return records_open(&nvtx_records, is_rerun ? NVTX_RERUN_STREAM : NVTX_STREAM);
}

static void before_fork(void)
{
    pthread_mutex_lock(&tracker_lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&tracker_lock);
}

/* The child stays inside the forking thread's ranges, but their spans are the parent's. */
static void after_fork_in_child(void)
{
    MARKER(NVTX_MARKER_ENTER);
    ambient_path = tracker_current_path();
    records_forget(&nvtx_records);
    open_stream();
    names_repeat();
    for (struct range *range = started; range; range = range->hh.next) {
        range->recorded = false;
        range->thread->exited = range->thread != self;
    }
    if (self) {
        self->id = (uint32_t)gettid();
        self->is_main = true;
        self->within_ambient = false;
        for (struct range *range = self->ranges; range; range = range->next)
            range->recorded = false;
    }
    marker_switch(AMBIENT, ambient_path);
    after_fork();
    MARKER(NVTX_MARKER_LEAVE);
}

bool tracker_start(void)
{
    selective = getenv(NVTX_RANGE_VARIABLE) != NULL;
    is_rerun = getenv(NVTX_RERUN_VARIABLE) != NULL;
    return open_stream() && pthread_key_create(&exit_key, on_thread_exit) == 0 &&
           pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0;
}
