/* Follows the program's allocations. */
#pragma once

#include "gpu/collect/collector.h"

bool allocations_start(void);
void allocations_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);
