/* The time-series and trace files of MemSysExplorer's DynamoRIO client, from a saved trace: a pair for each process. */
#pragma once

#include "memsys/memcount_settings.h"
#include "memsys/tool.h"

/* Names the first process's files in the job's protobuf_outputs. */
bool memsys_write_protobuf(struct memsys_job *job, const struct memcount_settings *settings, const char *trace,
                           struct error *err);
