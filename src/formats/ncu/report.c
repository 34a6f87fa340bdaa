/* .ncu-rep, whose layout only NVIDIA's own tools know: ncu turns it into CSV. */
#include <glib/gstdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/folder.h"
#include "formats/ncu/launches.h"

extern const struct importer ncu_csv_importer;

static bool recognizes_report(const char *head, size_t size)
{
    static const char magic[] = "NVR";
    return size >= sizeof magic && memcmp(head, magic, sizeof magic) == 0;
}

static bool export_with_ncu(const char *report, int fd, struct error *err)
{
    g_autofree char *ncu = g_find_program_in_path("ncu");
    if (!ncu && !(ncu = g_find_program_in_path("/usr/local/cuda/bin/ncu")))
        return error_set(err,
                         "%s: only ncu can read this, and it is not on PATH; where it is installed, run "
                         "`ncu --import FILE --csv --page raw --print-units base` and import the output",
                         report);
    g_autofree char *absolute = folder_absolute(report);
    const char *argv[] = {ncu, "--import", absolute, "--csv", "--page", "raw", "--print-units", "base", NULL};
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", true);
    g_autoptr(GError) failure = NULL;
    GPid child;
    int status;
    if (!g_spawn_async_with_fds(NULL, (char **)argv, environment, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &child, -1, fd,
                                -1, &failure))
        return error_set(err, "%s: %s", report, failure->message);
    if (waitpid(child, &status, 0) == child && status == 0)
        return true;
    char said[BUFSIZ / 16] = "";
    ssize_t size = pread(fd, said, sizeof said - 1, 0);
    return error_set(err, "%s: %s could not read it%s%s", report, ncu, size > 0 ? ": " : "", g_strstrip(said));
}

static bool read_report(struct import *import, struct input *in, struct error *err)
{
    g_autofree char *path = NULL;
    g_autoptr(GError) failure = NULL;
    int fd = g_file_open_tmp("memlens-ncu-XXXXXX.csv", &path, &failure);
    if (fd < 0)
        return error_set(err, "%s", failure->message);
    struct input *exported = export_with_ncu(input_path(in), fd, err) ? input_open(path, err) : NULL;
    g_unlink(path);
    close(fd);
    bool ok = exported && (ncu_csv_importer.read(import, exported, err) ||
                           error_wrap(err, "%s, as ncu exported it", input_path(in)));
    input_close(exported);
    return ok;
}

const struct importer ncu_report_importer = {
    .name = "ncu-rep",
    .tool = NCU_TOOL,
    .summary = "Nsight Compute's .ncu-rep, where ncu is installed",
    .role = IMPORT_ONE,
    .recognizes = recognizes_report,
    .read = read_report,
};
