#include "cpu/interpret/launch.h"

#include <glib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/install.h"

#define TRANSLATOR "lib/memlens/memlens-translate"

enum { GRACE_US = 1000000, POLL_US = 2000 };

static bool check_processor(struct error *err)
{
#ifdef __x86_64__
    if (!__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("avx"))
        return error_set(err,
                         "the probes need BMI2 and AVX, which Intel Haswell, AMD Excavator and later processors have; "
                         "-p cpu-counters works without");
    return true;
#else
    return error_set(err, "the translator runs x86-64 programs only, and this machine has another architecture; "
                          "-p cpu-counters works on any");
#endif
}

bool cpu_check(struct error *err)
{
    g_autofree char *translator = install_path(TRANSLATOR);
    if (!check_processor(err))
        return false;
    struct rlimit space, data;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    if (space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY)
        return error_set(err,
                         "the probes reserve terabytes of address space, though little memory; run `ulimit -%c "
                         "unlimited` first",
                         space.rlim_cur != RLIM_INFINITY ? 'v' : 'd');
    return access(translator, X_OK) == 0 || error_set(err, "%s: %m; install memlens again", translator);
}

static bool write_control(const struct recording *recording, const struct cpu_request *request, struct error *err)
{
    struct cpu_control control = {
        .features = request->features | (request->skip ? CPU_SKIP : 0) | (request->limit ? CPU_LIMIT : 0) |
                    (options_given(recording->options, "range") ? CPU_RANGE : 0),
        .line_shift = request->line_shift,
        .window = request->window,
        .settings_size = request->settings_size,
        .skip_left = request->skip,
        .limit_left = request->limit,
    };
    g_strlcpy(control.consumer, request->consumer ? request->consumer : "", sizeof control.consumer);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_byte_array_append(bytes, (const guint8 *)&control, sizeof control);
    g_byte_array_append(bytes, request->settings, (guint)request->settings_size);

    g_autofree char *path = g_build_filename(recording->folder, CPU_CONTROL_FILE, NULL);
    return draft_save(path, bytes->data, bytes->len, err);
}

bool cpu_launch(struct recording *recording, const struct cpu_request *request, struct error *err)
{
    if (!write_control(recording, request, err))
        return false;
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    char *translator = install_path(TRANSLATOR);
    g_strv_builder_add_many(arguments, translator, recording->entrance, recording->program, NULL);
    g_strv_builder_addv(arguments, (const char **)recording->argv);
    g_strfreev(recording->argv);
    recording->argv = g_strv_builder_end(arguments);
    g_free(recording->program);
    recording->program = translator;
    return true;
}

bool cpu_await_processes(struct recording *recording)
{
    int64_t deadline_us = g_get_monotonic_time() + GRACE_US;
    struct cpu_control control;
    struct error ignored;
    while (!recording->native && cpu_read_control(recording->folder, &control, &ignored) &&
           control.ended_images < control.images && g_get_monotonic_time() < deadline_us)
        g_usleep(POLL_US);
    return false;
}

bool cpu_read_control(const char *folder, struct cpu_control *control, struct error *err)
{
    g_autofree char *path = g_build_filename(folder, CPU_CONTROL_FILE, NULL);
    g_autofree char *bytes = NULL;
    g_autoptr(GError) failure = NULL;
    gsize size;
    if (!g_file_get_contents(path, &bytes, &size, &failure))
        return error_set(err, "%s", failure->message);
    if (size < sizeof *control)
        return error_set(err, "%s: the file is cut", path);
    memcpy(control, bytes, sizeof *control);
    if (control->line_shift > CPU_MAX_LINE_SHIFT ||
        (control->features & CPU_FOOTPRINT && control->line_shift < CPU_MIN_LINE_SHIFT))
        return error_set(err, "%s: the line size is damaged", path);
    return true;
}
