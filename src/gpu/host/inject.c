#include "gpu/host/inject.h"

#include <glib.h>
#include <inttypes.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

#include "base/install.h"
#include "gpu/host/installation.h"
#include "gpu/settings.h"

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"

const struct option_spec gpu_options[] = {
    {"cupti", 0, "FILE", "the libcupti to use if the program has not loaded its own"},
    {0},
};

const struct option_spec gpu_filter_options[] = {
    {"kernel", 'k', "REGEX", "measure only kernels whose name, mangled or not, matches"},
    {"launches", 0, "A:B",
     "of the launches that --kernel and --range leave, from number A (0 is the first) to before B"},
    {"every", 0, "N", "of those, the first of each kernel and then every Nth"},
    {"wait-for-start", 0, NULL, "measure nothing until the program calls cudaProfilerStart"},
    {"collectives", 0, "REGEX",
     "more kernels, beyond NCCL's and the like, that wait for others and must not run alone"},
    {0},
};

bool gpu_is_filtered(const json_t *options)
{
    static const char *const filters[] = {"kernel", "launches", "every", "wait-for-start", "range"};
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        if (options_given(options, filters[i]))
            return true;
    return false;
}

void gpu_pass(struct recording *recording, const char *variable, const char *value)
{
    recording->environment = g_environ_setenv(recording->environment, variable, value, TRUE);
}

void gpu_pass_number(struct recording *recording, const char *variable, uint64_t value)
{
    g_autofree char *text = g_strdup_printf("%" PRIu64, value);
    gpu_pass(recording, variable, text);
}

/* An option given several times matches any of its patterns. */
static bool pass_pattern(struct recording *recording, const char *option, const char *variable, struct error *err)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < options_given(recording->options, option); i++) {
        const char *pattern = options_at(recording->options, option, i);
        regex_t regex;
        int failure = regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB);
        if (failure) {
            char cause[sizeof err->text];
            regerror(failure, &regex, cause, sizeof cause);
            return error_set(err, "--%s '%s' is not an extended regular expression: %s", option, pattern, cause);
        }
        regfree(&regex);
        g_string_append_printf(all, "%s%s", i ? "|" : "", pattern);
    }
    if (all->len) {
        gpu_pass(recording, variable, all->str);
        recording_set_fact(recording, option, "%s", all->str);
    }
    return true;
}

static bool parse_bound(const char *text, guint64 *bound)
{
    return !*text || g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT64, bound, NULL);
}

bool gpu_pass_interval(struct recording *recording, const char *option, const char *first_variable,
                       const char *end_variable, struct error *err)
{
    const char *text = options_text(recording->options, option, NULL);
    if (!text)
        return true;
    g_auto(GStrv) bounds = g_strsplit(text, ":", -1);
    guint64 first = 0;
    guint64 end = G_MAXUINT64;
    if (g_strv_length(bounds) != 2 || !parse_bound(bounds[0], &first) || !parse_bound(bounds[1], &end) || end <= first)
        return error_set(err, "--%s '%s' is not A:B with A below B, as in 100:200, 100: or :200", option, text);
    gpu_pass_number(recording, first_variable, first);
    gpu_pass_number(recording, end_variable, end);
    recording_set_fact(recording, option, "%s", text);
    return true;
}

static bool pass_filter(struct recording *recording, struct error *err)
{
    uint64_t every = 1;
    if (!options_number(recording->options, "every", 1, G_MAXINT64, &every, err))
        return false;
    if (every > 1) {
        gpu_pass_number(recording, GPU_EVERY_VARIABLE, every);
        recording_set_fact(recording, "every", "%" PRIu64, every);
    }
    if (options_given(recording->options, "wait-for-start"))
        gpu_pass_number(recording, GPU_WAIT_VARIABLE, 1);
    return pass_pattern(recording, "kernel", GPU_KERNEL_VARIABLE, err) &&
           pass_pattern(recording, "collectives", GPU_COLLECTIVES_VARIABLE, err) &&
           gpu_pass_interval(recording, "launches", GPU_FIRST_LAUNCH_VARIABLE, GPU_END_LAUNCH_VARIABLE, err);
}

static bool pass_cupti(struct recording *recording, struct error *err)
{
    const char *named = options_text(recording->options, "cupti", NULL);
    if (named && !g_file_test(named, G_FILE_TEST_IS_REGULAR))
        return error_set(err, "--cupti %s: no such file; name the library itself, such as libcupti.so.13", named);
    g_autofree char *path =
        named ? g_canonicalize_filename(named, NULL) : gpu_find_cupti(recording->program, gpu_driver_major());
    if (path)
        gpu_pass(recording, GPU_CUPTI_VARIABLE, path);
    return true;
}

bool gpu_inject(struct recording *recording, const char *collector, struct error *err)
{
    g_autofree char *guest = install_path(GPU_GUEST_LIBRARY);
    const char *other = g_environ_getenv(recording->environment, INJECTION_VARIABLE);
    if (other && *other && strcmp(other, guest) != 0)
        return error_set(err, "%s already names another tool, %s, and CUDA loads only one; unset it",
                         INJECTION_VARIABLE, other);
    gpu_pass(recording, INJECTION_VARIABLE, guest);
    gpu_pass(recording, GPU_COLLECTOR_VARIABLE, collector);
    return pass_cupti(recording, err) && pass_filter(recording, err);
}
