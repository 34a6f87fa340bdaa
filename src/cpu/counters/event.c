#include "cpu/counters/event.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cpu/counters/encode.h"

#define PARANOID_FILE "/proc/sys/kernel/perf_event_paranoid"
#define PMU_FOLDER "/sys/bus/event_source/devices/"

static int open_in_kernel(struct perf_event_attr *attr, pid_t pid)
{
    return (int)syscall(SYS_perf_event_open, attr, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static int read_number(const char *path)
{
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? (int)g_ascii_strtoll(text, NULL, 10) : 0;
}

struct counter_host counter_host_detect(void)
{
    return (struct counter_host){
        .family = counter_family_of(processor_identify()),
        .core_type = read_number(PMU_FOLDER "cpu_core/type"),
        .atom_type = read_number(PMU_FOLDER "cpu_atom/type"),
        .open = open_in_kernel,
    };
}

/* Splits off a last part made of perf's "u" and "k". Other modifiers are libpfm4's to read. */
static bool take_modifiers(char *name, struct perf_event_attr *attr)
{
    char *colon = strrchr(name, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "uk")])
        return false;
    attr->exclude_user = !strchr(colon, 'u');
    attr->exclude_kernel = !strchr(colon, 'k');
    attr->exclude_hv = 1;
    *colon = '\0';
    return true;
}

/* A generic event names its PMU in the upper half of its code; a raw one, by its type. */
static void split_by_core_kind(struct counter_event *event, const struct counter_host *host, uint32_t atom_code)
{
    enum { PMU_TYPE_SHIFT = 32 };
    struct perf_event_attr *core = &event->parts[0], *atom = &event->parts[1];
    *atom = *core;
    if (core->type == PERF_TYPE_HARDWARE || core->type == PERF_TYPE_HW_CACHE) {
        core->config |= (uint64_t)host->core_type << PMU_TYPE_SHIFT;
        atom->config |= (uint64_t)host->atom_type << PMU_TYPE_SHIFT;
        event->part_count = 2;
    } else if (core->type == PERF_TYPE_RAW) {
        core->type = host->core_type;
        atom->type = host->atom_type;
        atom->config = atom_code ? atom_code : core->config;
        event->part_count = 2;
    }
}

struct counter_event *counter_event_new(const struct counter_host *host, const char *name, struct error *err)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = 1,
        .inherit = 1,
        .enable_on_exec = 1,
        .exclude_guest = 1,
    };
    g_autofree char *bare = g_strdup(name);
    bool has_modifiers = take_modifiers(bare, &attr);
    const struct counter_code *code = counter_code_find(host->family, bare);
    struct counter_encoding encoding = {.type = PERF_TYPE_RAW, .config = code ? code->code : 0};
    if (!code && !counter_encode(bare, &encoding, err))
        return NULL;
    attr.type = encoding.type;
    attr.config = encoding.config;
    attr.config1 = encoding.config1;

    struct counter_event *event = g_new(struct counter_event, 1);
    *event = (struct counter_event){g_strdup(name), has_modifiers, 1, {attr}, {-1, -1}};
    if (host->core_type && host->atom_type)
        split_by_core_kind(event, host, code ? code->atom_code : 0);
    return event;
}

void counter_event_free(struct counter_event *event)
{
    counter_event_close(event);
    g_free(event->name);
    g_free(event);
}

/* A count from only one kind of core would pass for the whole, so it is all parts or none. */
static bool open_parts(struct counter_event *event, const struct counter_host *host, pid_t pid)
{
    event->open_errno = 0;
    for (unsigned i = 0; i < event->part_count && !event->open_errno; i++)
        if ((event->files[i] = host->open(&event->parts[i], pid)) < 0)
            event->open_errno = errno;
    if (event->open_errno)
        counter_event_close(event);
    return !event->open_errno;
}

bool counter_event_open(struct counter_event *event, const struct counter_host *host, pid_t pid)
{
    if (open_parts(event, host, pid) || event->has_modifiers ||
        (event->open_errno != EACCES && event->open_errno != EPERM))
        return !event->open_errno;
    for (unsigned i = 0; i < event->part_count; i++)
        event->parts[i].exclude_kernel = event->parts[i].exclude_hv = 1;
    g_autofree char *bare = event->name;
    event->name = g_strconcat(bare, ":u", NULL);
    event->has_modifiers = true;
    return open_parts(event, host, pid);
}

void counter_event_close(struct counter_event *event)
{
    for (unsigned i = 0; i < COUNTER_MAX_PARTS; i++) {
        if (event->files[i] >= 0)
            close(event->files[i]);
        event->files[i] = -1;
    }
}

/* Each part is enabled all the time but runs only on its kind of core. Scaled apart, each would pose as the whole. */
struct counter_reading counter_event_read(const struct counter_event *event)
{
    struct counter_reading sum = {0};
    for (unsigned i = 0; i < event->part_count; i++) {
        struct counter_reading part;
        if (event->files[i] < 0 || read(event->files[i], &part, sizeof part) != sizeof part)
            return (struct counter_reading){0};
        sum.value += part.value;
        sum.running_ns += part.running_ns;
        sum.enabled_ns = MAX(sum.enabled_ns, part.enabled_ns);
    }
    return sum;
}

double counter_scaled(struct counter_reading reading)
{
    if (reading.running_ns >= reading.enabled_ns)
        return (double)reading.value;
    return reading.running_ns ? (double)reading.value * (double)reading.enabled_ns / (double)reading.running_ns : NAN;
}

char *counter_explain(int open_errno)
{
    enum { PARANOID_USER_ONLY = 2 };
    int paranoid = read_number(PARANOID_FILE);
    bool denied = open_errno == EACCES || open_errno == EPERM;
    bool has_pmu = access(PMU_FOLDER "cpu", F_OK) == 0 || access(PMU_FOLDER "cpu_core", F_OK) == 0;
    if (denied && paranoid > PARANOID_USER_ONLY)
        return g_strdup_printf("kernel.perf_event_paranoid is %d; run `sudo sysctl kernel.perf_event_paranoid=2`",
                               paranoid);
    if (denied || open_errno == ENOSYS)
        return g_strdup("perf_event_open is not permitted; a container needs --cap-add PERFMON, and counting in the "
                        "kernel needs `sudo sysctl kernel.perf_event_paranoid=1`");
    if (open_errno != ENOENT && open_errno != EOPNOTSUPP && open_errno != EINVAL && open_errno != ENODEV)
        return g_strdup(g_strerror(open_errno));
    if (has_pmu)
        return g_strdup("this processor does not have the event");
    return g_strdup("the kernel sees no performance monitoring unit (PMU); in a virtual machine, turn on its virtual "
                    "PMU or use a bare-metal instance");
}
