#pragma once

#include "run/run.h"

/* Tells the user, on stderr, what is missing from a run that was just written. */
void gaps_print(struct run *run);
