#pragma once

/* The path of an installed file, such as "lib/memlens/libmemlens-gpu.so", found from the command's own place. The
 * caller frees it. */
char *install_path(const char *relative);
