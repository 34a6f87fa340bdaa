/* A recording's folder: the raw records, and a manifest that says how to interpret them. */
#pragma once

#include "record/profiler.h"

#define RECORDING_MANIFEST "manifest.json"

bool recording_save_manifest(const struct recording *recording, struct error *err);

/* Whether `folder` holds a recording. */
bool recording_recognizes(const char *folder);

/* Reads a folder's manifest, finding its profiler in a NULL-ended list. Clear the recording whatever the result. */
bool recording_load(struct recording *recording, const char *folder, const struct profiler *const *profilers,
                    struct error *err);

/* Fills a new run with the recording's facts and what its profiler makes of the records. */
bool recording_interpret(const struct recording *recording, struct run *run, struct error *err);

void recording_clear(struct recording *recording);
