/* The `host` configuration: this machine's caches from sysfs, and its core's parameters from a table. */
#pragma once

struct error;

/* Returns .cfg text, to g_free. `cpu_folder` is /sys/devices/system/cpu. */
char *sim_host_config(const char *cpu_folder, struct error *err);
