#include "record/facts.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <sys/timex.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

/* A run file gets shared, and environments hold secrets: only these variables are noted. */
static const char *const allowed_variables[] = {"CUDA_VISIBLE_DEVICES", "CUDA_MODULE_LOADING", "OMP_NUM_THREADS",
                                                "SLURM_JOB_ID"};

const char *facts_rank(void)
{
    /* Innermost launcher first: torchrun may itself run under srun. */
    static const char *const variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *rank = g_getenv(variables[i]);
        if (rank && g_ascii_string_to_unsigned(rank, 10, 0, G_MAXINT32, NULL, NULL))
            return rank;
    }
    return NULL;
}

static void note_command(struct recording *recording, char **argv)
{
    g_autoptr(GString) command = g_string_new(NULL);
    for (; *argv; argv++) {
        g_autofree char *word = text_shell_word(*argv);
        g_string_append_printf(command, "%s%s", command->len ? " " : "", word);
    }
    recording_set_fact(recording, "command", "%s", command->str);
}

static void note_cpu(struct recording *recording)
{
    char line[256], model[128];
    FILE *info = fopen("/proc/cpuinfo", "re");
    while (info && fgets(line, sizeof line, info)) {
        if (sscanf(line, "model name : %127[^\n]", model) == 1) {
            recording_set_fact(recording, "cpu", "%s", model);
            break;
        }
    }
    if (info)
        fclose(info);
    recording_set_fact(recording, "cpu_count", "%ld", sysconf(_SC_NPROCESSORS_ONLN));
    recording_set_fact(recording, "memory_bytes", "%ld", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

static void note_clock(struct recording *recording, const char *key, clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    recording_set_fact(recording, key, "%" PRId64, (int64_t)now.tv_sec * 1000000000 + now.tv_nsec);
}

/* What `merge` needs: how many ranks to expect, and how far the kernel thinks that its wall clock may be off. */
static void note_job(struct recording *recording)
{
    static const char *const sizes[] = {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    guint64 size = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(sizes) && size == 0 && facts_rank(); i++)
        if (g_getenv(sizes[i]) && g_ascii_string_to_unsigned(g_getenv(sizes[i]), 10, 1, G_MAXINT32, &size, NULL))
            recording_set_fact(recording, "world_size", "%" PRIu64, size);

    struct timex clock = {0};
    if (adjtimex(&clock) >= 0 && !(clock.status & STA_UNSYNC))
        recording_set_fact(recording, "clock_error_ns", "%lld", (long long)clock.maxerror * 1000);
}

void facts_collect(struct recording *recording, char **argv)
{
    struct utsname system;
    uname(&system);
    note_command(recording, argv);
    recording_set_fact(recording, "host", "%s", system.nodename);
    recording_set_fact(recording, "system", "%s %s %s", system.sysname, system.release, system.machine);
    note_cpu(recording);
    if (facts_rank())
        recording_set_fact(recording, "rank", "%s", facts_rank());
    for (size_t i = 0; i < G_N_ELEMENTS(allowed_variables); i++) {
        g_autofree char *key = g_strconcat("env.", allowed_variables[i], NULL);
        if (g_getenv(allowed_variables[i]))
            recording_set_fact(recording, key, "%s", g_getenv(allowed_variables[i]));
    }
    note_job(recording);
    /* One moment on both clocks, which lets runs from different machines be aligned. */
    note_clock(recording, "start_unix_ns", CLOCK_REALTIME);
    note_clock(recording, "start_monotonic_ns", CLOCK_MONOTONIC);
}
