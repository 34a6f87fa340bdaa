/*
 * A file that gets its name only once it is whole. Until then its name ends in DRAFT_SUFFIX, and a failure or a fatal
 * signal removes it. What kill -9 leaves is removed by the next draft of that path, and a second writer is refused
 * meanwhile.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"

#define DRAFT_SUFFIX ".memlens-draft"

struct draft;

/* Unless `overwrite`, refuses a path that exists. */
struct draft *draft_open(const char *path, bool overwrite, struct error *err);

/* For what may always be replaced, such as an export. A device, pipe or link is written to where it is. */
struct draft *draft_open_output(const char *path, struct error *err);

/* Write to the stream, whose errors draft_commit reports, or have a library open the draft's own path. */
FILE *draft_stream(const struct draft *draft);
const char *draft_path(const struct draft *draft);

bool draft_commit(struct draft *draft, struct error *err);

/* Removes a draft that was not committed. Takes NULL. */
void draft_close(struct draft *draft);

/* Makes an output of bytes in memory. */
bool draft_save(const char *path, const void *bytes, size_t size, struct error *err);
