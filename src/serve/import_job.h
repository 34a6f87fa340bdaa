/* An import that runs in a child process. */
#pragma once

#include "formats/import.h"

struct import_job;

struct import_job *import_job_start(struct import_request request, struct error *err);

/* From 0 to 1. */
double import_job_progress(const struct import_job *job);

/* Whether the child has ended. If it failed, `failure` gets the reason. */
bool import_job_ended(struct import_job *job, struct error *failure);

/* Stops the child if it still runs. */
void import_job_free(struct import_job *job);
