#include "base/install.h"

#include <glib.h>

char *install_path(const char *relative)
{
    g_autofree char *command = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *path = g_build_filename(command ? command : ".", "..", "..", relative, NULL);
    return g_canonicalize_filename(path, NULL);
}
