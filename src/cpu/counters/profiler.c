/* cpu-counters: the program runs untouched while the kernel counts its events. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cpu/counters/log.h"
#include "cpu/counters/sampler.h"

#define SIMULATOR_ADVICE "`-p cpu-sim` gives the traffic of each cache level with no counters"

enum { MAX_REPEATS = 10000, MAX_INTERVAL_MS = 3600 * 1000 };

static const struct option_spec options[] = {
    {"level", 0, "LEVEL,...", "count the traffic of l1, l2, l3 or dram; with no --events either, of all",
     "l1, l2, l3, dram"},
    {"events", 'e', "NAME,...", "count these events, by perf's or libpfm4's names"},
    {"repeat", 0, "N", "run the program N times, and give the mean and the spread"},
    {"interval", 0, "MS", "also record the counts over time, every MS milliseconds"},
    {0},
};

struct session {
    struct counter_host host;
    GPtrArray *events;
    uint64_t runs_left, interval_ms;
    struct counter_sampler *sampler;
};

/* Every value of an option that may be repeated and may hold a list. */
static GStrv listed(const json_t *given, const char *name)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < options_given(given, name); i++)
        g_string_append_printf(all, "%s%s", i ? "," : "", options_at(given, name, i));
    GStrv values = g_strsplit(all->str, ",", -1);
    for (char **value = values; *value; value++)
        g_strstrip(*value);
    return values;
}

static bool add_event(struct session *session, const char *name, struct error *err)
{
    for (unsigned i = 0; i < session->events->len; i++)
        if (strcmp(((struct counter_event *)session->events->pdata[i])->name, name) == 0)
            return true;
    if (session->events->len == COUNTER_MAX_EVENTS)
        return error_set(err, "more than %d events", COUNTER_MAX_EVENTS);
    struct counter_event *event = counter_event_new(&session->host, name, err);
    if (event)
        g_ptr_array_add(session->events, event);
    return event != NULL;
}

static bool add_levels(struct session *session, const char *const *levels, struct error *err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    if (*levels) {
        g_ptr_array_add(names, "cycles");
        g_ptr_array_add(names, "instructions");
    }
    for (const char *const *level = levels; *level; level++) {
        g_autofree char *lower = g_ascii_strdown(*level, -1);
        unsigned before = names->len;
        if (!g_strv_contains(counter_level_names, lower))
            return error_set(err, "--level takes l1, l2, l3 or dram, not '%s'", *level);
        counter_level_events(session->host.family, lower, names);
        if (before == names->len && !levels[1])
            return error_set(err, "memlens knows no %s events for this processor; name some with --events. %s", lower,
                             SIMULATOR_ADVICE);
    }
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *name = g_strconcat(names->pdata[i], ":u", NULL);
        if (!add_event(session, name, err))
            return false;
    }
    return true;
}

static bool choose_events(struct session *session, const json_t *given, struct error *err)
{
    g_auto(GStrv) levels = listed(given, "level");
    g_auto(GStrv) names = listed(given, "events");
    if (!add_levels(session, *levels || *names ? (const char *const *)levels : counter_level_names, err))
        return false;
    for (char **name = names; *name; name++)
        if (!add_event(session, *name, err))
            return false;
    return true;
}

/* Fails only if nothing at all can be counted. */
static bool open_events(struct session *session, pid_t pid, struct error *err)
{
    bool any = false;
    for (unsigned i = 0; i < session->events->len; i++)
        any |= counter_event_open(session->events->pdata[i], &session->host, pid);
    if (any)
        return true;
    const struct counter_event *first = session->events->pdata[0];
    g_autofree char *cause = counter_explain(first->open_errno);
    return error_set(err, "cannot count %s: %s. %s", first->name, cause, SIMULATOR_ADVICE);
}

static bool check(struct error *err)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func((GDestroyNotify)counter_event_free);
    struct session session = {counter_host_detect(), events};
    return add_event(&session, "cycles:u", err) && open_events(&session, 0, err);
}

/* The kernel takes the events from a process that exec makes undumpable, and they would read as zero. */
static bool check_program(const char *path, struct error *err)
{
    struct stat file;
    bool gains_rights = stat(path, &file) == 0 && ((file.st_mode & S_ISUID && file.st_uid != getuid()) ||
                                                   (file.st_mode & S_ISGID && file.st_gid != getgid()));
    return (!gains_rights && access(path, R_OK) == 0) ||
           error_set(err,
                     "%s: the kernel counts nothing in a program that changes its user or group, or cannot be read",
                     path);
}

static bool prepare(struct recording *recording, struct error *err)
{
    if (recording->state)
        return true;
    struct session *session = recording->state = g_new0(struct session, 1);
    session->host = counter_host_detect();
    session->events = g_ptr_array_new_with_free_func((GDestroyNotify)counter_event_free);
    session->runs_left = 1;
    return check_program(recording->program, err) &&
           options_number(recording->options, "repeat", 1, MAX_REPEATS, &session->runs_left, err) &&
           options_number(recording->options, "interval", 1, MAX_INTERVAL_MS, &session->interval_ms, err) &&
           choose_events(session, recording->options, err);
}

static bool save_events(const struct session *session, const char *folder, struct error *err)
{
    json_t *events = json_array();
    for (unsigned i = 0; i < session->events->len; i++) {
        const struct counter_event *event = session->events->pdata[i];
        g_autofree char *problem = event->open_errno ? counter_explain(event->open_errno) : NULL;
        json_array_append_new(events, json_pack("{ss ss*}", "name", event->name, "problem", problem));
    }
    json_auto_t *description = json_pack("{si so}", "family", session->host.family, "events", events);
    g_autofree char *path = g_build_filename(folder, COUNTER_EVENTS_FILE, NULL);
    return json_dump_file(description, path, 0) == 0 || error_set(err, "%s: %m", path);
}

static bool attach(struct recording *recording, pid_t pid, struct error *err)
{
    struct session *session = recording->state;
    if (!open_events(session, pid, err) || !save_events(session, recording->folder, err))
        return false;
    session->sampler = counter_sampler_start(recording->folder, session->events, session->interval_ms, err);
    return session->sampler != NULL;
}

static bool detach(struct recording *recording)
{
    struct session *session = recording->state;
    bool again =
        session->sampler && counter_sampler_stop(g_steal_pointer(&session->sampler)) && --session->runs_left > 0;
    for (unsigned i = 0; i < session->events->len; i++)
        counter_event_close(session->events->pdata[i]);
    return again;
}

static void release(struct recording *recording)
{
    struct session *session = recording->state;
    g_ptr_array_unref(session->events);
    g_free(session);
}

const struct profiler cpu_counters_profiler = {
    .name = "cpu-counters",
    .summary = "hardware counters by memory level, in total and over time",
    .options = {options},
    .check = check,
    .checks_itself = true,
    .prepare = prepare,
    .attach = attach,
    .detach = detach,
    .release = release,
    .interpret = counters_interpret,
};
