/* Reads a log on a thread of its own, so that inflating and parsing overlap with storing. */
#pragma once

#include "formats/gpgpusim/log.h"

struct gpgpusim_ahead;

/* The log and its input belong to the thread until gpgpusim_ahead_stop. */
struct gpgpusim_ahead *gpgpusim_ahead_start(struct gpgpusim_log *log);

/* As gpgpusim_log_next. */
const struct gpgpusim_sample *gpgpusim_ahead_next(struct gpgpusim_ahead *ahead);

void gpgpusim_ahead_stop(struct gpgpusim_ahead *ahead);
