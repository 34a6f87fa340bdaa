/* What a recording notes about the machine and the command. */
#pragma once

#include "record/profiler.h"

void facts_collect(struct recording *recording, char **argv);

/* The rank that MPI, Slurm or torchrun gave this process, or NULL. */
const char *facts_rank(void);
