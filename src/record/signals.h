/* While the program runs, the signals that ask memlens to stop are the program's. It gets each of them once. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

bool signals_pass_on(pid_t program, char *const *argv, struct error *err);

/* Gives memlens its own handlers back. Call it before the program is reaped, after which its pid may be another's. */
void signals_take_back(void);
