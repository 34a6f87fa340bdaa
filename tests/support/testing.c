#include "support/testing.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/install.h"

static char *folder;
static pid_t owner;

static void remove_folder(void)
{
    if (getpid() == owner)
        folder_remove(folder);
}

const char *testing_path(const char *name)
{
    if (!folder) {
        folder = g_dir_make_tmp("memlens-test-XXXXXX", NULL);
        owner = getpid();
        atexit(remove_folder);
    }
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_intern_string(path);
}

struct run *testing_run(void)
{
    static int count;
    struct error err;
    g_autofree char *name = g_strdup_printf("run%d.mlens", count++);
    struct run *run = run_create(testing_path(name), false, &err);
    if (!run)
        fail_msg("%s", err.text);
    return run;
}

const char *testing_built(const char *relative)
{
    g_autofree char *path = install_path(relative);
    return g_intern_string(path);
}
