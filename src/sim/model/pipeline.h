/* The core model of core.h, as code for one block. It leaves the time of the last operation in REG_READY. */
#pragma once

#include "sim/model/stubs.h"

void pipeline_emit(struct assembler *code, const struct stubs *stubs, const struct sim_core_config *config,
                   const struct stream_block *block);
