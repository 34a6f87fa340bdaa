#include "gpu/host/program.h"

#include <elf.h>
#include <glib.h>
#include <string.h>

#define DYNAMIC_LOADER "/lib64/ld-linux-x86-64.so.2"

/* These run whatever their arguments say. */
static bool is_interpreter(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return g_regex_match_simple(
        "^(python|pypy|julia|ruby|perl|java|node|lua|luajit|octave|R|Rscript|dotnet|bash|dash|sh|zsh|"
        "env|uv|make|numactl|taskset|timeout|mpirun|mpiexec|srun)[0-9.]*$",
        name, 0, 0);
}

/* The driver's name is in any program that links the static runtime, or that loads the driver itself. */
static bool mentions_cuda(const char *bytes, size_t size)
{
    static const char *const marks[] = {"libcuda", "libcublas", "libcudnn", "libcufft", "libnccl", "libnvrtc"};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (memmem(bytes, size, marks[i], strlen(marks[i])))
            return true;
    return false;
}

bool gpu_program_may_use(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    if (!file || g_mapped_file_get_length(file) < SELFMAG)
        return false;
    const char *bytes = g_mapped_file_get_contents(file);
    if (memcmp(bytes, ELFMAG, SELFMAG) != 0 || is_interpreter(path) ||
        mentions_cuda(bytes, g_mapped_file_get_length(file)))
        return true;

    g_autofree char *libraries = NULL;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return g_spawn_sync(NULL, (char *[]){DYNAMIC_LOADER, "--list", absolute, NULL}, NULL, G_SPAWN_STDERR_TO_DEV_NULL,
                        NULL, NULL, &libraries, NULL, NULL, NULL) &&
           mentions_cuda(libraries, strlen(libraries));
}
